"""Score normalisation: centre and whiten embeddings on the collection that they come from.

No fixed cosine works, because the calls of a collection share a line, a language and a kind of
caller. Normalisation takes out most of that, and `Calibration` measures what is left.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from whoagain.arrays import Floats, Integers
from whoagain.clustering.linkage import renumbered, runs
from whoagain.errors import UsageError
from whoagain.parameters import NORMALISATION
from whoagain.records import Embedding
from whoagain.scoring.calibration import Calibration, fair_sample

_FITTED_CALLS = 20_000
_K_MEANS_ROUNDS = 12
_RUN_CALLS = 4096  # at a time, where a copy of all would double the memory


@dataclass(frozen=True, eq=False)
class Cohort:
    """The mean voices (kinds, width) of the kinds of caller in a collection, found by k-means.

    Strangers who share a language or a microphone stay alike after whitening. So a vector is made
    the shorter, the nearer it is to a kind's mean. `usual` is how near most are.
    """

    means: Floats
    usual: float = 0.0

    @classmethod
    def fitted(cls, voices: Floats) -> Cohort:
        """To unit vectors, one for each caller. A few callers make one kind, which does nothing."""
        kinds = min(len(voices) // NORMALISATION.kind_voices, NORMALISATION.max_kinds)
        if kinds < 2:
            return cls(np.zeros_like(voices[:1]))
        means = voices[:: len(voices) // kinds][:kinds]
        for _ in range(_K_MEANS_ROUNDS):
            nearest = (voices @ _unit(means).T).argmax(axis=1)
            means = _group_means(voices, renumbered(nearest)).astype(np.float32)
        return cls(means, float((voices @ means.T).max(axis=1).mean()))

    def divisors(self, sums: Floats, weights: Floats) -> Floats:
        """What weighted sums of vectors are divided by, to give their groups' pooled vectors.

        At unit length, a group of strangers would drift to where voices are densest, and draw in
        ever more. So it also keeps part of the shortness of its mean, which shows disagreement.
        """
        lengths = np.maximum(np.sqrt(np.einsum("ij,ij->i", sums, sums)), 1e-6)
        nearness = (sums @ self.means.T).max(axis=1) / lengths - self.usual
        disagreement = (weights / lengths) ** NORMALISATION.agreement_power
        divisors: Floats = lengths * np.exp(NORMALISATION.kind_weight * nearness) * disagreement
        return divisors


@dataclass(frozen=True, eq=False)
class NormalisedEmbeddings:
    """`vectors` (calls, width), and each one's seconds of speech to the power of -1/2.

    The vectors have about unit length, as `cohort` sets it. Their products count as cosines.
    """

    vectors: Floats
    duration_term: Floats
    cohort: Cohort

    def __getitem__(self, items: Integers) -> NormalisedEmbeddings:
        return NormalisedEmbeddings(self.vectors[items], self.duration_term[items], self.cohort)

    def profiles(self, groups: Integers) -> NormalisedEmbeddings:
        """One item a group, for all its calls together."""
        weights = 1 / self.duration_term
        sums = _group_sums(self.vectors, groups, weights)
        totals, speech_s = (np.bincount(groups, weights**n).astype(float) for n in (1, 2))
        return self._pooled(sums, totals, speech_s)

    def profiles_of_others(self, groups: Integers) -> NormalisedEmbeddings:
        """For each call, the rest of its group. It means nothing for a call that is alone."""
        weights = 1 / self.duration_term
        own = weights * (np.bincount(groups)[groups] > 1)
        sums = _group_sums(self.vectors, groups, weights)[groups]
        for run in runs(len(groups), _RUN_CALLS):
            sums[run] -= self.vectors[run] * own[run, None]
        totals, speech_s = (np.bincount(groups, weights**n)[groups] - own**n for n in (1, 2))
        return self._pooled(sums, totals, speech_s)

    def log_ratios(self, others: NormalisedEmbeddings, calibration: Calibration) -> Floats:
        """(own items, others)."""
        intercepts, slopes = calibration.line(self.duration_term[:, None] + others.duration_term)
        return intercepts + slopes * (self.vectors @ others.vectors.T)

    def paired_log_ratios(self, others: NormalisedEmbeddings, calibration: Calibration) -> Floats:
        """Of each item against the one at its place among `others`."""
        intercepts, slopes = calibration.line(self.duration_term + others.duration_term)
        ratios: Floats = intercepts + slopes * np.einsum("ij,ij->i", self.vectors, others.vectors)
        return ratios

    def _pooled(self, sums: Floats, weights: Floats, speech_s: Floats) -> NormalisedEmbeddings:
        sums /= self.cohort.divisors(sums, weights)[:, None]
        duration_term = np.minimum(speech_s, NORMALISATION.max_profile_s) ** -0.5
        return NormalisedEmbeddings(sums, duration_term.astype(np.float32), self.cohort)


@dataclass(frozen=True, eq=False)
class Normaliser:
    """A collection's mean, whitening and cohort. It also takes newcomers."""

    mean: Floats
    whitening: Floats
    cohort: Cohort

    @classmethod
    def fitted(
        cls, embeddings: Sequence[Embedding], groups: Integers, sure: Integers | None = None
    ) -> Normaliser:
        """`groups` is a guess at the callers, so that one who calls often counts only once.

        `sure` is a stricter one. The directions in which its callers' calls differ are taken for
        the line's, and count less.
        """
        if len(embeddings) > _FITTED_CALLS:
            kept = _calls_of_some_callers(embeddings, groups)
            embeddings, groups = [embeddings[each] for each in kept], renumbered(groups[kept])
            sure = None if sure is None else renumbered(sure[kept])
        raw = stacked(embeddings)
        voices = _group_means(raw, groups)
        mean = voices.sum(axis=0) / (len(voices) + NORMALISATION.mean_prior_voices)
        nuisance = np.eye(len(mean)) + _scatter(
            voices - mean, len(voices), NORMALISATION.between_prior_voices
        )
        if sure is not None:
            strays = raw - _group_means(raw, sure)[sure]
            # At one length, so that a call with two people in it cannot teach that they are one.
            strays /= np.maximum(np.linalg.norm(strays, axis=1, keepdims=True), 1e-3)
            repeats = len(raw) - 1 - sure.max()
            nuisance += NORMALISATION.within_weight * _scatter(
                strays, repeats, NORMALISATION.within_prior_calls
            )
        variances, directions = np.linalg.eigh(nuisance)
        mean, whitening = mean.astype(np.float32), (directions / variances**0.5).astype(np.float32)
        # Sorted, so that the order of the input changes nothing. Before any caller is sure, the
        # pieces of one may be many enough to pass for a kind.
        order = np.argsort(voices[:, 0])[: 1 if sure is None else None]
        cohort = Cohort.fitted(_unit((voices[order] - mean) @ whitening).astype(np.float32))
        return cls(mean, whitening, cohort)

    def applied(self, embeddings: Sequence[Embedding]) -> NormalisedEmbeddings:
        _check_encoders(embeddings)
        vectors = np.empty((len(embeddings), len(self.mean)), np.float32)
        for run in runs(len(embeddings), _RUN_CALLS):
            units = _unit((stacked(embeddings[run]) - self.mean) @ self.whitening)
            vectors[run] = units / self.cohort.divisors(units, np.ones(len(units)))[:, None]
        duration_term = np.array([each.speech_s for each in embeddings]) ** -0.5
        return NormalisedEmbeddings(vectors, duration_term.astype(np.float32), self.cohort)


