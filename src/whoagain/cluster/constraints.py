"""What people have stated about items, which no score may overrule."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import csr_array

if TYPE_CHECKING:
    from whoagain.records import Flags, Floats, Integers

# Under average linkage, the first is merged before any real score, and one pair with the second
# keeps two groups of any size apart.
_TOGETHER = 1e4
_APART = -1e13
_UNNAMED = -1


@dataclass(frozen=True)
class Statement:
    """The items of `together` are one, and none of `apart` is that one."""

    together: Sequence[int]
    apart: Sequence[int] = ()


@dataclass(frozen=True, eq=False)
class Constraints:
    """Items of one block belong together. `barred` is (blocks, blocks), and `names` by block."""

    blocks: Integers
    barred: csr_array
    names: Integers

    @classmethod
    def of(
        cls, size: int, newest_first: Iterable[Statement], names: Mapping[int, str]
    ) -> Constraints:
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
