"""What it says of two items that they agree so far on something, learnt from the collection.

Agreement comes in levels, such as "same rare number". A level's log likelihood ratio compares its
share among pairs that other evidence has matched with its share among the rest. So a level that
strangers reach as often as matches do weighs nothing, whatever was expected of it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers

MISSING = 0

_EXPECTATION_ITEMS = 30  # the expected ratios count as much as this many matched items
_MAX_GROUPS = 2000
_MAX_MEMBERS = 200


@dataclass(frozen=True)
class Agreement:
    """`levels` gives the (rows, columns) matrix of levels: MISSING, or from 1 upwards.

    `expected` is the log ratio of each level from 1 before the collection is seen, and no ratio
    may pass ± `cap`.
    """

    levels: Callable[[Integers, Integers], Integers]
    expected: tuple[float, ...]
    cap: float

    def log_ratios(self, groups: Integers, sample: Integers) -> Floats:
        """One for each level, MISSING included. `sample` is a fair one of the items."""
        apart = groups[sample, None] < groups[sample]
        strangers = self._counts(self.levels(sample, sample)[apart]) + 1
        by_chance = strangers / strangers.sum()
        matched = np.zeros(len(self.expected))
        for members in _repeats(groups):
            pairs = self.levels(members, members)[~np.eye(len(members), dtype=bool)]
            matched += self._counts(pairs) / (len(members) - 1)  # each item counts once
        believed = _EXPECTATION_ITEMS * by_chance * np.exp(self.expected)
        among_matches = (matched + believed) / (matched.sum() + _EXPECTATION_ITEMS)
        return np.concatenate([[0], np.log(among_matches / by_chance).clip(-self.cap, self.cap)])

    def _counts(self, levels: Integers) -> Integers:
        return np.bincount(levels, minlength=len(self.expected) + 1)[1:]


def _repeats(groups: Integers) -> list[Integers]:
    order = np.argsort(groups, kind="stable")
    split = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    repeats = [_thinned(members) for members in split if len(members) > 1]
    return repeats[:: len(repeats) // _MAX_GROUPS + 1]


def _thinned(members: Integers) -> Integers:
    return members[:: len(members) // _MAX_MEMBERS + 1]
