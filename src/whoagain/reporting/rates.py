"""Shares of calls, with intervals and tests that take the caller as the unit of evidence.

One caller's calls are alike, so they are worth fewer independent calls than their number. The
jackknife, leaving out one caller at a time, says how many. Student's t allows for few callers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import sqrt

import numpy as np
from scipy.special import stdtr, stdtrit

from whoagain.arrays import Flags, Integers

LEVEL = 0.05
MIN_CALLERS = 5
MIN_CALLS = 30  # to judge a group by
_MIN_EVEN_CALLERS = 3  # fewer means that one or two callers made nearly all of the calls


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
    def is_too_small(self) -> bool:
        return self.calls < MIN_CALLS or not self.worth

    @property
    def opposite(self) -> "Rate":
        return replace(self, hits=self.calls - self.hits)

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


def rest_of(whole: Rate, part: Rate) -> Rate:
    """The other calls, each taken to be worth as much as the average call of the `whole`."""
    calls = whole.calls - part.calls
    worth = calls and whole.worth * calls / whole.calls
    return replace(whole, hits=whole.hits - part.hits, calls=calls, worth=worth)


def directions(pairs: Sequence[tuple[Rate, Rate]]) -> list[int | None]:
    """For each pair, 1 if the first is clearly higher, -1 if lower, 0 if it could be chance.

    None if either is too small to judge. By Holm's method, chance alone marks any pair at most
    once in twenty reports, however many there are.
    """
    tested = sorted(
        (p_value(one, other) or 0.0, place)
        for place, (one, other) in enumerate(pairs)
        if not (one.is_too_small or other.is_too_small)
    )
    found: list[int | None] = [None] * len(pairs)
    is_clear = True
    for rank, (chance, place) in enumerate(tested):
        one, other = pairs[place]
        is_clear = is_clear and chance < LEVEL / (len(tested) - rank)
        found[place] = is_clear * (1 if one.hits * other.calls > other.hits * one.calls else -1)
    return found


class Grouping:
    """Calls in `size` groups, numbered from 0. A call of a negative group is in none."""

    def __init__(self, groups: Integers, callers: Integers, size: int) -> None:
        step = int(callers.max(initial=0)) + 1
        pairs, self._pair_of = np.unique(groups * step + callers, return_inverse=True)
        self._pairs = len(pairs)
        self._edges = np.searchsorted(pairs, np.arange(size + 1) * step)

    def counts(self, chosen: Flags) -> list[int]:
        totals = np.concatenate([[0], self._per_pair(chosen).cumsum()])
        return [*np.diff(totals[self._edges]).tolist()]

    def callers(self) -> list[int]:
        return [*np.diff(self._edges).tolist()]

    def rates(self, hits: Flags, counted: Flags) -> list[Rate]:
        own, calls = self._per_pair(hits & counted), self._per_pair(counted)
        return [rate(own[start:end], calls[start:end]) for start, end in pairwise(self._edges)]

    def _per_pair(self, chosen: Flags) -> Integers:
        return np.bincount(self._pair_of[chosen], minlength=self._pairs)
