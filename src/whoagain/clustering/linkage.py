"""Agglomerative clustering of many items, under must-link and cannot-link constraints."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import DisjointSet, fcluster, linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

from whoagain.arrays import Flags, Floats, Integers

PairScores = Callable[["Integers", "Integers"], "Floats"]
"""The (rows, columns) matrix of scores for two arrays of item numbers."""

Divisors = Callable[["Floats", "Floats"], "Floats"]
"""From groups' weighted sums of vectors and their weights: what makes each sum a pooled vector."""

_BLOCK_PAIRS = 2_000_000
_RUN_PAIRS = 1024
_HOST_RATIO = 8  # a group so many times larger than another hardly moves by taking it in
_UNNAMED = -1


def average_linkage(vectors: Floats, cosine: float) -> Integers:
    """Merge groups of a few thousand unit vectors while their mean cosine reaches `cosine`."""
    if len(vectors) < 2:
        return np.arange(len(vectors))
    distances = np.maximum(1 - squareform(vectors @ vectors.T, checks=False), 0)
    return renumbered(fcluster(linkage(distances, "average"), 1 - cosine, "distance"))


class CentroidLinkage:
    """Merges groups by the product of their pooled vectors, along the edges of a sparse graph.

    Noise cancels in a pooled vector, so an odd item neither parts a group nor bridges two. Each
    round merges all the groups that are each other's best partner, as in reciprocal agglomerative
    clustering (Sumengen et al., 2021). A merge changes only the edges of its own groups.

    A group goes by the number of one of its items, and its pooled vector is in that row.
    """

    def __init__(
        self,
        vectors: Floats,
        weights: Floats,
        divisors: Divisors,
        constraints: LinkConstraints | None = None,
    ) -> None:
        size, self._divisors = len(vectors), divisors
        self._labels: Integers = np.arange(size)
        self._sizes = np.ones(size, int)
        self._vectors, self._weights = vectors.copy(), weights.astype(np.float32)
        self._factors = self._weights.copy()  # from a pooled vector back to its weighted sum
        self._edges = np.empty((2, 0), np.int32)
        self._cosines, self._bonuses, self._counts = np.empty((3, 0), np.float32)
        self._barred, self._names = np.empty((2, 0), int), np.full(size, _UNNAMED)
        if constraints:
            self._barred = np.array(constraints.barred.nonzero())
            self._names = constraints.names.copy()
            self._join(constraints.blocks)

    @property
    def groups(self) -> Integers:
        return renumbered(self._labels)

    def leaders(self) -> tuple[Integers, Floats, Integers]:
        """An item of each group, the group's pooled vector, and its size."""
        leaders = np.flatnonzero(self._labels == np.arange(len(self._labels)))
        return leaders, self._vectors[leaders], self._sizes[leaders]

    def connect(self, pairs: Integers, bonuses: Floats) -> None:
        """Let the groups of these (2, n) items merge. Their mean bonus adds to their cosine."""
        everything = np.ones(len(self._counts) + len(bonuses), bool)
        self._edges = np.hstack([self._edges, pairs.astype(np.int32)])
        self._cosines = np.empty(len(everything), np.float32)
        self._bonuses = np.append(self._bonuses, bonuses.astype(np.float32))
        self._counts = np.append(self._counts, np.ones(len(bonuses), np.float32))
        self._rescore(everything)

    def merge(self, thresholds: Floats, pooled_cost: float = 0.0) -> bool:
        """Until no edge is above its threshold. Says whether any was.

        `thresholds` are by how many times larger one group is than the other: from 1, and the last
        for all beyond. Pooling also clears what two groups merely have in common, so they must be
        nearer by up to `pooled_cost` as the smaller one grows.
        """
        rounds = 0
        while (edges := self._best_first(thresholds, pooled_cost)).size:
            hosts = self._hosts(edges)
            self._rescore(np.logical_or(*self._join(hosts)[self._edges]))
            rounds += 1
        return rounds > 0

    def _best_first(self, thresholds: Floats, pooled_cost: float) -> Integers:
        first, second = self._sizes.astype(np.int32)[self._edges]
        smaller = np.minimum(first, second)
        ratios = np.minimum(np.maximum(first, second) // smaller, len(thresholds))
        margins = self._cosines + self._bonuses / self._counts - thresholds[ratios - 1]
        margins -= pooled_cost * (1 - 1 / smaller)
        passed = np.flatnonzero(margins > 0)
        edges = self._edges[:, passed[np.argsort(-margins[passed], kind="stable")]]
        names, size = self._names[edges], len(self._labels)
        is_barred = np.isin(_codes(edges, size), _codes(self._labels[self._barred], size))
        return edges[:, ~is_barred & ((names[0] == names[1]) | (names == _UNNAMED).any(axis=0))]

    def _hosts(self, edges: Integers) -> Integers:
        """The group that each group goes into in this round: mostly itself."""
        ends, items = edges.T.ravel(), np.arange(len(self._labels))
        own, first = np.unique(ends, return_index=True)
        best = items.copy()
        best[own] = ends[first ^ 1]
        is_paired = best[best] == items
        hosts = np.where(is_paired, np.minimum(items, best), items)
        # One at a time, a group of thousands would take thousands of rounds.
        follows = is_paired[best] & ~is_paired & (self._names == _UNNAMED)
        follows &= self._sizes * _HOST_RATIO <= self._sizes[best]
        barred, proposed = self._labels[self._barred], np.where(follows, hosts[best], hosts)
        follows[barred[:, proposed[barred[0]] == proposed[barred[1]]]] = False
        return np.where(follows, proposed, hosts)

    def _join(self, hosts: Integers) -> Flags:
        """Says which groups took part."""
        changed: Flags = hosts != np.arange(len(hosts))
        changed[hosts[changed]] = True
        parts = np.flatnonzero(changed)
        merged, rows = np.unique(hosts[parts], return_inverse=True)
        shape = len(merged), len(hosts)
        sums = csr_array((self._factors[parts], (rows, parts)), shape) @ self._vectors
        self._weights[merged] = np.bincount(rows, self._weights[parts])
        self._factors[merged] = self._divisors(sums, self._weights[merged])
        self._vectors[merged] = sums / self._factors[merged, None]
        self._sizes[merged] = np.bincount(rows, self._sizes[parts])
        np.maximum.at(self._names, hosts[parts], self._names[parts])
        self._labels = hosts[self._labels]
        return changed

    def _rescore(self, stale: Flags) -> None:
        """Edges within a group go, and those between the same two groups become one."""
        ends, size = self._labels[self._edges[:, stale]], len(self._labels)
        between = ends[0] != ends[1]
        codes, edge = np.unique(_codes(ends[:, between], size), return_inverse=True)
        edges = np.array(np.divmod(codes, size), np.int32)
        self._bonuses, self._counts = (
            np.append(each[~stale], np.bincount(edge, each[stale][between]).astype(np.float32))
            for each in (self._bonuses, self._counts)
        )
        self._cosines = np.append(self._cosines[~stale], products(self._vectors, edges))
        self._edges = np.hstack([self._edges[:, ~stale], edges])


def products(vectors: Floats, pairs: Integers) -> Floats:
    """The inner product of each of the (2, n) pairs of rows."""
    found = np.empty(pairs.shape[1], np.float32)
    for run in runs(len(found), _RUN_PAIRS):
        found[run] = np.einsum("ij,ij->i", vectors[pairs[0, run]], vectors[pairs[1, run]])
    return found


def distinct_pairs(pairs: Integers, size: int) -> Integers:
    """Each pair of two different items once, the lower first."""
    codes = np.sort(_codes(pairs[:, pairs[0] != pairs[1]], size))
    return np.array(np.divmod(codes[np.diff(codes, prepend=-1) > 0], size), np.int32)


def _codes(pairs: Integers, size: int) -> Integers:
    codes: Integers = pairs.min(axis=0).astype(np.int64) * size + pairs.max(axis=0)
    return codes


def renumbered(groups: Integers) -> Integers:
    return np.unique(groups, return_inverse=True)[1]


def blocks(items: Integers) -> Iterator[Integers]:
    """So few at a time that their scores against all the items take little memory."""
    step = max(1, _BLOCK_PAIRS // len(items))
    return (items[start : start + step] for start in range(0, len(items), step))


def runs(size: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, size, step))


@dataclass(frozen=True)
class Statement:
    """The items of `together` are one, and none of `apart` is that one."""

    together: Sequence[int]
    apart: Sequence[int] = ()


@dataclass(frozen=True, eq=False)
class LinkConstraints:
    """Items of one block belong together. `barred` is (blocks, blocks), and `names` by block."""

    blocks: Integers
    barred: csr_array
    names: Integers

    @classmethod
    def of(
        cls, size: int, newest_first: Iterable[Statement], names: Mapping[int, str]
    ) -> LinkConstraints:
        """Of two statements that clash, the newer holds. Items named differently stay apart."""
        same = DisjointSet(range(size))
        foes: defaultdict[int, set[int]] = defaultdict(set)
        for statement in newest_first:
            leaders: list[int] = []
            for item in statement.together:
                avoided = {same[foe] for foe in foes[same[item]]}
                leader = next((each for each in leaders if same[each] not in avoided), None)
                if leader is None:
                    leaders.append(item)
                elif not same.connected(leader, item):
                    both = foes.pop(same[leader], set()) | foes.pop(same[item], set())
                    same.merge(leader, item)
                    foes[same[item]] = both
            for own in {same[item] for item in statement.together}:
                for other in {same[item] for item in statement.apart} - {own}:
                    foes[own].add(other)
                    foes[other].add(own)
        blocks = np.array([same[item] for item in range(size)])
        pairs = np.array([(own, same[foe]) for own in foes for foe in foes[own]], int)
        barred = csr_array((np.ones(len(pairs), bool), pairs.reshape(-1, 2).T), (size, size))
        numbers, named = dict[str, int](), np.full(size, _UNNAMED)
        for item, name in names.items():
            named[blocks[item]] = numbers.setdefault(name, len(numbers))
        return cls(blocks, barred, named)

    @cached_property
    def pinned(self) -> Flags:
        """Whether each item is tied to another."""
        return np.bincount(self.blocks)[self.blocks] > 1

    def apart(self, rows: Integers, columns: Integers) -> Flags:
        own, others = self.blocks[rows], self.blocks[columns]
        first, second = self.names[own][:, None], self.names[others]
        named_apart = (first != second) & (first != _UNNAMED) & (second != _UNNAMED)
        found: Flags = self.barred[own][:, others].toarray() | named_apart
        return found
