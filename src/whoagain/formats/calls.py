"""List the calls in a folder of recordings or in a call table."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from whoagain.errors import InputError
from whoagain.formats.audio import AUDIO_SUFFIXES
from whoagain.formats.files import files_under
from whoagain.formats.source import Source
from whoagain.formats.tables import Row, read_table
from whoagain.records import Call

# In order of preference, as `column_key` spells them.
_PATH_COLUMNS = (
    *("path", "filepath", "audiopath", "recordingpath", "audiofile", "recordingfile"),
    *("filename", "file", "recording", "audio"),
)
_ID_COLUMNS = ("callid", "id", "uniqueid", "callsid", "sid")
_CONSENT_COLUMNS = ("consent", "consented", "hasconsent", "consentgiven")
_YES = {"yes", "y", "true", "t", "1", "1.0", "x", "granted", "given"}
_NO = {"no", "n", "false", "f", "0", "0.0", "", "denied", "refused", "withdrawn"}


def calls_in_folder(folder: Path) -> list[Call]:
    paths = [path for path in files_under(folder) if path.suffix.lower() in AUDIO_SUFFIXES]
    if not paths:
        raise InputError(folder, "it holds no recordings (such as .wav, .mp3 or .opus)")
    return calls_of_files(paths, folder)


def calls_of_files(paths: Sequence[Path], folder: Path = Path()) -> list[Call]:
    """A call's id is its path from `folder`, less the suffix unless two differ only in that."""
    names = [shown_path(path, folder) for path in paths]
    stems = [name.removesuffix(path.suffix) for name, path in zip(names, paths, strict=True)]
    uses = Counter(stems)
    return [
        Call(stem if uses[stem] == 1 else name, path)
        for stem, name, path in zip(stems, names, paths, strict=True)
    ]


def shown_path(path: Path, folder: Path) -> str:
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def is_call_table(path: Path) -> bool:
    """A transcript can be a table too, but its rows do not name recordings."""
    if path.suffix.lower() not in (".csv", ".tsv", ".xlsx") or not path.is_file():
        return False
    found = read_table(Source.read(path), _PATH_COLUMNS)
    listed = [_cell(row, _PATH_COLUMNS) or "" for row in found.rows] if found else []
    recordings = {name for name in listed if Path(name).suffix.lower() in AUDIO_SUFFIXES}
    return len(recordings) > len(listed) / 2


def calls_in_table(table: Path, encoding: str | None = None) -> list[tuple[Call, Row]]:
    """Each call with its row, whose other columns are the caller's business."""
    found = read_table(Source.read(table, encoding), _PATH_COLUMNS)
    if found is None:
        raise InputError(table, 'not a call table: no column is named "path"')
    if not found.rows:
        raise InputError(table, "the table lists no calls")
    return [(_call(row, table), row) for row in found.rows]


def _call(row: Row, table: Path) -> Call:
    listed = (_cell(row, _PATH_COLUMNS) or "").replace("\\", "/")
    consent = _cell(row, _CONSENT_COLUMNS)
    if consent is not None and consent.casefold() not in _YES | _NO:
        raise InputError(table, f"row {row.number}: consent must be yes or no, not {consent!r}")
    return Call(
        id=_cell(row, _ID_COLUMNS)
        or listed.removesuffix(Path(listed).suffix)
        or f"row {row.number}",
        path=table.parent / listed if listed else None,
        consent=consent is None or consent.casefold() in _YES,
    )


def _cell(row: Row, columns: Sequence[str]) -> str | None:
    return next((row.cells[key] for key in columns if key in row.cells), None)
