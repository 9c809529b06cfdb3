"""Calls as they come to a store, with the marks by which it knows them again."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from time import time

from whoagain.callers.legs import whole_calls
from whoagain.callers.recordings import recordings_of
from whoagain.formats.urls import real_name
from whoagain.records import Call
from whoagain.store.marks import keyed_hash, marks_of, recording_mark


@dataclass(frozen=True)
class Arrival:
    """`kin` are the keys of all the legs of its call, in order of time."""

    call: Call
    key: str
    recording: str | None
    date_s: float
    marks: frozenset[str]
    kin: tuple[str, ...]


def arrivals_of(calls: Sequence[Call], secret: str) -> list[Arrival]:
    calls = [replace(call, path=call.path and call.path.absolute()) for call in calls]
    keys, seen = [], Counter[object]()
    for call in calls:
        place = call.path and real_name(call.path), call.id, str(call.time)
        seen[place] += 1
        keys.append(keyed_hash(secret, "row", *place, seen[place]))
    kin: dict[int, tuple[str, ...]] = {}
    for legs in whole_calls(calls, recordings_of(calls, None)):
        kin.update(dict.fromkeys(legs, tuple(keys[row] for row in legs)))
    recordings = {path: recording_mark(secret, path) for path in {call.path for call in calls}}

    def arrival(row: int, call: Call) -> Arrival:
        key, recording = keys[row], recordings[call.path]
        marks = frozenset(marks_of(secret, call, key, recording))
        return Arrival(call, key, recording, _date_s(call), marks, kin[row])

    return [arrival(row, call) for row, call in enumerate(calls)]


def _date_s(call: Call) -> float:
    """A call with no time was made no later than its file."""
    if call.time:
        return call.time.timestamp()
    with suppress(OSError):
        if call.path:
            return min(call.path.stat().st_mtime, time())
    return time()
