"""Dictionary-encoded columns of text, which NumPy can count and sort."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, count, islice, zip_longest
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whoagain.arrays import Flags, Integers
from whoagain.formats.tables import unguarded

NONE = -1  # in any column of integers

Rows = Iterable[Sequence[str]]

_CHUNK_ROWS = 200  # more would set off the garbage collector


@dataclass(frozen=True)
class Labels:
    """A column of text. Each of `codes` indexes `names`, or is NONE for a blank."""

    codes: Integers
    names: Sequence[str] = ()

    @classmethod
    def of(cls, cells: Sequence[str]) -> "Labels":
        numbers = defaultdict(count().__next__, {"": NONE})
        codes = np.fromiter(map(numbers.__getitem__, cells), np.int64, len(cells))
        return cls(codes, [*numbers][1:])

    def __getitem__(self, places: Integers | Flags) -> "Labels":
        return Labels(self.codes[places], self.names)

    @property
    def filled(self) -> Flags:
        return np.asarray(self.codes != NONE)

    def name(self, place: int) -> str:
        return "" if (code := self.codes[place]) == NONE else self.names[code]

    def spread(self, values: ArrayLike, blank: float) -> NDArray[Any]:
        """From one value a name to one a cell, of the type of `blank`."""
        return np.append(values, np.array([blank])).astype(type(blank))[self.codes]

    def compacted(self) -> "Labels":
        """Less the names that no cell has."""
        used = np.bincount(self.codes[self.filled], minlength=len(self.names)) > 0
        return Labels(self.spread(used.cumsum() - 1, NONE), [*compress(self.names, used)])

    def renamed(self, names: Sequence[str]) -> "Labels":
        """Names that become equal become one."""
        if names == self.names:
            return self
        new = Labels.of(names)
        return Labels(self.spread(new.codes, NONE), new.names)


def encoded(rows: Rows, keys: Mapping[int, str], unique: str) -> dict[str, Labels]:
    """The columns at the places in `keys`. In the `unique` one, each row has a name of its own."""
    names = {place: defaultdict(count().__next__, {"": NONE}) for place in keys}
    cells: dict[int, list[Any]] = {place: [] for place in keys}
    rows, width = iter(rows), max(keys) + 1
    while chunk := [*islice(rows, _CHUNK_ROWS)]:
        columns = [*islice(zip_longest(*chunk, fillvalue=""), width)]
        columns += [("",) * len(chunk)] * (width - len(columns))
        for place, key in keys.items():
            own = columns[place]
            cells[place] += own if key == unique else map(names[place].__getitem__, own)

    def column(place: int) -> Labels:
        if keys[place] == unique:
            texts = _tidy(cells.pop(place))
            filled = np.fromiter(map(bool, texts), bool, len(texts))
            return Labels(np.where(filled, filled.cumsum() - 1, NONE), [*filter(None, texts)])
        raw = Labels(np.array(cells.pop(place), np.int64), [*names.pop(place)][1:])
        return raw.renamed(_tidy(raw.names))

    return {key: column(place) for place, key in keys.items()}


def first_places(codes: Integers, size: int) -> Integers:
    """Where each code from 0 up to `size` is first, or the length of `codes` if it is nowhere."""
    places = np.full(size + 1, len(codes))
    np.minimum.at(places, codes, np.arange(len(codes)))
    return places[:size]


def codes_among(names: Sequence[str], wanted: Iterable[str]) -> dict[str, int]:
    return {names[code]: code for code in compress(count(), map({*wanted}.__contains__, names))}


def _tidy(cells: Iterable[str]) -> list[str]:
    return [unguarded(cell) if "'" in cell else cell for cell in map(str.strip, cells)]
