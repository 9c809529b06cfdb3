"""The partition of a short conversation that is expected to agree best with the truth."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from whoagain.cluster.band import earlier_items, together
from whoagain.cluster.partition import UNKNOWN, Constraints, partition

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers

_MAX_ROUNDS = 6
_LISTED_ITEMS = 10  # so few have at most 116,000 partitions


def expected_ari(same: Floats, labels: Integers) -> float:
    """The adjusted Rand index, with the band of probabilities `same` in place of the truth."""
    joined = together(labels, same.shape[1])
    chance = joined.sum() * _mean(same)
    room = (joined.sum() + same.sum()) / 2 - chance
    return float(((joined * same).sum() - chance) / room) if room > 0 else 1.0


def best_expected_ari(same: Floats, constraints: Constraints) -> Integers:
    """Maximise `expected_ari` by Dinkelbach's method.

    The index is a ratio of two sums over joined pairs. A partition beats the value r exactly when
    it has a higher total of (probability - threshold), for a threshold that depends on r alone.
    """
    is_free = (constraints.known == UNKNOWN).all() and not constraints.changes.any()
    if is_free and constraints.fewest <= len(same) <= _LISTED_ITEMS:
        return _best_of_all(same, constraints)
    mean = _mean(same)
    labels = partition(same - (mean + 0.5) / 2, constraints)
    value = expected_ari(same, labels)
    for _ in range(_MAX_ROUNDS):
        rival = partition(same - (mean + value * (0.5 - mean)), constraints)
        if (rival_value := expected_ari(same, rival)) <= value:
            break
        labels, value = rival, rival_value
    return labels


def _best_of_all(same: Floats, constraints: Constraints) -> Integers:
    """Trying every partition at once is quicker than a search, while they are few."""
    rivals, joined, sizes = _partitions(*same.shape, constraints.fewest, constraints.most)
    chance = sizes * _mean(same)
    room = (sizes + same.sum()) / 2 - chance
    pairs = same[earlier_items(*same.shape) >= 0].astype(np.float32)
    # Not `@`: the idle threads of BLAS would spin, and take the cores from the network.
    gains = np.einsum("rp,p->r", joined, pairs) - chance
    best: Integers = rivals[np.divide(gains, room, np.ones(len(room)), where=room > 0).argmax()]
    return best.astype(int)


@lru_cache(maxsize=32)
def _partitions(length: int, reach: int, fewest: int, most: int) -> tuple[Integers, Floats, Floats]:
    """The labels of each, which pairs of the band it joins, and how many."""
    rivals = np.zeros((1, 1), np.int8)
    for _ in range(length - 1):
        parent, label = np.nonzero(np.arange(min(most, length)) <= rivals.max(axis=1)[:, None] + 1)
        rivals = np.column_stack([rivals[parent], label.astype(np.int8)])
    rivals = rivals[rivals.max(axis=1) + 1 >= fewest]
    later, distance = np.nonzero(earlier_items(length, reach) >= 0)
    joined = (rivals[:, later] == rivals[:, later - 1 - distance]).astype(np.float32)
    return rivals, joined, joined.sum(axis=1)


def _mean(same: Floats) -> float:
    pairs = (earlier_items(*same.shape) >= 0).sum()
    return float(same.sum() / max(pairs, 1))
