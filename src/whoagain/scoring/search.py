"""Which of the known callers one voice belongs to, if any."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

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
_SHORTLIST_A_NEIGHBOUR = 8
_SAMPLED_CALLERS = 1000
_SPARE_PART = 8  # of the profiles, left blank for new callers so that few of them cost a copy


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
    """`groups` has the caller of each embedding, numbered from 0.

    Profiles can be changed in place. The adaptation stays that of the first embeddings.
    """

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
        self._odds_a_call = repeats / (1 - repeats) / len(embeddings)
        self.log_priors: Floats = np.log(self._odds_a_call * calls)
        self._few = (embeddings, groups) if len(embeddings) <= _REFITTED_CALLS else None
        share = 0 if self._few else min(1, DECISION.newcomer_calls / len(embeddings))
        margin = DECISION.newcomer_margin * share * self.calibration.scale
        self._for_newcomers = replace(self.calibration, location=self.calibration.location - margin)
        self._shortlist = None
        if len(calls) > EXACT_CALLERS:
            self._shortlist = _Shortlist(self.profiles, self.log_priors, self.calibration)

    def put(self, embeddings: Sequence[Embedding], groups: Integers, are_candidates: bool) -> None:
        """These are now all the calls of their callers. Only `nearest` finds a non-candidate."""
        own, places, calls = np.unique(groups, return_inverse=True, return_counts=True)
        profiles = self.normaliser.applied(embeddings).profiles(places)
        log_priors = np.where(are_candidates, np.log(self._odds_a_call * calls), -np.inf)
        self._overwrite(own, profiles, log_priors)

    def erase(self, groups: Integers) -> None:
        blank = self.profiles[groups]
        blank.vectors[:], blank.duration_term[:] = 0, 1
        self._overwrite(groups, blank, np.full(len(groups), -np.inf))

    def nearest(self, voices: NormalisedEmbeddings, count: int) -> Integers:
        """The callers that are among the `count` nearest to any of the voices."""
        vectors = self.profiles.vectors
        if self._shortlist:
            listed = self._shortlist.of(voices.vectors, _SHORTLIST_A_NEIGHBOUR * count)
            cosines = np.einsum("ij,ikj->ik", voices.vectors, vectors[listed])
        else:
            listed, cosines = np.arange(len(vectors))[None], voices.vectors @ vectors.T
        places = np.argpartition(-cosines, min(count, cosines.shape[1]) - 1)[:, :count]
        return np.unique(np.take_along_axis(listed, places, axis=1))

    def find(self, embedding: Embedding, false_link_rate: float) -> Finding:
        voice, profiles, calibration = self._prepared(embedding)
        if self._shortlist:
            groups = np.unique(self._shortlist.of(voice.vectors, _SHORTLIST_CALLERS))
            others, log_count = self._shortlist.others(groups)
            each = self.log_priors[others] + voice.log_ratios(profiles[others], calibration)[0]
            profiles, unlisted = profiles[groups], np.logaddexp.reduce(each) + log_count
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
            for n in order[np.isfinite(log_odds[order])]
        )
        return Finding(found.answer(0), posteriors[NEW], matches)

    def _overwrite(
        self, groups: Integers, profiles: NormalisedEmbeddings, log_priors: Floats
    ) -> None:
        if (lacking := groups.max() + 1 - len(self.log_priors)) > 0:
            room = (0, lacking + len(self.log_priors) // _SPARE_PART)
            self.log_priors = np.pad(self.log_priors, room, constant_values=-np.inf)
            self.profiles = replace(
                self.profiles,
                vectors=np.pad(self.profiles.vectors, (room, (0, 0))),
                duration_term=np.pad(self.profiles.duration_term, room, constant_values=1),
            )
        self.profiles.vectors[groups] = profiles.vectors
        self.profiles.duration_term[groups] = profiles.duration_term
        self.log_priors[groups], self._few = log_priors, None
        if self._shortlist:
            self._shortlist.put(groups, profiles, log_priors)

    def _prepared(
        self, embedding: Embedding
    ) -> tuple[NormalisedEmbeddings, NormalisedEmbeddings, Calibration]:
        """The voice, the profiles to compare it with, and how.

        The calibration is for voices that took part in the adaptation. One that did not seems
        near to all of a few callers, since what it shares with them is not fully taken out.
        Among more callers it scores lower than those that the whitening was fitted to.
        """
        if self._few is None:
            return self.normaliser.applied([embedding]), self.profiles, self._for_newcomers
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
        self._calibration, self._least_log_prior = calibration, log_priors.min()
        self._duration_term = profiles.duration_term.mean()
        vectors = self._scaled(profiles, log_priors)
        offsets = vectors[:, -1]
        self._step = -(-len(offsets) // _SAMPLED_CALLERS)
        self._sample = np.argsort(offsets, kind="stable")[self._step // 2 :: self._step]
        # Frequent callers are too rare to get a code of their own from a fair sample.
        training = vectors[self._sample]
        training[:, -1] = np.linspace(offsets.min(), offsets.max(), len(training))
        self._index = NeighbourIndex(vectors, cells=False, training=training)

    def put(self, groups: Integers, profiles: NormalisedEmbeddings, log_priors: Floats) -> None:
        self._index.put(groups, self._scaled(profiles, log_priors))

    def of(self, vectors: Floats, count: int) -> Integers:
        """(voices, count)."""
        return self._index.nearest(np.pad(vectors, ((0, 0), (0, 1)), constant_values=1), count)

    def others(self, listed: Integers) -> tuple[Integers, float]:
        """A sample of the other callers, and the log of how many each stands for."""
        return self._sample[~np.isin(self._sample, listed)], float(np.log(self._step))

    def _scaled(self, profiles: NormalisedEmbeddings, log_priors: Floats) -> Floats:
        """With a further column, the product is the log odds: frequent callers are not missed."""
        intercepts, slopes = self._calibration.line(profiles.duration_term + self._duration_term)
        vectors = np.empty((len(slopes), profiles.vectors.shape[1] + 1), np.float32)
        np.multiply(profiles.vectors, slopes[:, None], out=vectors[:, :-1])
        vectors[:, -1] = intercepts + np.maximum(log_priors, self._least_log_prior)
        return vectors
