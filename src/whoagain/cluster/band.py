"""Values for nearby pairs of a sequence, in memory that is linear in its length.

`band[i, d]` belongs to the pair of item i and item i - 1 - d. Entries that would reach before
the first item are zero.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers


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