def _calls_of_some_callers(embeddings: Sequence[Embedding], groups: Integers) -> Integers:
    keys = np.bincount(groups, [each.vector[0] for each in embeddings]) / np.bincount(groups)
    chosen = fair_sample(keys, math.ceil(len(keys) * _FITTED_CALLS / len(embeddings)))
    return np.flatnonzero(np.isin(groups, chosen))


def _unit(vectors: Floats) -> Floats:
    units: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
    return units


def _group_sums(vectors: Floats, groups: Integers, weights: Floats) -> Floats:
    sums: Floats = csr_array((weights, (groups, np.arange(len(groups))))) @ vectors
    return sums


def _group_means(vectors: Floats, groups: Integers) -> Floats:
    return _group_sums(vectors, groups, np.ones(len(groups))) / np.bincount(groups)[:, None]


def _scatter(offsets: Floats, seen: int, prior: int) -> Floats:
    """With a mean variance that nears one as more is seen."""
    scatter = offsets.T @ offsets
    mean_variance = max(float(np.trace(scatter)) / len(scatter), 1e-6)
    return scatter / mean_variance * seen / (seen + prior)


def stacked(embeddings: Sequence[Embedding]) -> Floats:
    _check_encoders(embeddings)
    return np.array([each.vector for each in embeddings])


def _check_encoders(embeddings: Sequence[Embedding]) -> None:
    if len({each.encoder for each in embeddings}) > 1:
        raise UsageError("voiceprints made by different encoders cannot be compared")
