"""The calls to link: where they are listed, which may be embedded, and which are legs of one."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from math import inf
from os import PathLike
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from whoagain.audio.decoding import AUDIO_SUFFIXES, recordings_under, turns_of
from whoagain.audio.pair import Pair
from whoagain.errors import InputError, UsageError
from whoagain.formats.calls import TableOptions, calls_in_folder, calls_in_table, calls_of_files
from whoagain.formats.directions import with_directions
from whoagain.formats.zones import in_zone
from whoagain.parameters import LEGS
from whoagain.records import Call, Skipped
from whoagain.runtime.paths import located, real_name

CallSource = str | PathLike[str] | Iterable[str | PathLike[str] | Call]


SPEAKER_ID = re.compile(r"#(?P<digest>[0-9a-f]{12})@(?P<moment>\d+\.\d)s$")
"""Ends the id of a call that stands for one speaker of a transcript."""


@dataclass(frozen=True)
class Archive:
    """The calls of a source. Their paths are shown from `folder`. `store` is where they went."""

    calls: tuple[Call, ...]
    folder: Path = Path()
    table: Path | None = None
    store: Path | None = None

    @property
    def files(self) -> list[Path]:
        paths = (self.table, self.store, *(path for call in self.calls for path in paths_of(call)))
        return [file for path in paths if path for file in turns_of(path)]


def open_archive(source: CallSource, options: TableOptions, turn_folders: bool = False) -> Archive:
    """The folder, the table and each recording may be behind a URL."""
    archive = _listed(source, options, turn_folders)
    if options.keep and archive.table is None:
        raise UsageError("--keep needs a call table to take the columns from")
    calls = [replace(call, path=call.path and located(call.path)) for call in archive.calls]
    return replace(archive, calls=tuple(with_directions(calls)))


def open_sources(
    sources: Sequence[Path], options: TableOptions, turn_folders: bool = False
) -> list[Archive]:
    """Any mix of recordings, folders and call tables, in the order given."""
    archives = []
    for is_one, own in groupby(sources, lambda source: is_one_call(source, turn_folders)):
        for source in [[*own]] if is_one else own:
            archives.append(open_archive(source, options, turn_folders))
    return archives


def is_one_call(source: Path, turn_folders: bool = False) -> bool:
    """A recording, or with `turn_folders` a folder that has its turns and no other folder's."""
    path = located(source)
    if path.is_dir():
        return turn_folders and all(each.parent == path for each in recordings_under(path))
    return not is_table_name(path)


