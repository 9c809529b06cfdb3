"""Partition one conversation: the labels whose same-label pairs have the highest total weight."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from whoagain.records import UNKNOWN as UNKNOWN

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers

OVERRIDING_WEIGHT = 1000.0

_BEAM_WIDTH = 128
# Labellings that agree this far back have nearly the same future, so only the best is kept.
_MERGE_HISTORY = 10
_HASH_FACTORS = np.random.default_rng(0).integers(1, 2**40, _MERGE_HISTORY + 1)
# Where no label is in reach, a new one is as good as an old one, and spares a forced one later.
_NEW_LABEL_BONUS = 1e-9


@dataclass(frozen=True)
class Constraints:
    """From `fewest` to `most` labels are used.

    known: for each item, a label from 0, or UNKNOWN
    changes: for each item, 1 if it must differ from the one before, -1 if it must not, or 0.
        Where they cannot all hold, these give way.
    """

    fewest: int
    most: int
    known: Integers
    changes: Integers

    @classmethod
    def on_count(cls, length: int, fewest: int, most: int) -> Constraints:
        return cls(fewest, most, np.full(length, UNKNOWN), np.zeros(length, int))


def partition(weights: Floats, constraints: Constraints) -> Integers:
    """Beam search from first item to last, over a band of weights (see `band`)."""
    length, reach = weights.shape
    weights = weights - np.outer(OVERRIDING_WEIGHT * constraints.changes, np.arange(reach) == 0)
    known = constraints.known
    labels = np.arange(min(constraints.most, length))
    free_after = np.count_nonzero(known == UNKNOWN) - np.cumsum(known == UNKNOWN)

    scores = np.zeros(1)
    used = np.array([known.max() + 1])
    recent = np.full((1, max(reach, _MERGE_HISTORY)), UNKNOWN)  # latest first
    parents = np.zeros((length, _BEAM_WIDTH), np.int16)
    choices = np.zeros((length, _BEAM_WIDTH), np.int16)
    for item in range(length):
        opens = labels == used[:, None]
        # New labels open in order, which leaves one spelling of each partition.
        allowed = labels <= used[:, None] if known[item] == UNKNOWN else labels == known[item]
        allowed = allowed & (used[:, None] + opens + free_after[item] >= constraints.fewest)
        gains = weights[item] @ (recent[:, :reach, None] == labels) + _NEW_LABEL_BONUS * opens

        parent, label = np.nonzero(allowed)
        scores = scores[parent] + gains[parent, label]
        used = used[parent] + opens[parent, label]
        history = recent[:, : _MERGE_HISTORY - 1] @ _HASH_FACTORS[2:]
        states = history[parent] + label * _HASH_FACTORS[1] + used * _HASH_FACTORS[0]
        kept = _survivors(scores, states, used)

        scores, used = scores[kept], used[kept]
        recent = np.column_stack([label[kept], recent[parent[kept], :-1]])
        parents[item, : len(kept)], choices[item, : len(kept)] = parent[kept], label[kept]

    best = np.zeros(length, int)
    beam = int(scores.argmax())
    for item in reversed(range(length)):
        best[item], beam = choices[item, beam], parents[item, beam]
    return best


def _survivors(scores: Floats, states: Integers, used: Integers) -> Integers:
    """The best of each state, best first. Each count of labels keeps a place, to stay reachable."""
    order = np.argsort(-scores, kind="stable")
    order = order[np.sort(np.unique(states[order], return_index=True)[1])]
    leads_its_count = np.zeros(len(order), bool)
    leads_its_count[np.unique(used[order], return_index=True)[1][-_BEAM_WIDTH // 2 :]] = True
    return order[np.argsort(~leads_its_count, kind="stable")[:_BEAM_WIDTH]]
