"""Correlation clustering of one conversation, for the highest weight or the highest expected ARI.

Only nearby pairs have values, so memory is linear in the length: `band[i, d]` belongs to the pair
of item i and item i - 1 - d. Entries that would reach before the first item are zero.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from whoagain.arrays import Floats, Integers
from whoagain.records import UNKNOWN

OVERRIDING_WEIGHT = 1000.0

_BEAM_WIDTH = 128
# Labellings that agree this far back have nearly the same future, so only the best is kept.
_MERGE_HISTORY = 10
_HASH_FACTORS = np.random.default_rng(0).integers(1, 2**40, _MERGE_HISTORY + 1)
# Where no label is in reach, a new one is as good as an old one, and spares a forced one later.
_NEW_LABEL_BONUS = 1e-9


_MAX_ROUNDS = 6
_LISTED_ITEMS = 10  # so few have at most 116,000 partitions


def earlier_items(length: int, reach: int) -> Integers:
    """(length, reach): the other item of each pair, negative where there is none."""
    return np.arange(length)[:, None] - 1 - np.arange(reach)


def to_band(matrix: Floats) -> Floats:
    earlier = earlier_items(len(matrix), max(len(matrix) - 1, 1))
    return np.where(earlier >= 0, np.take_along_axis(matrix, earlier.clip(0), axis=1), 0.0)


def together(labels: Integers, reach: int) -> Floats:
    """The band that is one where both items have the same label."""
    earlier = earlier_items(len(labels), reach)
    same: Floats = ((earlier >= 0) & (labels[earlier.clip(0)] == labels[:, None])).astype(float)
    return same


def sums_by_label(band: Floats, labels: Integers) -> Floats:
    """(items, labels): each item's pair values, summed by the label of the pair's other item."""
    return sums_by_share(band, labels[:, None] == np.arange(labels.max() + 1.0))


def sums_by_share(band: Floats, shares: Floats) -> Floats:
    """The same, where each item is shared out among the labels: `shares` is (items, labels)."""
    sums = np.zeros(shares.shape)
    for distance in range(1, min(band.shape[1] + 1, len(shares))):
        values = band[distance:, distance - 1, None]
        sums[distance:] += values * shares[:-distance]
        sums[:-distance] += values * shares[distance:]
    return sums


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
