"""The calls to link, from wherever they are listed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from whoagain.errors import InputError
from whoagain.formats.audio import turns_of
from whoagain.formats.calls import TableOptions, calls_in_folder, calls_in_table, calls_of_files
from whoagain.formats.codecs import AUDIO_SUFFIXES
from whoagain.formats.urls import located
from whoagain.records import Call

Source = str | PathLike[str] | Iterable[str | PathLike[str] | Call]


@dataclass(frozen=True)
class Archive:
    """The calls of a source. Their paths are shown from `folder`. `store` is where they went."""

    calls: tuple[Call, ...]
    folder: Path = Path()
    table: Path | None = None
    store: Path | None = None

    @property
    def files(self) -> list[Path]:
        paths = (self.table, self.store, *(call.path for call in self.calls))
        return [file for path in paths if path for file in turns_of(path)]


def open_archive(source: Source, options: TableOptions, turn_folders: bool = False) -> Archive:
    """The folder, the table and each recording may be behind a URL."""
    archive = _listed(source, options, turn_folders)
    calls = (replace(call, path=call.path and located(call.path)) for call in archive.calls)
    return replace(archive, calls=tuple(calls))


def _listed(source: Source, options: TableOptions, turn_folders: bool) -> Archive:
    if not isinstance(source, str | PathLike):
        items = list(source)
        listed = iter(calls_of_files([Path(item) for item in items if not isinstance(item, Call)]))
        return Archive(tuple(item if isinstance(item, Call) else next(listed) for item in items))
    path = located(source)
    if path.is_dir():
        return Archive(tuple(calls_in_folder(path, turn_folders)), path)
    if path.suffix.lower() in AUDIO_SUFFIXES and path.exists():
        raise InputError(path, "this is one recording; give the folder that holds the calls")
    return Archive(tuple(call for call, _ in calls_in_table(path, options)), path.parent, path)
