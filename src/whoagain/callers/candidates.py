"""In a large archive, the few pairs of calls that are worth scoring."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from whoagain.cluster.neighbours import NeighbourIndex

if TYPE_CHECKING:
    from whoagain.cluster.constraints import Constraints
    from whoagain.records import Integers
    from whoagain.signals.voice.comparison import Collection

_NEIGHBOURS = 8


def near_pairs(voices: Collection) -> Integers:
    """(2, n): each call with its nearest."""
    found = NeighbourIndex(voices.vectors, cells=True).nearest(voices.vectors, _NEIGHBOURS + 1)
    return _distinct(np.arange(len(found))[:, None], found, len(found))


def with_group_pairs(pairs: Integers, profiles: Collection, groups: Integers) -> Integers:
    """Also each group with its nearest, as the calls of a frequent caller see only one another."""
    leaders = np.unique(groups, return_index=True)[1]
    repeats = np.flatnonzero(np.bincount(groups) > 1)
    index = NeighbourIndex(profiles.vectors, cells=True)
    found = leaders[index.nearest(profiles.vectors[repeats], _NEIGHBOURS + 1)]
    first = [pairs[0], np.arange(len(groups)), np.repeat(leaders[repeats], found.shape[1])]
    second = [pairs[1], leaders[groups], found.ravel()]
    return _distinct(np.concatenate(first), np.concatenate(second), len(groups))


def stated_pairs(constraints: Constraints) -> Integers:
    pinned = np.flatnonzero(constraints.pinned)
    return np.array([pinned, constraints.blocks[pinned]])


def stated_apart(constraints: Constraints) -> Integers:
    """One call of each block that must be kept from some other."""
    return np.union1d(constraints.barred.nonzero()[0], np.flatnonzero(constraints.names >= 0))


def _distinct(first: Integers, second: Integers, size: int) -> Integers:
    low, high = np.minimum(first, second).astype(np.int64), np.maximum(first, second)
    codes = np.sort((low * size + high)[low != high])
    return np.array(np.divmod(codes[np.diff(codes, prepend=-1) > 0], size), np.int32)
