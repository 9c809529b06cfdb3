"""Link an archive: many items, few of whose pairs belong together."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers

PairScores = Callable[["Integers", "Integers"], "Floats"]
"""The (rows, columns) matrix of scores for two arrays of item numbers."""

_BLOCK_PAIRS = 2_000_000


def average_linkage(size: int, scores: PairScores) -> Integers:
    """Merge groups while the mean score between two of them is positive.

    A positive mean needs a positive pair, so each connected component of the positive pairs can
    be clustered alone, and no matrix over the whole archive is ever held.
    """
    components = _components(size, scores)
    labels = np.arange(size)
    order = np.argsort(components, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(components[order])) + 1):
        if len(members) > 1:
            groups = _cluster(members, scores)
            first = np.unique(groups, return_index=True)[1]
            labels[members] = members[first][groups]
    return np.unique(labels, return_inverse=True)[1]


def _components(size: int, scores: PairScores) -> Integers:
    items = np.arange(size)
    components: Integers = items
    for rows in blocks(items):
        row, column = np.nonzero(scores(rows, items[rows[0] :]) > 0)
        edges = (components[rows[row]], components[column + rows[0]])
        graph = csr_array((np.ones(len(row), bool), edges), shape=(size, size))
        components = connected_components(graph, directed=False)[1][components]
    return components


def _cluster(members: Integers, scores: PairScores) -> Integers:
    positions = np.arange(len(members))
    condensed = np.concatenate(
        [scores(members[rows], members)[rows[:, None] < positions] for rows in blocks(positions)]
    )
    top = max(float(condensed.max()), 0.0)  # distances may not be negative
    groups: Integers = fcluster(linkage(top - condensed, "average"), top, "distance") - 1
    return groups


def blocks(items: Integers) -> Iterator[Integers]:
    """So few at a time that their scores against all the items take little memory."""
    step = max(1, _BLOCK_PAIRS // len(items))
    return (items[start : start + step] for start in range(0, len(items), step))
