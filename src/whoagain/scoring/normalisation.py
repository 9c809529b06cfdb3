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
from whoagain.clustering.linkage import pooling_factors, renumbered, runs
from whoagain.errors import UsageError
from whoagain.parameters import NORMALISATION
from whoagain.records import Embedding
from whoagain.scoring.calibration import Calibration, fair_sample

_FITTED_CALLS = 20_000
_RUN_CALLS = 4096  # at a time, where a copy of all would double the memory


@dataclass(frozen=True, eq=False)
class NormalisedEmbeddings:
    """`vectors` (calls, width), and each one's seconds of speech to the power of -1/2.

    A call's vector has unit length, and a pooled one a little less. Their products count as cosines.
    """

    vectors: Floats
    duration_term: Floats

    def __getitem__(self, items: Integers) -> NormalisedEmbeddings:
        return NormalisedEmbeddings(self.vectors[items], self.duration_term[items])

    def profiles(self, groups: Integers) -> NormalisedEmbeddings:
        """One item a group, for all its calls together."""
        weights = 1 / self.duration_term
        sums = _group_sums(self.vectors, groups, weights)
        return _pooled(sums, np.bincount(groups, weights), np.bincount(groups, weights**2))

    def profiles_of_others(self, groups: Integers) -> NormalisedEmbeddings:
        """For each call, the rest of its group. It means nothing for a call that is alone."""
        weights = 1 / self.duration_term
        own = weights * (np.bincount(groups)[groups] > 1)
        sums = _group_sums(self.vectors, groups, weights)[groups]
        for run in runs(len(groups), _RUN_CALLS):
            sums[run] -= self.vectors[run] * own[run, None]
        totals, speech_s = (np.bincount(groups, weights**n)[groups] - own**n for n in (1, 2))
        return _pooled(sums, totals, speech_s)

    def log_ratios(self, others: NormalisedEmbeddings, calibration: Calibration) -> Floats:
        """(own items, others)."""
        intercepts, slopes = calibration.line(self.duration_term[:, None] + others.duration_term)
        return intercepts + slopes * (self.vectors @ others.vectors.T)

    def paired_log_ratios(self, others: NormalisedEmbeddings, calibration: Calibration) -> Floats:
        """Of each item against the one at its place among `others`."""
        intercepts, slopes = calibration.line(self.duration_term + others.duration_term)
        ratios: Floats = intercepts + slopes * np.einsum("ij,ij->i", self.vectors, others.vectors)
        return ratios


def _pooled(sums: Floats, weights: Floats, speech_s: Floats) -> NormalisedEmbeddings:
    sums /= pooling_factors(sums, weights)[:, None]
    duration_term = np.minimum(speech_s, NORMALISATION.max_profile_s) ** -0.5
    return NormalisedEmbeddings(sums, duration_term.astype(np.float32))


@dataclass(frozen=True, eq=False)
class Normaliser:
    """A collection's mean and whitening. It also takes newcomers."""

    mean: Floats
    whitening: Floats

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
        return cls(mean.astype(np.float32), (directions / np.sqrt(variances)).astype(np.float32))

    def applied(self, embeddings: Sequence[Embedding]) -> NormalisedEmbeddings:
        _check_encoders(embeddings)
        vectors = np.empty((len(embeddings), len(self.mean)), np.float32)
        for run in runs(len(embeddings), _RUN_CALLS):
            whitened = (stacked(embeddings[run]) - self.mean) @ self.whitening
            vectors[run] = whitened / np.linalg.norm(whitened, axis=1, keepdims=True)
        duration_term = np.array([each.speech_s for each in embeddings]) ** -0.5
        return NormalisedEmbeddings(vectors, duration_term.astype(np.float32))


def _calls_of_some_callers(embeddings: Sequence[Embedding], groups: Integers) -> Integers:
    keys = np.bincount(groups, [each.vector[0] for each in embeddings]) / np.bincount(groups)
    chosen = fair_sample(keys, math.ceil(len(keys) * _FITTED_CALLS / len(embeddings)))
    return np.flatnonzero(np.isin(groups, chosen))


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
