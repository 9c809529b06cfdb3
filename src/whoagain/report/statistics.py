"""Who comes back, how soon, and how they fare (section 4 of the repeat-caller paper).

Intervals and tests take the caller as the unit of evidence. One caller's calls are alike, so they
are worth fewer independent calls than their number. The jackknife, leaving out one caller at a
time, says how many. Student's t allows for few callers.
"""

from collections import Counter
from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import stdtr, stdtrit

from whoagain.arrays import Flags, Integers
from whoagain.report.calls import NONE, Calls

LEVEL = 0.05
MIN_CALLERS = 5
_MIN_EVEN_CALLERS = 3  # fewer means that one or two callers made nearly all of the calls


_BAND_STARTS = (*range(1, 11), 20, 50, 100)


CLUSTERED, FREQUENT = 3, 10
_LEAST_CALLS = (*range(1, 11), 15, 20, 30, 50, 100)


@dataclass(frozen=True)
class Rate:
    """`worth` is the number of independent calls that would tell as much, and `freedom` its
    degrees of freedom. Both are zero if the callers are too few to say.
    """

    hits: int
    calls: int
    callers: int
    worth: float = 0
    freedom: float = 0

    @property
    def share(self) -> float | None:
        return self.hits / self.calls if self.calls else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Wilson's 95% interval, which stays within 0 and 1 and is never a point."""
        if not self.worth:
            return None
        share = self.hits / self.calls
        pull = float(stdtrit(self.freedom, 1 - LEVEL / 2)) ** 2 / self.worth
        middle, half = share + pull / 2, sqrt(pull * share * (1 - share) + pull**2 / 4)
        return max((middle - half) / (1 + pull), 0), min((middle + half) / (1 + pull), 1)


def rate(hits: Integers, calls: Integers) -> Rate:
    """`hits` and `calls` have one entry a caller."""
    hits, calls = hits[calls > 0], calls[calls > 0]
    all_hits, total, callers = int(hits.sum()), int(calls.sum()), len(calls)
    # Kish's count: how many callers of one size would spread the calls as widely.
    even_callers = total**2 / int(calls @ calls) if callers else 0
    if callers < MIN_CALLERS or even_callers < _MIN_EVEN_CALLERS:
        return Rate(all_hits, total, callers)
    share = all_hits / total
    if all_hits in (0, total):
        worth = even_callers  # nothing shows that a caller's calls ever differ
    else:
        shifts = (hits - share * calls) / (total - calls)
        variance = float(np.square(shifts).sum()) * (callers - 1) / callers
        worth = min(share * (1 - share) / variance, total) if variance else total
        # A few callers can agree by luck, so half a caller's weight goes to the worst case.
        worth = even_callers / ((even_callers - 0.5) / worth + 0.5 / even_callers)
    return Rate(all_hits, total, callers, worth, even_callers - 1)


def p_value(one: Rate, other: Rate) -> float | None:
    """Two-sided, for groups that share no caller; None if either has too few."""
    if not (one.worth and other.worth):
        return None
    first, second = one.hits / one.calls, other.hits / other.calls
    if first == second:
        return 1.0
    pooled = (first * one.worth + second * other.worth) / (one.worth + other.worth)
    parts = [(pooled * (1 - pooled) / each.worth, each.freedom) for each in (one, other)]
    variance = sum(part for part, _ in parts)
    freedom = variance**2 / sum(part**2 / own for part, own in parts)  # Welch's
    return 2 * float(stdtr(freedom, -abs(first - second) / sqrt(variance)))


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


@dataclass(frozen=True)
class Comparison:
    name: str
    one: Rate
    other: Rate

    @property
    def p_value(self) -> float | None:
        return p_value(self.one, self.other)


@dataclass(frozen=True)
class Success:
    """`at_least[n]` is for the callers with n calls or more, and `bands` is the paper's Table 2."""

    at_least: dict[int, Rate]
    bands: dict[str, Rate]
    comparisons: tuple[Comparison, ...]


def success(calls: Calls, counted: Flags) -> Success:
    """A call that is not `counted` adds to no caller's size; one without an outcome does."""
    sizes = calls.per_caller(counted)
    hits = calls.per_caller(counted & (calls.outcome == 1))
    known = calls.per_caller(counted & (calls.outcome != NONE))

    def between(least: int, beyond: float = np.inf) -> Rate:
        chosen = (least <= sizes) & (sizes < beyond)
        return rate(hits[chosen], known[chosen])

    few, some, many = between(1, CLUSTERED), between(CLUSTERED, FREQUENT), between(FREQUENT)
    return Success(
        at_least={least: each for least in _LEAST_CALLS if (each := between(least)).calls},
        bands={"1 or 2 (unclustered)": few, "3 to 9": some, "10 or more": many},
        comparisons=(
            Comparison("10 or more against the rest", many, between(1, FREQUENT)),
            Comparison("3 to 9 against 1 or 2", some, few),
        ),
    )
