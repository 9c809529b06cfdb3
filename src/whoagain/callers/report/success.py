"""Success by how often a caller calls: section 4 of the repeat-caller paper."""

from dataclasses import dataclass

import numpy as np

from whoagain.callers.report.calls import NONE, Calls, Mask
from whoagain.callers.report.rates import Rate, p_value, rate

CLUSTERED, FREQUENT = 3, 10
_LEAST_CALLS = (*range(1, 11), 15, 20, 30, 50, 100)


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


def success(calls: Calls, counted: Mask) -> Success:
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
