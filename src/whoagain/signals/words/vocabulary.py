"""Evidence of who is who from the words that one speaker owns in this conversation.

It needs no training: pet phrases, topics and the names that a speaker calls others by are all
counted in the file itself.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

if TYPE_CHECKING:
    from whoagain.records import Floats

_WORD = re.compile(r"[\w'-]+")
# "Thanks, Andy." and "Andy, what do you think?"
_ADDRESS = re.compile(r", ([A-Z][a-z]+)\s*(?:[.,?!]|$)|^([A-Z][a-z]+)[,?]")
_NEAR_UTTERANCES = 10  # a reply echoes its question, so uses this near do not count
_PRIOR_USES = 6.0
_LENGTH_DISCOUNT = 0.25


class Vocabulary:
    """Every use of every term, ordered by term and then by utterance."""

    def __init__(self, texts: Sequence[str]) -> None:
        numbers: dict[str, int] = {}
        stride = len(texts) + 2 * _NEAR_UTTERANCES
        uses = np.unique(
            np.array(
                [
                    numbers.setdefault(term, len(numbers)) * stride + position
                    for position, (before, text) in enumerate(pairwise(["", *texts]))
                    for term in _terms(text, before)
                ],
                int,
            )
        )
        self._positions = uses % stride
        first = uses - self._positions
        edges = (first, uses - _NEAR_UTTERANCES, uses + _NEAR_UTTERANCES + 1, first + len(texts))
        self._edges = np.searchsorted(uses, edges)
        self._sizes = np.bincount(self._positions, minlength=len(texts))
        weights = self._sizes[self._positions] ** -_LENGTH_DISCOUNT
        self._by_utterance = csr_array(
            (weights, (self._positions, np.arange(len(uses)))), (len(texts), len(uses))
        )

    def log_ratios(self, shares: Floats) -> Floats:
        """(utterances, speakers), given each speaker's share in each utterance."""
        usual = (self._sizes @ shares + 1) / (self._sizes.sum() + shares.shape[1])
        first, near, after_near, end = self._edges
        far_uses = near - first + end - after_near
        columns = []
        for speaker, share in zip(shares.T, usual, strict=True):
            running = np.concatenate([[0], speaker[self._positions].cumsum(dtype=float)])
            own = running[near] - running[first] + running[end] - running[after_near]
            ratios = (own / share + _PRIOR_USES) / (far_uses + _PRIOR_USES)
            columns.append(self._by_utterance @ np.log(ratios))
        return np.column_stack(columns)


def _terms(text: str, before: str) -> Iterator[str]:
    words = _WORD.findall(text.casefold())
    yield from words
    yield from map(" ".join, pairwise(["^", *words, "$"]))
    # Whoever answers when a name is called is likely to answer to it again.
    yield from (f"after {inner or opening}" for inner, opening in _ADDRESS.findall(before))
