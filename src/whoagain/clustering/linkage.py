"""Average-linkage clustering of many items, under must-link and cannot-link constraints."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import DisjointSet, linkage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from whoagain.arrays import Flags, Floats, Integers

PairScores = Callable[["Integers", "Integers"], "Floats"]
"""The (rows, columns) matrix of scores for two arrays of item numbers."""

_BLOCK_PAIRS = 2_000_000
_PACK_ITEMS = 100
_MATRIX_ITEMS = 3000
_JUDGES = 64


# Under average linkage, the first is merged before any real score, and one pair with the second
# keeps two groups of any size apart.
_TOGETHER = 1e4
_APART = -1e13
_UNNAMED = -1


def average_linkage(size: int, scores: PairScores) -> Integers:
    """Merge groups while the mean score between two of them is positive.

    A positive mean needs a positive pair, so each connected component of the positive pairs can
    be clustered alone, and no matrix over the whole archive is ever held.
    """
    labels = np.arange(size)
    for members in _packs(_components(size, scores)):
        labels[members] = _leaders(members, scores)
    return np.unique(labels, return_inverse=True)[1]


def linkage_along(size: int, scores: PairScores, pairs: Integers, witnesses: Integers) -> Integers:
    """The same without scoring every pair: `pairs` (2, n) are positive ones, the best first.

    A component too large for a matrix is merged greedily, and its groups are judged by some of
    their members. `witnesses` are always among those, for their scores may forbid a merge.
    """
    graph = csr_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(size, size))
    components = connected_components(graph, directed=False)[1]
    huge = np.bincount(components)[components] > _MATRIX_ITEMS
    labels = _greedy(size, scores, pairs[:, huge[pairs[0]]], set(witnesses.tolist()))
    for members in _packs(np.where(huge, size + np.arange(size), components)):
        labels[members] = _leaders(members, scores)
    return np.unique(labels, return_inverse=True)[1]


def _packs(components: Integers) -> Iterator[Integers]:
    """Whole components of two or more, several at a time: a small one costs mostly overhead."""
    linked = np.flatnonzero(np.bincount(components)[components] > 1)
    order = linked[np.argsort(components[linked], kind="stable")]
    starts = np.flatnonzero(np.diff(components[order], prepend=-1))
    cuts = starts[1:][np.diff(starts // _PACK_ITEMS) > 0]
    return (members for members in np.split(order, cuts) if len(members))


def _greedy(size: int, scores: PairScores, pairs: Integers, witnesses: set[int]) -> Integers:
    """Each pair in turn joins its two groups, if the mean score between them is positive."""
    items = np.unique(pairs).tolist()
    same, judges = DisjointSet(items), {item: [item] for item in items}
    for first, second in zip(*pairs.tolist(), strict=True):
        own, other = same[first], same[second]
        if own != other and scores(np.array(judges[own]), np.array(judges[other])).mean() > 0:
            both = judges.pop(own) + judges.pop(other)
            same.merge(own, other)
            step = 1 + (len(both) > _JUDGES)
            judges[same[own]] = [i for n, i in enumerate(both) if n % step == 0 or i in witnesses]
    labels = np.arange(size)
    labels[items] = [same[item] for item in items]
    return labels


def _components(size: int, scores: PairScores) -> Integers:
    items = np.arange(size)
    components: Integers = items
    for rows in blocks(items):
        row, column = np.nonzero(scores(rows, items[rows[0] :]) > 0)
        edges = (components[rows[row]], components[column + rows[0]])
        graph = csr_array((np.ones(len(row), bool), edges), shape=(size, size))
        components = connected_components(graph, directed=False)[1][components]
    return components


def _leaders(members: Integers, scores: PairScores) -> Integers:
    """For each member, the first of its group."""
    positions = np.arange(len(members))
    condensed = np.concatenate(
        [scores(members[rows], members)[rows[:, None] < positions] for rows in blocks(positions)]
    )
    top = max(float(condensed.max()), 0.0)  # distances may not be negative
    roots = _roots(linkage(top - condensed, "average"), top)
    _, first, groups = np.unique(roots, return_index=True, return_inverse=True)
    return members[first][groups]


def _roots(tree: Floats, height: float) -> Integers:
    """As SciPy's `fcluster`, whose checks take longer than the linkage of a small pack."""
    size, merges = len(tree) + 1, np.flatnonzero(tree[:, 2] <= height)
    parents = np.arange(2 * size - 1)
    parents[tree[merges, :2].astype(int)] = size + merges[:, None]
    for _ in range(size.bit_length()):
        parents = parents[parents]
    return parents[:size]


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

    def imposed(self, scores: Floats, rows: Integers, columns: Integers) -> Floats:
        together = self.blocks[rows, None] == self.blocks[columns]
        allowed = np.where(self.apart(rows, columns), _APART, scores.astype(float))
        return np.where(together, _TOGETHER, allowed)
