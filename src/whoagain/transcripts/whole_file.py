"""Keep speakers apart over a whole conversation, in time linear in its length.

The moves say where the speaker changes, but one wrong move swaps every later label. What repairs
that is a profile of each speaker. Profiles need labels and labels need profiles, so the two are
estimated in turn, from several first guesses.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import logit, logsumexp

from whoagain.cluster.partition import OVERRIDING_WEIGHT, UNKNOWN, Constraints
from whoagain.cluster.path import best_path
from whoagain.cluster.turns import STAY, TurnPosterior, turn_posterior
from whoagain.signals.words.vocabulary import Vocabulary
from whoagain.transcripts.decoded import Decoded, clue_table
from whoagain.transcripts.evidence import Evidence

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers

_PROFILE_WEIGHT = 0.6
_VOCABULARY_WEIGHT = 0.5
_SHARE_WEIGHT = 0.0
_TRIAL_ROUNDS = 2
_ROUNDS = 4
_SHARPNESS = 1.0
_NEARBY_UTTERANCES = 61
_NEARBY_SHARE = 0.5
_CHANGE_WEIGHT = 2.0
_CHANGE_THRESHOLD = 0.45
_MARK_RATIO = 1e6
_MAX_LOG_RATIO = 20.0


def decode_whole_file(evidence: Evidence, constraints: Constraints) -> Decoded:
    """`constraints` must give an exact count of two or more."""
    search = _Search(evidence, constraints)
    trials = (search.refined(shares, _TRIAL_ROUNDS) for shares in search.first_guesses())
    best = max(trials, key=lambda posterior: posterior.log_likelihood)
    posterior = search.refined(best.speakers, _ROUNDS)
    labels = _labels(posterior, constraints)
    return Decoded("whole_file", labels, posterior.changes, search.clues(posterior, labels))


class _Search:
    """`shares` is always (utterances, speakers): how much of each utterance a speaker is given."""

    def __init__(self, evidence: Evidence, constraints: Constraints) -> None:
        self.count = constraints.most
        self.profiles = evidence.scores.profiles()
        self.vocabulary = Vocabulary(evidence.texts)
        self.moves = evidence.moves() + 1 / _MARK_RATIO
        self.moves[:, :, STAY] *= _MARK_RATIO ** -constraints.changes[:, None]
        self.known = constraints.known
        self.allowed = _allowed(constraints)

    def first_guesses(self) -> Iterator[Floats]:
        even = self.allowed / self.allowed.sum(axis=1, keepdims=True)
        if (self.known != UNKNOWN).any():
            yield turn_posterior(self.moves, even, np.ones(even.shape)).speakers
        random = np.random.default_rng(0)
        for _ in range(3):
            yield np.eye(self.count)[self.profiles.clusters(self.count, random)]

    def refined(self, shares: Floats, rounds: int) -> TurnPosterior:
        for _ in range(rounds):
            shares = shares**_SHARPNESS
            shares = shares / shares.sum(axis=1, keepdims=True)
            fits = np.exp(self.log_ratios(shares)) * self.allowed
            nearby = uniform_filter1d(shares, _NEARBY_UTTERANCES, axis=0).clip(0)
            presence = _NEARBY_SHARE * nearby + (1 - _NEARBY_SHARE) * shares.mean(axis=0) + 0.01
            posterior = turn_posterior(self.moves, fits, presence)
            shares = posterior.speakers
        return posterior

    def log_ratios(self, shares: Floats) -> Floats:
        ratios = (
            _PROFILE_WEIGHT * self.profiles.log_ratios(shares)
            + _VOCABULARY_WEIGHT * self.vocabulary.log_ratios(shares)
            + _SHARE_WEIGHT * np.log(self.count * shares.mean(axis=0) + 0.01)
        )
        return ratios.clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)

    def clues(self, posterior: TurnPosterior, labels: Integers) -> Floats:
        rows = np.arange(len(labels))
        shares = posterior.speakers.mean(axis=0) + 1e-6
        own = logit(posterior.speakers[rows, labels].clip(0.02, 0.999))
        ratios = self.log_ratios(posterior.speakers)
        ratios -= logsumexp(ratios, axis=1, b=shares, keepdims=True)
        # How far the profiles tell these speakers apart: well for roles, hardly for peers.
        distinct = float(np.tanh(max((ratios * posterior.speakers).sum(axis=1).mean(), 0) * 2))
        wrong_turns = np.minimum(posterior.changes, 1 - posterior.changes).clip(0)
        known = np.sqrt(np.mean(self.known != UNKNOWN))
        return clue_table(
            own,
            own * distinct,
            own * known,
            distinct,
            np.tanh(ratios[rows, labels]),
            wrong_turns.mean(),
            1 / (1 + wrong_turns.sum() / 4),
            np.log(shares[labels]),
            np.log(self.count),
        )


def _allowed(constraints: Constraints) -> Floats:
    known = constraints.known[:, None]
    allowed: Floats = ((known == UNKNOWN) | (known == np.arange(constraints.most))).astype(float)
    return allowed


def _labels(posterior: TurnPosterior, constraints: Constraints) -> Integers:
    """The labels with the most right speakers and right changes to be expected.

    The likeliest speaker of each utterance alone would, where speakers are hard to tell apart,
    give everything to one of them and lose changes that are plain to see.
    """
    gains = posterior.speakers - 10 * OVERRIDING_WEIGHT * (1 - _allowed(constraints))
    changes = _CHANGE_WEIGHT * (posterior.changes - _CHANGE_THRESHOLD)
    changes = changes + OVERRIDING_WEIGHT * constraints.changes
    labels = best_path(gains, changes)
    tied = (constraints.changes < 0) | (np.roll(constraints.changes, -1) < 0)
    for unused in np.setdiff1d(np.arange(constraints.most), labels):
        spare = np.flatnonzero((np.bincount(labels)[labels] > 1) & (constraints.known == UNKNOWN))
        labels[spare[(gains[spare, unused] - tied[spare]).argmax()]] = unused
    return labels
