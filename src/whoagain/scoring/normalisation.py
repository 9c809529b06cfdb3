"""Score normalisation: centre, whiten and scale embeddings on the collection that they come from.

No fixed cosine works, because the calls of a collection share a line, a language and a kind of
caller. After normalisation the product of two strangers is about 0 ± 1 in any collection, and
`Calibration` turns a product into a log likelihood ratio.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from whoagain.arrays import Floats, Integers
from whoagain.clustering.linkage import runs
from whoagain.errors import UsageError
from whoagain.parameters import NORMALISATION
from whoagain.records import Embedding
from whoagain.scoring.calibration import Calibration

_SPREAD_SAMPLE_CALLS = 1000
_FITTED_CALLS = 20_000
_RUN_CALLS = 4096  # at a time, where a copy of all would double the memory
_MEDIAN_DEVIATION_TO_STANDARD = 1.4826


@dataclass(frozen=True, eq=False)
class NormalisedEmbeddings:
    """`vectors` is (calls, width). The other two are the calibration's side information.

    `duration_term` is each call's seconds of speech, and `size_term` the collection's number of
    voices, both to the power of -1/2.
    """

    vectors: Floats
    duration_term: Floats
    size_term: float

    def __getitem__(self, items: Integers) -> NormalisedEmbeddings:
        return replace(self, vectors=self.vectors[items], duration_term=self.duration_term[items])

    def profiles(self, groups: Integers) -> NormalisedEmbeddings:
        """One item a group, for all its calls together."""
        speech_s = np.bincount(groups, self.duration_term**-2).astype(float)
        return self._pooled(_group_sums(self.vectors, groups, 1 / self.duration_term), speech_s)

    def profiles_of_others(self, groups: Integers) -> NormalisedEmbeddings:
        """For each call, the rest of its group. It means nothing for a call that is alone."""
        own = np.bincount(groups)[groups] > 1
        sums = _group_sums(self.vectors, groups, 1 / self.duration_term)[groups]
        for run in runs(len(groups), _RUN_CALLS):
            sums[run] -= self.vectors[run] * (own[run] / self.duration_term[run])[:, None]
        speech_s = (
            np.bincount(groups, self.duration_term**-2)[groups] - own * self.duration_term**-2
        )
        return self._pooled(sums, speech_s)

    def log_ratios(self, others: NormalisedEmbeddings, calibration: Calibration) -> Floats:
        """(own items, others)."""
        duration_term = self.duration_term[:, None] + others.duration_term
        return self._calibrated(self.vectors @ others.vectors.T, duration_term, calibration)

    def paired_log_ratios(self, others: NormalisedEmbeddings, calibration: Calibration) -> Floats:
        """Of each item against the one at its place among `others`."""
        scores = np.einsum("ij,ij->i", self.vectors, others.vectors)
        return self._calibrated(scores, self.duration_term + others.duration_term, calibration)

    def lines(self, others_duration_term: float, calibration: Calibration) -> tuple[Floats, Floats]:
        """For each item, the intercept and the slope that turn its scores into log ratios."""
        return self._line(self.duration_term + others_duration_term, calibration)

    def _line(self, duration_term: Floats, calibration: Calibration) -> tuple[Floats, Floats]:
        intercept, slope = (
            constant + by_size * self.size_term + by_duration * duration_term
            for constant, by_duration, by_size in (calibration.intercept, calibration.slope)
        )
        return intercept, slope

    def _calibrated(
        self, scores: Floats, duration_term: Floats, calibration: Calibration
    ) -> Floats:
        intercept, slope = self._line(duration_term, calibration)
        return intercept + slope * scores

    def _pooled(self, sums: Floats, speech_s: Floats) -> NormalisedEmbeddings:
        """At the length of a single call's vector, so that strangers score as widely."""
        sums *= np.linalg.norm(self.vectors[0]) / np.einsum("ij,ij->i", sums, sums)[:, None] ** 0.5
        duration_term = np.minimum(speech_s, NORMALISATION.max_profile_s) ** -0.5
        return NormalisedEmbeddings(sums, duration_term.astype(np.float32), self.size_term)


@dataclass(frozen=True, eq=False)
class Normaliser:
    """A collection's mean, whitening and spread of impostor scores. It also takes newcomers."""

    mean: Floats
    whitening: Floats
    spread: float
    size_term: float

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
            embeddings, groups = [embeddings[each] for each in kept], _renumbered(groups[kept])
            sure = None if sure is None else _renumbered(sure[kept])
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
        unscaled = cls(mean, directions / np.sqrt(variances), 1.0, len(voices) ** -0.5)
        sample = fair_sample(raw[:, 0], _SPREAD_SAMPLE_CALLS)
        spread = _stranger_spread(unscaled._directions(raw[sample]), groups[sample])
        return replace(unscaled, spread=spread)

    def applied(self, embeddings: Sequence[Embedding]) -> NormalisedEmbeddings:
        _check_encoders(embeddings)
        vectors = np.empty((len(embeddings), len(self.mean)), np.float32)
        for run in runs(len(embeddings), _RUN_CALLS):
            vectors[run] = self._directions(stacked(embeddings[run])) / np.sqrt(self.spread)
        duration_term = np.array([each.speech_s for each in embeddings]) ** -0.5
        return NormalisedEmbeddings(vectors, duration_term.astype(np.float32), self.size_term)

    def _directions(self, raw: Floats) -> Floats:
        vectors: Floats = (raw - self.mean) @ self.whitening
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors


def _calls_of_some_callers(embeddings: Sequence[Embedding], groups: Integers) -> Integers:
    keys = np.bincount(groups, [each.vector[0] for each in embeddings]) / np.bincount(groups)
    chosen = fair_sample(keys, math.ceil(len(keys) * _FITTED_CALLS / len(embeddings)))
    return np.flatnonzero(np.isin(groups, chosen))


def _renumbered(groups: Integers) -> Integers:
    return np.unique(groups, return_inverse=True)[1]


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


def _stranger_spread(vectors: Floats, groups: Integers) -> float:
    usual = NORMALISATION.usual_spread / float(np.sqrt(vectors.shape[1]))
    cosines = (vectors @ vectors.T)[groups[:, None] < groups]
    if not len(cosines):
        return float(usual)
    # The median ignores the few pairs that are one voice in two groups.
    seen = _MEDIAN_DEVIATION_TO_STANDARD * float(np.median(np.abs(cosines - np.median(cosines))))
    voices = len(np.unique(groups))
    trust = voices**2 / (voices**2 + NORMALISATION.spread_prior_voices**2)
    return float(trust * seen + (1 - trust) * usual)


def fair_sample(keys: Floats, most: int) -> Integers:
    """Items spread evenly over the order of `keys`, and so not tied to the order of the input."""
    return np.argsort(keys, kind="stable")[:: math.ceil(len(keys) / most)]


def stacked(embeddings: Sequence[Embedding]) -> Floats:
    _check_encoders(embeddings)
    return np.array([each.vector for each in embeddings])


def _check_encoders(embeddings: Sequence[Embedding]) -> None:
    if len({each.encoder for each in embeddings}) > 1:
        raise UsageError("voiceprints made by different encoders cannot be compared")
