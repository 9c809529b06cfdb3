"""The partition of a short conversation that is expected to agree best with the truth."""

from __future__ import annotations

from typing import TYPE_CHECKING

from whoagain.cluster.band import earlier_items, together
from whoagain.cluster.partition import Constraints, partition

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers

_MAX_ROUNDS = 6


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
    mean = _mean(same)
    labels = partition(same - (mean + 0.5) / 2, constraints)
    value = expected_ari(same, labels)
    for _ in range(_MAX_ROUNDS):
        rival = partition(same - (mean + value * (0.5 - mean)), constraints)
        if (rival_value := expected_ari(same, rival)) <= value:
            break
        labels, value = rival, rival_value
    return labels


def _mean(same: Floats) -> float:
    pairs = (earlier_items(*same.shape) >= 0).sum()
    return float(same.sum() / max(pairs, 1))
