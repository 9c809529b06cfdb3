"""Speaker clustering: tell apart the voices of one recording, from an embedding of each segment.

A segment's vector is its speaker's direction plus noise, and the shorter the segment, the more of
it is noise. That share is known, so every comparison allows for it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist

from whoagain.arrays import Flags, Floats, Integers
from whoagain.parameters import SPEAKER_CLUSTERING
from whoagain.records import UNKNOWN

_MAX_SEEDS = 2000


@dataclass(frozen=True, eq=False)
class SegmentEmbeddings:
    """vectors: (segments, width), of unit length, or zero for a segment that was too short to embed
    seconds: the speech in each
    tracks: the index of the track of each
    """

    vectors: Floats
    seconds: Floats
    tracks: Integers

    def __getitem__(self, chosen: Flags) -> SegmentEmbeddings:
        return SegmentEmbeddings(self.vectors[chosen], self.seconds[chosen], self.tracks[chosen])

    def log_ratios(self, shares: Floats) -> Floats:
        """(segments, speakers), given each speaker's share in each segment.

        A segment is left out of the profiles that judge it.
        """
        reliability, noise = self._reliability[:, None], 1 - self._reliability[:, None] ** 2
        pulls = shares * reliability / noise
        sums = pulls.T @ self.vectors
        products = self.vectors @ sums.T
        lengths = (sums**2).sum(axis=1) - 2 * pulls * products + pulls**2
        precisions = 1 + (pulls * reliability).sum(axis=0) - pulls * reliability
        scales = reliability / precisions
        distances = 1 - 2 * scales * (products - pulls) + scales**2 * lengths
        variances = noise + reliability * scales
        ratios: Floats = (
            -SPEAKER_CLUSTERING.dimensions / 2 * (distances / variances + np.log(variances) - 1)
        )
        return ratios + self._track_ratios(shares)

    def cluster(self, fewest: int, most: int) -> Integers:
        """A speaker for each segment. Ward linkage makes too many, and the alike are merged.

        The last two stay apart while there is any doubt, which `may_be_one` then reports.
        """
        labels = self._first_groups(fewest)
        while True:
            labels = self._reassigned(labels, fewest)
            if labels.max() < fewest:
                return labels
            cosines = self.similarity(labels)
            usual = (
                SPEAKER_CLUSTERING.surely_one_voice
                if labels.max() == 1
                else SPEAKER_CLUSTERING.same_voice
            )
            is_minor = self._is_minor(self.seconds @ as_shares(labels))
            passes = cosines >= np.where(is_minor, SPEAKER_CLUSTERING.same_minor_voice, usual)
            if passes.any():
                cosines[~passes] = -np.inf
            elif labels.max() < most:
                return labels
            first, second = np.unravel_index(cosines.argmax(), cosines.shape)
            labels = _renumbered(np.where(labels == second, first, labels))

    def may_be_one(self, labels: Integers) -> bool:
        return bool(
            labels.max() == 1 and self.similarity(labels).max() >= SPEAKER_CLUSTERING.same_voice
        )

    @cached_property
    def _reliability(self) -> Floats:
        reliability: Floats = np.minimum(
            self.seconds / (self.seconds + SPEAKER_CLUSTERING.half_reliable_s),
            SPEAKER_CLUSTERING.max_reliability,
        )
        return reliability

    def _is_minor(self, spoken_s: Floats) -> Flags:
        is_minor: Flags = spoken_s < SPEAKER_CLUSTERING.minor_share * self.seconds.sum()
        return is_minor

    def _track_ratios(self, shares: Floats) -> Floats:
        by_track = np.eye(self.tracks.max() + 1)[self.tracks].T * self.seconds @ shares
        ratios: Floats = (
            SPEAKER_CLUSTERING.other_track_log_ratio
            * (1 - by_track / (by_track.sum(axis=0) + 1e-9))[self.tracks]
        )
        return ratios * (self.seconds > 0)[:, None]

    def _first_groups(self, fewest: int) -> Integers:
        labels = np.full(len(self.seconds), UNKNOWN)
        for track in np.unique(self.tracks[self.seconds > 0]):
            own = np.flatnonzero((self.tracks == track) & (self.seconds > 0))
            seeds = own[np.argsort(-self.seconds[own], kind="stable")[:_MAX_SEEDS]]
            wanted = max(
                min(
                    -(-len(seeds) // SPEAKER_CLUSTERING.segments_a_group),
                    SPEAKER_CLUSTERING.first_groups,
                ),
                fewest,
            )
            groups = np.ones(1, int)
            if len(seeds) > 1:
                groups = fcluster(linkage(pdist(self.vectors[seeds]), "ward"), wanted, "maxclust")
            labels[seeds] = labels.max() + groups
        return labels

    def _reassigned(self, labels: Integers, fewest: int) -> Integers:
        """Move each segment to the voice that fits it best, and dissolve the smallest voices."""
        for _ in range(SPEAKER_CLUSTERING.rounds if labels.max() >= 0 else 0):
            shares = as_shares(labels)
            spoken_s = self.seconds @ shares
            spoken_s[
                self._is_minor(spoken_s)
                & (spoken_s < SPEAKER_CLUSTERING.min_mean_segment_s * shares.sum(axis=0))
            ] = 0
            kept = spoken_s >= min(SPEAKER_CLUSTERING.min_speaker_s, np.sort(spoken_s)[-fewest:][0])
            best = np.where(kept, self.log_ratios(shares), -np.inf).argmax(axis=1)
            moved = _renumbered(np.where(self.seconds > 0, best, UNKNOWN))
            if moved.max() + 1 < fewest:
                break
            labels = moved
        return labels

    def similarity(self, labels: Integers) -> Floats:
        """For each two groups, as high a cosine of their true voices as their segments allow.

        Two different segments have independent noise, so their product holds only the voice.
        """
        pulls = as_shares(labels) * self._reliability[:, None]
        sums, weights = pulls.T @ self.vectors, self._reliability @ pulls
        products, pairs = sums @ sums.T, np.outer(weights, weights)
        own_products = products.diagonal() - weights
        own_pairs = pairs.diagonal() - self._reliability**3 @ pulls
        usual = (own_products.sum() + SPEAKER_CLUSTERING.prior_pairs) / (
            own_pairs.sum() + SPEAKER_CLUSTERING.prior_pairs
        )
        own = (
            (own_products + SPEAKER_CLUSTERING.prior_pairs * usual)
            / (own_pairs + SPEAKER_CLUSTERING.prior_pairs)
        ).clip(0.1)
        cosines: Floats = products / pairs / np.sqrt(np.outer(own, own))
        cosines += SPEAKER_CLUSTERING.doubt * (1 / weights[:, None] + 1 / weights)
        cosines += self._track_ratios(as_shares(labels)).T @ pulls / pulls.sum(axis=0) / 4
        np.fill_diagonal(cosines, -np.inf)
        return cosines


def compensate_duration(vectors: Floats, crops: Floats, wholes: Floats) -> Floats:
    """Very short segments sound alike whoever says them, and would pass for one more speaker.

    The direction that they share is found from `crops`, each cut from one of `wholes`.
    """
    drift = (crops - wholes * (crops * wholes).sum(axis=1, keepdims=True)).mean(axis=0)
    rest = vectors - np.outer(vectors @ drift, drift) / (drift @ drift + 1e-9)
    unit: Floats = rest / np.linalg.norm(rest, axis=1, keepdims=True).clip(1e-9)
    return unit


def as_shares(labels: Integers, count: int | None = None) -> Floats:
    shares: Floats = (labels[:, None] == np.arange(count or labels.max() + 1)).astype(float)
    return shares


def _renumbered(labels: Integers) -> Integers:
    return np.unique(np.append(labels, UNKNOWN), return_inverse=True)[1][:-1] - 1
