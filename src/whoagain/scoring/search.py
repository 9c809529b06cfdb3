"""Which of the known callers one voice belongs to, if any."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whoagain.arrays import Floats, Integers
from whoagain.clustering.neighbours import NeighbourIndex
from whoagain.parameters import DECISION
from whoagain.records import Embedding
from whoagain.scoring.calibration import Calibration
from whoagain.scoring.decision import NEW, Answer, decide
from whoagain.scoring.normalisation import NormalisedEmbeddings, Normaliser

CANDIDATES = 4
EXACT_CALLERS = 20_000  # among more, a voice is compared only with a shortlist

_REFITTED_CALLS = 300  # among more, a fit for each voice costs more, and changes less
_SHORTLIST_CALLERS = 400
_SAMPLED_CALLERS = 1000


@dataclass(frozen=True)
class Match:
    group: int
    probability: float
    log_prior: float
    log_ratio: float


@dataclass(frozen=True)
class Finding:
    """`matches` are the likeliest callers, best first."""

    answer: Answer
    new_probability: float
    matches: tuple[Match, ...]


class CallerSearch:
    """`groups` has the caller of each embedding. Nothing changes it once it is built."""

    def __init__(
        self,
        embeddings: Sequence[Embedding],
        groups: Integers,
        normaliser: Normaliser,
        calibration: Calibration,
    ) -> None:
        self.normaliser, self._shipped = normaliser, calibration
        self.profiles, self.calibration = _adapted(embeddings, groups, normaliser, calibration)
        calls = np.bincount(groups)
        repeats = float(
            np.clip(1 - (len(calls) + 1) / (len(embeddings) + 2), *DECISION.repeat_share)
        )
        self.log_priors: Floats = np.log(repeats / (1 - repeats) * calls / len(embeddings))
        self._few = (embeddings, groups) if len(embeddings) <= _REFITTED_CALLS else None
        self._shortlist = None
        if len(calls) > EXACT_CALLERS:
            self._shortlist = _Shortlist(self.profiles, self.log_priors, self.calibration)

    def find(self, embedding: Embedding, false_link_rate: float) -> Finding:
        voice, profiles, calibration = self._prepared(embedding)
        if self._shortlist:
            groups, unlisted = self._shortlist.of(voice)
            profiles = profiles[groups]
        else:
            groups, unlisted = np.arange(len(self.log_priors)), -np.inf
        ratios = voice.log_ratios(profiles, calibration)[0]
        log_odds = self.log_priors[groups] + ratios
        order = np.argsort(-log_odds, kind="stable")[:CANDIDATES]
        passes = voice.vectors[0] @ profiles.vectors[order[0]] >= calibration.threshold(
            false_link_rate
        )
        proposed = np.array([order[0] if passes else NEW])
        found = decide(log_odds[None], np.array([unlisted]), proposed, embedding.speech_s)
        posteriors, log_priors = found.posteriors[0].tolist(), self.log_priors[groups]
        matches = tuple(
            Match(int(groups[n]), posteriors[n], float(log_priors[n]), float(ratios[n]))
            for n in order
        )
        return Finding(found.answer(0), posteriors[NEW], matches)

    def _prepared(
        self, embedding: Embedding
    ) -> tuple[NormalisedEmbeddings, NormalisedEmbeddings, Calibration]:
        """The voice, the profiles to compare it with, and how.

        The calibration is for voices that took part in the adaptation. One that did not seems
        near to all of a few callers, since what it shares with them is not fully taken out.
        """
        if self._few is None:
            return self.normaliser.applied([embedding]), self.profiles, self.calibration
        embeddings, groups = self._few
        with_own = np.append(groups, groups.max() + 1)
        normaliser = Normaliser.fitted([*embeddings, embedding], with_own, with_own)
        profiles, calibration = _adapted(embeddings, groups, normaliser, self._shipped)
        return normaliser.applied([embedding]), profiles, calibration


def _adapted(
    embeddings: Sequence[Embedding], groups: Integers, normaliser: Normaliser, shipped: Calibration
) -> tuple[NormalisedEmbeddings, Calibration]:
    voices = normaliser.applied(embeddings)
    profiles = voices.profiles(groups)
    return profiles, shipped.adapted(voices.vectors, groups, profiles.vectors)


class _Shortlist:
    """The callers with about the highest odds, from a scan of all their compressed profiles.

    Cells would be quicker still, but they miss the best caller of a voice that is near nobody.
    """

    def __init__(
        self, profiles: NormalisedEmbeddings, log_priors: Floats, calibration: Calibration
    ) -> None:
        intercepts, slopes = calibration.line(
            profiles.duration_term + profiles.duration_term.mean()
        )
        offsets = intercepts + log_priors
        # With a further column, the product is the log odds, so frequent callers are not missed.
        vectors = np.empty((len(offsets), profiles.vectors.shape[1] + 1), np.float32)
        np.multiply(profiles.vectors, slopes[:, None], out=vectors[:, :-1])
        vectors[:, -1] = offsets
        self._step = -(-len(offsets) // _SAMPLED_CALLERS)
        self._sample = np.argsort(offsets, kind="stable")[self._step // 2 :: self._step]
        # Frequent callers are too rare to get a code of their own from a fair sample.
        training = vectors[self._sample]
        training[:, -1] = np.linspace(offsets.min(), offsets.max(), len(training))
        self._index = NeighbourIndex(vectors, cells=False, training=training)
        self._others, self._log_priors = profiles[self._sample], log_priors[self._sample]
        self._calibration = calibration

    def of(self, voice: NormalisedEmbeddings) -> tuple[Integers, float]:
        """Also the log odds that it is any of the other callers, estimated from a sample."""
        query = np.append(voice.vectors, np.float32(1))[None]
        groups = np.unique(self._index.nearest(query, _SHORTLIST_CALLERS))
        log_odds = self._log_priors + voice.log_ratios(self._others, self._calibration)[0]
        others = log_odds[~np.isin(self._sample, groups)]
        return groups, float(np.logaddexp.reduce(others) + np.log(self._step))
