"""From evidence to speakers: settle their number, then decode.

A short conversation is partitioned by its pair scores. A long one is decoded by an HMM over turns.
There one wrong transition swaps every later label, and speaker profiles repair that. Profiles need
labels and labels need profiles, so the two are estimated in turn, from several first guesses.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import expit, logit, logsumexp, softmax

from whoagain.arrays import Floats, Integers
from whoagain.clustering.hmm import STAY, TurnPosterior, forward_backward, viterbi
from whoagain.clustering.partition import (
    OVERRIDING_WEIGHT,
    Constraints,
    best_expected_ari,
    earlier_items,
    partition,
    sums_by_label,
    sums_by_share,
)
from whoagain.diarization.confidence import FITTED_UTTERANCES, Decoded, feature_table, steadiness
from whoagain.diarization.evidence import (
    Evidence,
    estimate_count,
    one_voice_probability,
    sounds_like_dialogue,
)
from whoagain.parameters import DECODER, FUSION
from whoagain.records import UNKNOWN
from whoagain.text.profiles import Vocabulary

if TYPE_CHECKING:
    from whoagain.diarization.acoustic_evidence import AcousticEvidence


# The whole-file decoder holds every pair of speakers for every utterance.
_MAX_PROFILES = 32
_MAX_STATES = 10_000_000


_STATED_RATIO = 1e6


def decode(evidence: Evidence, constraints: Constraints) -> Decoded:
    length = evidence.scores.length
    if constraints.most == 1:
        return Decoded.certain(np.zeros(length, int))
    if evidence.acoustic:
        is_monologue = evidence.acoustic.may_be_one and not sounds_like_dialogue(evidence)
        voices = 1 if is_monologue else evidence.acoustic.count
        count = min(max(voices, _fewest(constraints)), constraints.most)
        if count == 1:
            return Decoded.one_speaker(length, one_voice_probability(evidence))
        settled = replace(constraints, fewest=count, most=count)
        return decode_with_audio(
            evidence, evidence.acoustic, settled, _has_few_states(length, count)
        )
    if not evidence.scores.reaches_far:
        return decode_pairs(evidence, constraints)
    count = constraints.fewest
    if count < constraints.most:
        count = min(max(estimate_count(evidence), _fewest(constraints)), constraints.most)
    settled = replace(constraints, fewest=count, most=count)
    is_long = len(evidence.scores.windows) > 1 or (count == 2 and length > DECODER.short_utterances)
    if is_long and count > 1 and _has_few_states(length, count):
        return decode_hmm(evidence, settled)
    return decode_pairs(evidence, settled)


def _fewest(constraints: Constraints) -> int:
    return max(constraints.fewest, 1 + int((constraints.changes > 0).any()))


def _has_few_states(length: int, count: int) -> bool:
    return count <= _MAX_PROFILES and length * count**2 <= _MAX_STATES


def decode_pairs(evidence: Evidence, constraints: Constraints) -> Decoded:
    log_odds = evidence.log_odds
    if len(evidence.scores.windows) == 1:
        same = expit(log_odds) * (earlier_items(*log_odds.shape) >= 0)
        labels = best_expected_ari(same, constraints)
    else:
        labels = partition(evidence.pair_weights(), constraints)
    return judged_by_pairs(labels, evidence, constraints)


def judged_by_pairs(labels: Integers, evidence: Evidence, constraints: Constraints) -> Decoded:
    """A label can fit its neighbours and still be wrong: one wrong turn swaps all that follow.

    So the doubt of the whole conversation is among the features.
    """
    log_odds = evidence.log_odds
    # The extra column is a speaker who is nowhere near.
    support = np.pad(sums_by_label(evidence.pair_weights(), labels), ((0, 0), (0, 1)))
    fit = softmax(support, axis=1)[np.arange(len(labels)), labels]
    wrong_turns = expit(-np.abs(log_odds[1:, 0])).sum()
    steady = steadiness(wrong_turns)
    sizes = np.bincount(labels)
    features = feature_table(
        logit(fit.clip(0.02, 0.999)),
        fit * steady,
        fit.mean(),
        np.log1p(min(wrong_turns, 50)),
        steady,
        np.log(sizes[labels] / len(labels)),
        np.log(np.count_nonzero(sizes)),
    )
    changes = np.where(constraints.changes, constraints.changes > 0, expit(-log_odds[:, 0]))
    return Decoded("pairs", labels, changes, features)


def decode_with_audio(
    evidence: Evidence, acoustic: AcousticEvidence, constraints: Constraints, follow_moves: bool
) -> Decoded:
    """`constraints` give an exact count. Too large a cast cannot `follow_moves`."""
    shares = acoustic.first_shares(constraints)
    if follow_moves:
        posterior = HmmSearch(evidence, constraints).refined(
            shares, FUSION.rounds, FUSION.word_weight
        )
        shares, changes = posterior.speakers, posterior.changes
    else:
        by_pairs = sums_by_share(evidence.pair_weights(), shares)
        shares = softmax(acoustic.log_ratios(shares) + FUSION.word_weight * by_pairs, axis=1)
        changes = 1 - (shares * np.roll(shares, 1, axis=0)).sum(axis=1)
    labels = best_labels(shares, changes, constraints)
    own = shares[np.arange(len(labels)), labels]
    return Decoded.with_audio(labels, changes, own, constraints.most, acoustic)


def decode_hmm(evidence: Evidence, constraints: Constraints) -> Decoded:
    """`constraints` must give an exact count of two or more."""
    search = HmmSearch(evidence, constraints)
    trials = (search.refined(shares, DECODER.trial_rounds) for shares in search.first_guesses())
    best = max(trials, key=lambda posterior: posterior.log_likelihood)
    speakers = search.refined(best.speakers, DECODER.rounds).speakers
    # Profiles also sort utterances by their kind, which would show changes where there are none.
    changes = search.by_moves.changes
    labels = best_labels(speakers, changes, constraints)
    least = DECODER.chance_factor / constraints.most
    return Decoded("whole_file", labels, changes, search.features(speakers, labels), least)


class HmmSearch:
    """`shares` is always (utterances, speakers): how much of each utterance a speaker is given."""

    def __init__(self, evidence: Evidence, constraints: Constraints) -> None:
        self.count = constraints.most
        self.acoustic = evidence.acoustic
        self.profiles = evidence.scores.profiles()
        self.vocabulary = Vocabulary(evidence.texts)
        self.moves = evidence.moves() + 1 / _STATED_RATIO
        self.moves[:, :, STAY] *= _STATED_RATIO ** -constraints.changes[:, None]
        self.known = constraints.known
        self.pairs = evidence.pair_weights()
        self.pairs[:, 0] = 0  # the moves already say this of neighbours
        self.allowed = _allowed(constraints)
        self.by_moves = forward_backward(self.moves, self.allowed, np.ones(self.allowed.shape))

    def first_guesses(self) -> Iterator[Floats]:
        if (self.known != UNKNOWN).any():
            yield self.by_moves.speakers
        random = np.random.default_rng(0)
        for _ in range(DECODER.guesses):
            yield np.eye(self.count)[self.profiles.clusters(self.count, random)]

    def refined(self, shares: Floats, rounds: int, word_weight: float = 1.0) -> TurnPosterior:
        taught = shares
        for _ in range(rounds):
            ratios, overall = word_weight * self.log_ratios(taught), shares.mean(axis=0) + 0.01
            others = word_weight * DECODER.pair_weight * sums_by_share(self.pairs, shares)
            if self.acoustic:
                others += self.acoustic.log_ratios(shares)
            fits = softmax(ratios + others + DECODER.share_weight * np.log(overall), axis=1) + 1e-12
            nearby = uniform_filter1d(shares, DECODER.nearby_utterances, axis=0).clip(0)
            presence = DECODER.nearby_share * nearby + (1 - DECODER.nearby_share) * overall
            posterior = forward_backward(self.moves, fits * self.allowed, presence)
            shares = posterior.speakers
            # An utterance teaches the profiles only what its neighbours say of it. Otherwise a
            # profile confirms itself, until one speaker has every "yeah".
            taught = softmax(np.log(shares + 1e-30) - ratios, axis=1)
        return posterior

    def log_ratios(self, shares: Floats) -> Floats:
        by_profile, by_words = self.profiles.log_ratios(shares), self.vocabulary.log_ratios(shares)
        ratios = DECODER.profile_weight * by_profile + DECODER.vocabulary_weight * by_words
        values: Floats = ratios.clip(-DECODER.max_log_ratio, DECODER.max_log_ratio)
        return values

    def features(self, shares: Floats, labels: Integers) -> Floats:
        own = logit(shares[np.arange(len(labels)), labels].clip(0.02, 0.999))
        ratios = self.log_ratios(shares)
        ratios -= logsumexp(ratios, axis=1, b=shares.mean(axis=0) + 1e-6, keepdims=True)
        # The decoder can be trusted when turns are clear, when the profiles tell the speakers
        # apart (well for roles, hardly for peers), or when rows have names.
        wrong_turns = np.minimum(self.by_moves.changes, 1 - self.by_moves.changes).clip(0).sum()
        steady = steadiness(wrong_turns)
        distinct = np.tanh(max((ratios * shares).sum(axis=1).mean(), 0) * 2)
        named = np.sqrt(np.mean(self.known != UNKNOWN))
        length = np.log(min(len(labels), FITTED_UTTERANCES))
        return feature_table(
            own * steady, own * distinct, own * named, 1 / self.count, named, length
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
    change_gains = DECODER.change_weight * (changes - DECODER.change_threshold)
    labels = viterbi(gains, change_gains + OVERRIDING_WEIGHT * constraints.changes)
    tied = (constraints.changes < 0) | (np.roll(constraints.changes, -1) < 0)
    for unused in np.setdiff1d(np.arange(constraints.most), labels):
        spare = np.flatnonzero((np.bincount(labels)[labels] > 1) & (constraints.known == UNKNOWN))
        labels[spare[(gains[spare, unused] - tied[spare]).argmax()]] = unused
    return labels
