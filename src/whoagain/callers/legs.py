"""Rows that are one call, and calls that follow one another."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from math import inf

from scipy.cluster.hierarchy import DisjointSet

from whoagain.callers.recordings import Recording, Skipped
from whoagain.records import Call

CALLBACK_WITHIN_S = 3600
_TRANSFER_WITHIN_S = 2  # nobody redials faster
_ENOUGH_SPEECH_S = 10


def whole_calls(
    calls: Sequence[Call],
    recordings: Sequence[Recording | Skipped],
    copies: Iterable[tuple[Recording, Recording]] = (),
) -> list[list[int]]:
    """The rows of each call, in order of time: those with one linked id, one file or its copy."""
    same = DisjointSet(range(len(calls)))
    links: list[tuple[Hashable, Hashable]] = [
        *((row, each) for row, each in enumerate(recordings) if isinstance(each, Recording)),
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
        max(rows, key=lambda row: min(speech_s[row], _ENOUGH_SPEECH_S)): own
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
    return earlier.duration_s is not None and _pause_s(earlier, later) <= _TRANSFER_WITHIN_S


def is_callback(earlier: Call, later: Call) -> bool:
    return _pause_s(earlier, later) <= CALLBACK_WITHIN_S


def start_s(call: Call) -> float:
    return call.time.timestamp() if call.time else inf


def _pause_s(earlier: Call, later: Call) -> float:
    """Equal times are those of a table that has only dates, and say nothing of a pause."""
    if not start_s(earlier) < start_s(later) < inf:
        return inf
    return start_s(later) - start_s(earlier) - (earlier.duration_s or 0)
