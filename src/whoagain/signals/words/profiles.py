"""Evidence of who is who from role and style: each utterance against each speaker's profile."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers

PROFILE_PRIOR = 2.0  # the precision with which a speaker is expected to be like the others
_BLOCK = 2
_CLUSTER_ROUNDS = 10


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
            labels: Integers = (self.vectors @ centres.T - (centres**2).sum(1) / 2).argmax(axis=1)
            members = np.eye(count)[labels].T * weights
            centres = members @ self.vectors / (members.sum(axis=1, keepdims=True) + PROFILE_PRIOR)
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