def is_table_name(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv", ".xlsx", ".txt"))


def paths_of(call: Call) -> list[Path]:
    """Every file that is known to hold the call."""
    return [*filter(None, [call.path]), *(call.directions.files if call.directions else ())]


def audio_of(call: Call) -> Path | None:
    """What is read for the call."""
    return Pair.of(*call.directions.files[:2]) if call.directions else call.path


def _listed(source: CallSource, options: TableOptions, turn_folders: bool) -> Archive:
    if not isinstance(source, str | PathLike):
        items = list(source)
        listed = iter(calls_of_files([Path(item) for item in items if not isinstance(item, Call)]))
        calls = [item if isinstance(item, Call) else next(listed) for item in items]
        if options.zone:
            given = {row: call.time for row, call in enumerate(calls, 1) if call.time}
            times = in_zone(given, options.zone, Path("calls"), {})
            calls = [replace(call, time=times.get(row)) for row, call in enumerate(calls, 1)]
        return Archive(tuple(calls))
    path = located(source)
    if path.is_dir():
        return Archive(tuple(calls_in_folder(path, turn_folders)), path)
    if path.suffix.lower() in AUDIO_SUFFIXES and path.exists():
        raise InputError(path, "this is one recording; give the folder that holds the calls")
    return Archive(tuple(call for call, _ in calls_in_table(path, options)), path.parent, path)


@dataclass(frozen=True)
class CallFile:
    """A file, which is one under all its names, and the caller's channel if that is known."""

    path: Path = field(compare=False)
    channel: int | None
    real_path: str

    @classmethod
    def at(cls, path: Path, channel: int | None = None) -> "CallFile":
        return cls(path, channel, real_name(path.files[0] if isinstance(path, Pair) else path))


def speaker_id(recording: Path, digest: str, moment_s: float) -> str:
    return f"{recording.stem}#{digest}@{moment_s:.1f}s"


def files_of(calls: Sequence[Call], channel: int | None) -> list[CallFile | Skipped]:
    """One for each call. Consent that one row refuses is refused for every row of that file."""
    refused = {real_name(path) for call in calls if not call.consent for path in paths_of(call)}

    def recording(call: Call) -> CallFile | Skipped:
        if (audio := audio_of(call)) is None:
            return Skipped("no recording")
        if SPEAKER_ID.search(call.id):  # the whole recording would blend them with the others
            return Skipped("a transcript's speaker cannot be found without the transcript")
        found = CallFile.at(audio, call.channel or channel)
        is_refused = refused and not refused.isdisjoint(map(real_name, paths_of(call)))
        return Skipped("no consent") if is_refused else found

    return [*map(recording, calls)]


def distinct(recordings: Sequence[CallFile | Skipped]) -> list[CallFile]:
    """In an order that does not depend on that of the input."""
    found = {each for each in recordings if isinstance(each, CallFile)}
    return sorted(found, key=lambda each: (each.real_path, str(each.channel)))


def whole_calls(
    calls: Sequence[Call],
    recordings: Sequence[CallFile | Skipped],
    copies: Iterable[tuple[CallFile, CallFile]] = (),
) -> list[list[int]]:
    """The rows of each call, in order of time: those with one linked id, one file or its copy."""
    same = DisjointSet(range(len(calls)))
    links: list[tuple[Hashable, Hashable]] = [
        *((row, each) for row, each in enumerate(recordings) if isinstance(each, CallFile)),
        *((row, call.linked_id) for row, call in enumerate(calls) if call.linked_id),
        *copies,
    ]
    for first, second in links:
        same.add(first)
        same.add(second)
        same.merge(first, second)
    found: dict[Hashable, list[int]] = {}
    for row in sorted(range(len(calls)), key=lambda row: start_s(calls[row])):
        found.setdefault(same[row], []).append(row)
    return list(found.values())


def speaking_legs(legs: Iterable[list[int]], speech_s: Mapping[int, float]) -> dict[int, list[int]]:
    """The rows of each call that has a voice, by the row whose voice stands for it."""
    # The first leg is surely the caller's. A later one may be two agents conferring.
    return {
        max(rows, key=lambda row: min(speech_s[row], LEGS.enough_speech_s)): own
        for own in legs
        if (rows := [row for row in own if row in speech_s])
    }


def joined(legs: Sequence[Call]) -> Call:
    """The call from the start of its first leg to the outcome of its last."""
    if len(legs) == 1:
        return legs[0]
    ends = [start_s(leg) + leg.duration_s for leg in legs if leg.time and leg.duration_s]
    return replace(
        legs[0],
        duration_s=max(ends) - start_s(legs[0]) if ends else None,
        number=next((leg.number for leg in legs if leg.number), None),
        success=next((leg.success for leg in reversed(legs) if leg.success is not None), None),
        transcript=next((leg.transcript for leg in legs if leg.transcript), None),
    )


def is_transfer(earlier: Call, later: Call) -> bool:
    """Of two calls by one caller: the second began as the first ended, or before."""
    return earlier.duration_s is not None and _pause_s(earlier, later) <= LEGS.transfer_within_s


def is_callback(earlier: Call, later: Call) -> bool:
    return bool(_pause_s(earlier, later) <= LEGS.callback_within_s)


def start_s(call: Call) -> float:
    return call.time.timestamp() if call.time else inf


def _pause_s(earlier: Call, later: Call) -> float:
    """Equal times are those of a table that has only dates, and say nothing of a pause."""
    if not start_s(earlier) < start_s(later) < inf:
        return inf
    return start_s(later) - start_s(earlier) - (earlier.duration_s or 0)
