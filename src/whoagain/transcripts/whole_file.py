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
from scipy.special import logit, logsumexp, softmax

from whoagain.cluster.band import sums_by_share
from whoagain.cluster.partition import OVERRIDING_WEIGHT, UNKNOWN, Constraints
from whoagain.cluster.path import best_path
from whoagain.cluster.turns import STAY, TurnPosterior, turn_posterior
from whoagain.signals.words.vocabulary import Vocabulary
from whoagain.transcripts.decoded import Decoded, clue_table, steadiness
from whoagain.transcripts.evidence import Evidence

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers

_PROFILE_WEIGHT = 0.7
_VOCABULARY_WEIGHT = 0.45
_PAIR_WEIGHT = 0.4
_SHARE_WEIGHT = 0.15
_GUESSES = 3
_TRIAL_ROUNDS = 2
_ROUNDS = 5
_NEARBY_UTTERANCES = 61
_NEARBY_SHARE = 0.5
_CHANGE_WEIGHT = 3.0
_CHANGE_THRESHOLD = 0.45
_MARK_RATIO = 1e6
_MAX_LOG_RATIO = 20.0


def decode_whole_file(evidence: Evidence, constraints: Constraints) -> Decoded:
    """`constraints` must give an exact count of two or more."""
    search = Search(evidence, constraints)
    trials = (search.refined(shares, _TRIAL_ROUNDS) for shares in search.first_guesses())
    best = max(trials, key=lambda posterior: posterior.log_likelihood)
    speakers = search.refined(best.speakers, _ROUNDS).speakers
    # Profiles also sort utterances by their kind, which would show changes where there are none.
    changes = search.by_moves.changes
    labels = best_labels(speakers, changes, constraints)
    return Decoded("whole_file", labels, changes, search.clues(speakers, labels))


class Search:
    """`shares` is always (utterances, speakers): how much of each utterance a speaker is given."""

    def __init__(self, evidence: Evidence, constraints: Constraints) -> None:
        self.count = constraints.most
        self.sound = evidence.sound
        self.profiles = evidence.scores.profiles()
        self.vocabulary = Vocabulary(evidence.texts)
        self.moves = evidence.moves() + 1 / _MARK_RATIO
        self.moves[:, :, STAY] *= _MARK_RATIO ** -constraints.changes[:, None]
        self.known = constraints.known
        self.pairs = evidence.pair_weights()
        self.pairs[:, 0] = 0  # the moves already say this of neighbours
        self.allowed = _allowed(constraints)
        self.by_moves = turn_posterior(self.moves, self.allowed, np.ones(self.allowed.shape))

    def first_guesses(self) -> Iterator[Floats]:
        if (self.known != UNKNOWN).any():
            yield self.by_moves.speakers
        random = np.random.default_rng(0)
        for _ in range(_GUESSES):
            yield np.eye(self.count)[self.profiles.clusters(self.count, random)]

    def refined(self, shares: Floats, rounds: int, word_weight: float = 1.0) -> TurnPosterior:
        taught = shares
        for _ in range(rounds):
            ratios, overall = word_weight * self.log_ratios(taught), shares.mean(axis=0) + 0.01
            others = word_weight * _PAIR_WEIGHT * sums_by_share(self.pairs, shares)
            if self.sound:
                others += self.sound.log_ratios(shares)
            fits = softmax(ratios + others + _SHARE_WEIGHT * np.log(overall), axis=1) + 1e-12
            nearby = uniform_filter1d(shares, _NEARBY_UTTERANCES, axis=0).clip(0)
            presence = _NEARBY_SHARE * nearby + (1 - _NEARBY_SHARE) * overall
            posterior = turn_posterior(self.moves, fits * self.allowed, presence)
            shares = posterior.speakers
            # An utterance teaches the profiles only what its neighbours say of it. Otherwise a
            # profile confirms itself, until one speaker has every "yeah".
            taught = softmax(np.log(shares + 1e-30) - ratios, axis=1)
        return posterior

    def log_ratios(self, shares: Floats) -> Floats:
        by_profile, by_words = self.profiles.log_ratios(shares), self.vocabulary.log_ratios(shares)
        ratios = _PROFILE_WEIGHT * by_profile + _VOCABULARY_WEIGHT * by_words
        return ratios.clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)

    def clues(self, shares: Floats, labels: Integers) -> Floats:
        own = logit(shares[np.arange(len(labels)), labels].clip(0.02, 0.999))
        ratios = self.log_ratios(shares)
        ratios -= logsumexp(ratios, axis=1, b=shares.mean(axis=0) + 1e-6, keepdims=True)
        # The decoder can be trusted when turns are clear, when the profiles tell the speakers
        # apart (well for roles, hardly for peers), or when rows have names.
        wrong_turns = np.minimum(self.by_moves.changes, 1 - self.by_moves.changes).clip(0).sum()
        steady = steadiness(wrong_turns)
        distinct = np.tanh(max((ratios * shares).sum(axis=1).mean(), 0) * 2)
        named = np.sqrt(np.mean(self.known != UNKNOWN))
        return clue_table(
            own * steady, own * distinct, own * named, 1 / self.count, named, np.log(len(labels))
        )


def _allowed(constraints: Constraints) -> Floats:
    known = constraints.known[:, None]
    allowed: Floats = ((known == UNKNOWN) | (known == np.arange(constraints.most))).astype(float)
    return allowed


def best_labels(shares: Floats, changes: Floats, constraints: Constraints) -> Integers:
    """The labels with the most right speakers and right changes to be expected.

    The likeliest speaker of each utterance alone would, where speakers are hard to tell apart,
    give everything to one of them and lose changes that are plain to see.
    """
    gains = shares - 10 * OVERRIDING_WEIGHT * (1 - _allowed(constraints))
    change_gains = _CHANGE_WEIGHT * (changes - _CHANGE_THRESHOLD)
    labels = best_path(gains, change_gains + OVERRIDING_WEIGHT * constraints.changes)
    tied = (constraints.changes < 0) | (np.roll(constraints.changes, -1) < 0)
    for unused in np.setdiff1d(np.arange(constraints.most), labels):
        spare = np.flatnonzero((np.bincount(labels)[labels] > 1) & (constraints.known == UNKNOWN))
        labels[spare[(gains[spare, unused] - tied[spare]).argmax()]] = unused
    return labels
