"""One label for each item of a sequence, trading each item's own gain against changes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers


def best_path(gains: Floats, change_gains: Floats) -> Integers:
    """Viterbi's algorithm. `gains` is (items, labels); `change_gains[i]` is won if i differs."""
    length, count = gains.shape
    differs = 1 - np.eye(count)
    parents = np.zeros((length, count), np.int16)
    totals = gains[0]
    for item in range(1, length):
        options = totals + change_gains[item] * differs
        parents[item] = options.argmax(axis=1)
        totals = options.max(axis=1) + gains[item]
    labels = np.full(length, totals.argmax())
    for item in range(length - 1, 0, -1):
        labels[item - 1] = parents[item, labels[item]]
    return labels
