"""Tell apart the voices of one recording, from a vector for each phrase.

A phrase's vector is its speaker's direction plus noise, and the shorter the phrase, the more of
it is noise. That share is known, so every comparison allows for it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist

from whoagain.records import UNKNOWN

if TYPE_CHECKING:
    from whoagain.records import Flags, Floats, Integers

_HALF_CLEAR_S = 0.7  # a phrase of this length has a cosine of one half with its speaker
_MAX_CLARITY = 0.85
_DIMENSIONS = 50.0  # in effect; a vector has more, but they are far from independent
_OTHER_LINE = -8.0
_SAME_VOICE = 0.83  # the cosine of two voices once the noise is allowed for
_SURELY_ONE_VOICE = 1.0
_DOUBT = 0.25
_MIN_SPEAKER_S = 1.5
# In hours of sound, a little of some voice is always odd, and scraps of overlap are alike.
_MINOR_SHARE = 0.02
_SAME_MINOR_VOICE = 0.75
_SCRAP_S = 0.5
_PRIOR_PAIRS = 1.0
_FIRST_GROUPS = 40
_PHRASES_A_GROUP = 4
_MAX_SEEDS = 2000
_ROUNDS = 2


@dataclass(frozen=True, eq=False)
class SegmentEmbeddings:
    """vectors: (phrases, width), of unit length, or zero for a phrase that was not heard
    seconds: the speech in each
    lines: the channel of each, where parties have their own
    """

    vectors: Floats
    seconds: Floats
    lines: Integers

    def log_ratios(self, shares: Floats) -> Floats:
        """(phrases, speakers), given each speaker's share in each phrase.

        A phrase is left out of the profiles that judge it.
        """
        clarity, noise = self._clarity[:, None], 1 - self._clarity[:, None] ** 2
        pulls = shares * clarity / noise
        sums = pulls.T @ self.vectors
        products = self.vectors @ sums.T
        lengths = (sums**2).sum(axis=1) - 2 * pulls * products + pulls**2
        precisions = 1 + (pulls * clarity).sum(axis=0) - pulls * clarity
        scales = clarity / precisions
        distances = 1 - 2 * scales * (products - pulls) + scales**2 * lengths
        variances = noise + clarity * scales
        ratios: Floats = -_DIMENSIONS / 2 * (distances / variances + np.log(variances) - 1)
        return ratios + self._line_ratios(shares)

    def guess(self, fewest: int, most: int) -> Integers:
        """A speaker for each heard phrase. Too many groups are made, and the alike are merged.

        The last two stay apart while there is any doubt, which `may_be_one` then reports.
        """
        labels = self._first_groups(fewest)
        while True:
            labels = self._settled(labels, fewest)
            if labels.max() < fewest:
                return labels
            likeness = self._likeness(labels)
            usual = _SURELY_ONE_VOICE if labels.max() == 1 else _SAME_VOICE
            is_minor = self._is_minor(self.seconds @ as_shares(labels))
            passes = likeness >= np.where(is_minor, _SAME_MINOR_VOICE, usual)
            if passes.any():
                likeness[~passes] = -np.inf
            elif labels.max() < most:
                return labels
            first, second = np.unravel_index(likeness.argmax(), likeness.shape)
            labels = _renumbered(np.where(labels == second, first, labels))

    def may_be_one(self, labels: Integers) -> bool:
        return bool(labels.max() == 1 and self._likeness(labels).max() >= _SAME_VOICE)

    @cached_property
    def _clarity(self) -> Floats:
        clarity: Floats = np.minimum(self.seconds / (self.seconds + _HALF_CLEAR_S), _MAX_CLARITY)
        return clarity

    def _is_minor(self, spoken_s: Floats) -> Flags:
        is_minor: Flags = spoken_s < _MINOR_SHARE * self.seconds.sum()
        return is_minor

    def _line_ratios(self, shares: Floats) -> Floats:
        by_line = np.eye(self.lines.max() + 1)[self.lines].T * self.seconds @ shares
        ratios: Floats = _OTHER_LINE * (1 - by_line / (by_line.sum(axis=0) + 1e-9))[self.lines]
        return ratios * (self.seconds > 0)[:, None]

    def _first_groups(self, fewest: int) -> Integers:
        labels = np.full(len(self.seconds), UNKNOWN)
        for line in np.unique(self.lines[self.seconds > 0]):
            own = np.flatnonzero((self.lines == line) & (self.seconds > 0))
            seeds = own[np.argsort(-self.seconds[own], kind="stable")[:_MAX_SEEDS]]
            wanted = max(min(-(-len(seeds) // _PHRASES_A_GROUP), _FIRST_GROUPS), fewest)
            groups = np.ones(1, int)
            if len(seeds) > 1:
                groups = fcluster(linkage(pdist(self.vectors[seeds]), "ward"), wanted, "maxclust")
            labels[seeds] = labels.max() + groups
        return labels

    def _settled(self, labels: Integers, fewest: int) -> Integers:
        """Move each phrase to the voice that fits it best, and dissolve the smallest voices."""
        for _ in range(_ROUNDS if labels.max() >= 0 else 0):
            shares = as_shares(labels)
            spoken_s = self.seconds @ shares
            spoken_s[self._is_minor(spoken_s) & (spoken_s < _SCRAP_S * shares.sum(axis=0))] = 0
            kept = spoken_s >= min(_MIN_SPEAKER_S, np.sort(spoken_s)[-fewest:][0])
            best = np.where(kept, self.log_ratios(shares), -np.inf).argmax(axis=1)
            moved = _renumbered(np.where(self.seconds > 0, best, UNKNOWN))
            if moved.max() + 1 < fewest:
                break
            labels = moved
        return labels

    def _likeness(self, labels: Integers) -> Floats:
        """For each two groups, as high a cosine of their true voices as their phrases allow.

        Two different phrases have independent noise, so their product holds only the voice.
        """
        pulls = as_shares(labels) * self._clarity[:, None]
        sums, weights = pulls.T @ self.vectors, self._clarity @ pulls
        products, pairs = sums @ sums.T, np.outer(weights, weights)
        own_products = products.diagonal() - weights
        own_pairs = pairs.diagonal() - self._clarity**3 @ pulls
        usual = (own_products.sum() + _PRIOR_PAIRS) / (own_pairs.sum() + _PRIOR_PAIRS)
        own = ((own_products + _PRIOR_PAIRS * usual) / (own_pairs + _PRIOR_PAIRS)).clip(0.1)
        likeness: Floats = products / pairs / np.sqrt(np.outer(own, own))
        likeness += _DOUBT * (1 / weights[:, None] + 1 / weights)
        likeness += self._line_ratios(as_shares(labels)).T @ pulls / pulls.sum(axis=0) / 4
        np.fill_diagonal(likeness, -np.inf)
        return likeness


def compensate_duration(vectors: Floats, scraps: Floats, wholes: Floats) -> Floats:
    """Very short phrases sound alike whoever says them, and would pass for one more speaker.

    The direction that they share is found from `scraps`, each cut from one of `wholes`.
    """
    drift = (scraps - wholes * (scraps * wholes).sum(axis=1, keepdims=True)).mean(axis=0)
    rest = vectors - np.outer(vectors @ drift, drift) / (drift @ drift + 1e-9)
    unit: Floats = rest / np.linalg.norm(rest, axis=1, keepdims=True).clip(1e-9)
    return unit


def as_shares(labels: Integers, count: int | None = None) -> Floats:
    shares: Floats = (labels[:, None] == np.arange(count or labels.max() + 1)).astype(float)
    return shares


def _renumbered(labels: Integers) -> Integers:
    return np.unique(np.append(labels, UNKNOWN), return_inverse=True)[1][:-1] - 1
