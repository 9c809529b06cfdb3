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
from scipy.special import expit

from whoagain.arrays import Flags, Floats, Integers
from whoagain.diarization.activity import Affinity
from whoagain.parameters import SPEAKER_CLUSTERING
from whoagain.records import UNKNOWN

_MAX_SEEDS = 2000


@dataclass(frozen=True, eq=False)
class SegmentEmbeddings:
    """vectors: (segments, width), of unit length, or zero for a segment that was too short to embed
    seconds: the speech in each
    tracks: the index of the track of each
    same_voice: the encoder's `similarity` above which two groups of one size are one speaker
    affinity: what the segmentation network says of them, if it was used
    """

    vectors: Floats
    seconds: Floats
    tracks: Integers
    same_voice: float
    affinity: Affinity | None = None

    def __getitem__(self, chosen: Flags) -> SegmentEmbeddings:
        affinity = self.affinity and self.affinity.among(chosen)
        vectors, seconds, tracks = self.vectors[chosen], self.seconds[chosen], self.tracks[chosen]
        return SegmentEmbeddings(vectors, seconds, tracks, self.same_voice, affinity)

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
        ratios += self._track_ratios(shares) * self.seconds.clip(1)[:, None]
        return ratios

    def cluster(self, fewest: int, most: int) -> Integers:
        """A speaker for each segment. Ward linkage makes too many, and the alike are merged.

        The last two stay apart while there is any doubt, which `may_be_one` then reports.
        """
        labels = self._first_groups(fewest)
        while (labels := self._reassigned(labels, fewest)).max() >= fewest:
            margins = self._merging_margins(labels)
            is_doubtful = self.similarity(labels).max() < SPEAKER_CLUSTERING.surely_one_voice
            if margins.max() >= 0 and not (labels.max() == 1 and is_doubtful):
                labels = _merged(labels, margins)
            elif (stray := self._stray(labels)) is not None:
                labels = _renumbered(np.where(labels == stray, UNKNOWN, labels))
            elif labels.max() >= most:
                labels = _merged(labels, -self._merging_costs(labels))
            else:
                break
        return labels

    def may_be_one(self, labels: Integers) -> bool:
        """Whether there are two, whose voices are alike and whom the network does not part."""
        if labels.max() != 1:
            return False
        return bool(self._merging_margins(labels)[0, 1] >= 0 and self._agreement(labels)[0, 1] >= 0)

    def count_doubt(self, labels: Integers, fewest: int, most: int) -> float:
        """From 0 to 1: how near the clustering came to finding one speaker fewer, or one more."""
        count, margins = labels.max() + 1, [np.inf]
        if count > fewest:
            margins.append(-self._merging_margins(labels).max())
        if count < most and (split := self.cluster(count + 1, count + 1)).max() == count:
            margins.append(self._merging_margins(split).max())
        return float(expit(-min(margins) / SPEAKER_CLUSTERING.margin_spread))

    def _merging_margins(self, labels: Integers) -> Floats:
        """For each two groups, by how much they are more alike than two people would be.

        The more somebody says, the more of it is unlike the rest: laughs, shouts and asides. So
        a group that is small beside another has to differ more from it, and so do two groups
        that the segmentation network takes for one.
        """
        sizes = np.log10(self.seconds @ as_shares(labels))
        allowance = SPEAKER_CLUSTERING.size_allowance * np.abs(sizes[:, None] - sizes)
        margins: Floats = (
            self.similarity(labels)
            + allowance.clip(max=SPEAKER_CLUSTERING.max_size_allowance)
            - self.same_voice
        )
        margins += SPEAKER_CLUSTERING.agreement_weight * self._agreement(labels).clip(0)
        return margins

    def _agreement(self, labels: Integers) -> Floats:
        """For each two groups, how much more often than usual they have one local speaker."""
        shares = as_shares(labels)
        if not self.affinity:
            return np.zeros((shares.shape[1],) * 2)
        together = shares.T @ (self.affinity.together @ shares)
        lead = (
            shares.T @ (self.affinity.same @ shares) - SPEAKER_CLUSTERING.usual_agreement * together
        )
        agreement: Floats = lead / (together + SPEAKER_CLUSTERING.prior_together)
        return agreement

    def _merging_costs(self, labels: Integers) -> Floats:
        """Ward's. To meet a count, a little odd sound gives way before two people are merged."""
        sizes = self.seconds @ as_shares(labels)
        distances = (1 - self.similarity(labels)).clip(1e-3)
        costs: Floats = distances / (1 / sizes[:, None] + 1 / sizes)
        return costs

    @cached_property
    def _reliability(self) -> Floats:
        reliability: Floats = np.minimum(
            self.seconds / (self.seconds + SPEAKER_CLUSTERING.half_reliable_s),
            SPEAKER_CLUSTERING.max_reliability,
        )
        return reliability

    def _stray(self, labels: Integers) -> int | None:
        """The smallest of the small groups that hardly ever have a turn of some length.

        Laughs, breaths and grunts sound alike whoever makes them, and would pass for a speaker.
        """
        own, seconds = labels[labels != UNKNOWN], self.seconds[labels != UNKNOWN]
        turns = np.diff(own, prepend=own[0]).astype(bool).cumsum()
        in_long_turn = np.bincount(turns, seconds)[turns] >= SPEAKER_CLUSTERING.long_turn_s
        spoken_s, long_s = np.bincount(own, seconds), np.bincount(own, seconds * in_long_turn)
        least_s = max(
            SPEAKER_CLUSTERING.minor_share * spoken_s.sum(),
            SPEAKER_CLUSTERING.minor_to_second * np.sort(spoken_s)[-2],
        )
        is_stray = (spoken_s < least_s) & (long_s < SPEAKER_CLUSTERING.min_long_share * spoken_s)
        return int(np.where(is_stray, spoken_s, np.inf).argmin()) if is_stray.any() else None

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


def _merged(labels: Integers, gains: Floats) -> Integers:
    """With the two groups that have the highest gain as one."""
    first, second = np.unravel_index(gains.argmax(), gains.shape)
    return _renumbered(np.where(labels == second, first, labels))


def _renumbered(labels: Integers) -> Integers:
    return np.unique(np.append(labels, UNKNOWN), return_inverse=True)[1][:-1] - 1
