"""Choose the lines whose true speakers would repair the most."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from whoagain.records import Floats, Utterance

_REACH = 30
_MIN_LINK = 0.6  # a doubtful line seldom cuts the tie between those on either side of it


def worth_checking(rows: Sequence[Utterance], open_rows: Sequence[int], most: int) -> list[int]:
    """At most `most` of `open_rows`, the best first.

    A known speaker also settles the neighbours, as far as the changes between are clear. So the
    best line lies in a long, clear stretch whose speakers are in doubt.
    """
    doubts = np.array([1 - row.confidence if row.confidence else 0.0 for row in rows])
    changes = np.array([row.change_probability for row in rows], float)
    links = _MIN_LINK + (1 - _MIN_LINK) * np.abs(2 * changes - 1)
    links[np.isnan(changes)] = 1e-6  # the first row of a conversation
    positions = -np.log(links).cumsum()
    settled = np.zeros(len(rows))

    def ties(index: int) -> tuple[slice, Floats]:
        near = slice(max(index - _REACH, 0), index + _REACH + 1)
        return near, np.exp(-np.abs(positions[near] - positions[index]))

    def gain(index: int) -> float:
        near, strengths = ties(index)
        return float(doubts[near] @ (strengths - settled[near]).clip(0))

    # Gains only fall as lines are chosen, so a stale one is an upper bound.
    queue = sorted((-gain(index), index) for index in open_rows if doubts[index])
    chosen: list[int] = []
    while queue and len(chosen) < most:
        stale, index = heapq.heappop(queue)
        if (fresh := -gain(index)) > stale:
            heapq.heappush(queue, (fresh, index))
            continue
        chosen.append(index)
        near, strengths = ties(index)
        settled[near] = np.maximum(settled[near], strengths)
    return chosen
