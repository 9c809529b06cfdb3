"""Shares of calls, with intervals and a test that take the caller as the unit of evidence.

One caller's calls are alike, so they are worth fewer independent calls than their number. The
jackknife, leaving out one caller at a time, says how many. Student's t allows for few callers.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.special import stdtr, stdtrit

from whoagain.callers.report.calls import Integers

LEVEL = 0.05
MIN_CALLERS = 5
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
