"""How many callers come back, how soon and when."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from whoagain.callers.report.calls import NONE, Calls, Integers
from whoagain.callers.report.rates import Rate, rate

_BAND_STARTS = (*range(1, 11), 20, 50, 100)


@dataclass(frozen=True)
class Band:
    """The groups of calls, by caller or by run, whose size is in one range."""

    name: str
    groups: int
    calls: int


@dataclass(frozen=True)
class Caller:
    name: str
    calls: int
    callbacks: int
    success: float | None


@dataclass(frozen=True)
class Month:
    name: str
    calls: int
    repeats: int
    callbacks: int
    success: Rate


def size_bands(sizes: Integers, smallest: int = 1) -> list[Band]:
    bands = []
    for start, beyond in zip(_BAND_STARTS, (*_BAND_STARTS[1:], np.inf), strict=True):
        if smallest <= start <= sizes.max(initial=0):
            inside = sizes[(start <= sizes) & (sizes < beyond)]
            end = "+" if beyond == np.inf else f"\u2013{beyond - 1}" if beyond > start + 1 else ""
            bands.append(Band(f"{start}{end}", len(inside), int(inside.sum())))
    return bands


def most_frequent(calls: Calls, limit: int) -> list[Caller]:
    """Repeat callers only, and by name among equals."""
    callbacks = calls.per_caller(calls.follows != NONE)
    hits, known = calls.per_caller(calls.outcome == 1), calls.per_caller(calls.outcome != NONE)
    return [
        Caller(
            calls.names[each],
            int(calls.sizes[each]),
            int(callbacks[each]),
            float(hits[each] / known[each]) if known[each] else None,
        )
        for each in np.argsort(-calls.sizes, kind="stable")[:limit]
        if calls.sizes[each] > 1
    ]


def run_lengths(calls: Calls) -> Integers:
    """The number of calls in each run: a call and the call-backs that follow it."""
    later, size = np.flatnonzero(calls.follows != NONE), len(calls.caller)
    links = coo_array((np.ones(len(later), bool), (later, calls.follows[later])), (size, size))
    lengths = np.bincount(connected_components(links, directed=False)[1])
    return lengths[lengths > 1]


def called_back(calls: Calls, *, after_success: bool) -> Rate:
    chosen = calls.outcome == int(after_success)
    return rate(calls.per_caller(chosen & ~calls.is_final), calls.per_caller(chosen))


def months(calls: Calls) -> list[Month]:
    """The months that have calls. A repeat is any but the caller's earliest of the whole period."""
    by_time = np.argsort(calls.time_s, kind="stable")
    firsts = by_time[np.unique(calls.caller[by_time], return_index=True)[1]]
    newcomers = Counter(calls.month[firsts].tolist())
    by_month = np.argsort(calls.month, kind="stable")
    numbers, starts = np.unique(calls.month[by_month], return_index=True)
    return [
        Month(
            f"{number // 12:04}-{number % 12 + 1:02}",
            len(places),
            len(places) - newcomers[number],
            int((calls.follows[places] != NONE).sum()),
            _success(calls, places[calls.outcome[places] != NONE]),
        )
        for number, places in zip(numbers.tolist(), np.split(by_month, starts)[1:], strict=True)
        if number != NONE
    ]


def _success(calls: Calls, places: Integers) -> Rate:
    _, callers, known = np.unique(calls.caller[places], return_inverse=True, return_counts=True)
    return rate(np.bincount(callers[calls.outcome[places] == 1], minlength=len(known)), known)
