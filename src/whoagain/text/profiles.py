"""Evidence of who is who from the words: each utterance against each speaker's profile.

`Profiles` compares the network's vectors of role and style. `Vocabulary` needs no training: it
counts pet phrases, topics and the names that a speaker calls others by in the file itself.

Long products are written with `einsum`. `@` would wake the threads of BLAS, which then spin for
longer than the decoding takes.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from whoagain.arrays import Floats, Integers
from whoagain.formats.transcripts.spacing import split_words
from whoagain.parameters import PROFILES

PROFILE_PRIOR = 2.0  # the precision with which a speaker is expected to be like the others
_BLOCK = 2
_CLUSTER_ROUNDS = 10


_WORD = re.compile(r"[\w'\u0900-\u0963\u0980-\u0e4e-]+")  # \w lacks Indic and Thai vowel signs
# "Thanks, Andy." and "Andy, what do you think?"
_ADDRESS = re.compile(r", ([A-Z][a-z]+)\s*(?:[.,?!]|$)|^([A-Z][a-z]+)[,?]")


class Profiles:
    """`vectors` (utterances, width) and `precisions` (utterances,) come from the network."""

    def __init__(self, vectors: Floats, precisions: Floats) -> None:
        self.vectors = vectors - np.average(vectors, axis=0, weights=precisions + 1e-9)
        self.precisions = precisions

    def clusters(self, count: int, random: np.random.Generator) -> Integers:
        """k-means, weighted by precision, from randomly chosen utterances."""
        weights = self.precisions + 1e-9
        centres = self.vectors[random.choice(len(weights), count, False, weights / weights.sum())]
        for _ in range(_CLUSTER_ROUNDS):
            nearness = np.einsum("uw,sw->us", self.vectors, centres) - (centres**2).sum(1) / 2
            labels: Integers = nearness.argmax(axis=1)
            members = np.eye(count)[labels].T * weights
            sums = np.einsum("su,uw->sw", members, self.vectors)
            centres = sums / (members.sum(axis=1, keepdims=True) + PROFILE_PRIOR)
        return labels

    def log_ratios(self, shares: Floats) -> Floats:
        """(utterances, speakers), given each speaker's share in each utterance.

        An utterance is compared with profiles that leave out its neighbourhood. Otherwise a
        stretch with swapped labels would vouch for itself.
        """
        vectors = _in_blocks(self.vectors)
        weighted = _in_blocks(shares * self.precisions[:, None]).transpose(0, 2, 1)
        sums = _far_total(weighted @ vectors)
        weights = _far_total(weighted.sum(axis=2, keepdims=True))
        everybody = sums.sum(1, keepdims=True) / (weights.sum(1, keepdims=True) + 1e-6)
        offsets = (sums - weights * everybody) / (weights + PROFILE_PRIOR)
        nearer = (vectors - everybody) @ offsets.transpose(0, 2, 1)
        nearer -= np.square(offsets).sum(axis=2)[:, None] / 2
        ratios: Floats = nearer.reshape(-1, shares.shape[1])[: len(shares)]
        return ratios * self.precisions[:, None]


def _in_blocks(rows: Floats) -> Floats:
    return np.pad(rows, ((0, -len(rows) % _BLOCK), (0, 0))).reshape(-1, _BLOCK, rows.shape[1])


def _far_total(blocks: Floats) -> Floats:
    """For each block, the sum of all but itself and the two beside it."""
    far: Floats = blocks.sum(axis=0, dtype=float) - blocks
    far[1:] -= blocks[:-1]
    far[:-1] -= blocks[1:]
    return far


class Vocabulary:
    """Every use of every term, ordered by term and then by utterance."""

    def __init__(self, texts: Sequence[str]) -> None:
        numbers: dict[str, int] = {}
        stride = len(texts) + 2 * PROFILES.near_utterances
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
        edges = (
            first,
            uses - PROFILES.near_utterances,
            uses + PROFILES.near_utterances + 1,
            first + len(texts),
        )
        first, near, after_near, end = places = np.searchsorted(uses, edges)
        # A term with no use further off says nothing of this one.
        told = np.flatnonzero(near - first + end - after_near)
        self._edges = places[:, told]
        self._sizes = np.bincount(self._positions, minlength=len(texts))
        weights = self._sizes[self._positions[told]] ** -PROFILES.length_discount
        self._by_utterance = csr_array(
            (weights, (self._positions[told], np.arange(len(told)))), (len(texts), len(told))
        )

    def log_ratios(self, shares: Floats) -> Floats:
        """(utterances, speakers), given each speaker's share in each utterance."""
        said = np.einsum("u,us->s", self._sizes, shares)
        usual = (said + 1) / (self._sizes.sum() + shares.shape[1])
        first, near, after_near, end = self._edges
        far_uses = near - first + end - after_near
        columns = []
        for speaker, share in zip(shares.T, usual, strict=True):
            running = np.concatenate([[0], speaker[self._positions].cumsum(dtype=float)])
            own = running[near] - running[first] + running[end] - running[after_near]
            ratios = (own / share + PROFILES.prior_uses) / (far_uses + PROFILES.prior_uses)
            columns.append(self._by_utterance @ np.log(ratios))
        return np.column_stack(columns)


def _terms(text: str, before: str) -> Iterator[str]:
    words = split_words(" ".join(_WORD.findall(text.casefold())))
    yield from words
    yield from map(" ".join, pairwise(["^", *words, "$"]))
    # Whoever answers when a name is called is likely to answer to it again.
    yield from (f"after {inner or opening}" for inner, opening in _ADDRESS.findall(before))
