"""Acoustic evidence: what a recording, or an RTTM of it, says of who speaks each utterance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

from whoagain.arrays import Flags, Floats, Integers
from whoagain.audio.vad import FRAME_S
from whoagain.clustering.hmm import viterbi
from whoagain.clustering.partition import Constraints
from whoagain.diarization.alignment import Alignment
from whoagain.diarization.speaker_clustering import as_shares
from whoagain.parameters import ALIGNMENT, FUSION
from whoagain.records import UNKNOWN, Transcript, Utterance


class EvidenceSource(Protocol):
    """A kind of acoustic evidence, by segment. `shares` and the ratios are (segments, speakers)."""

    def log_ratios(self, shares: Floats) -> Floats: ...


@dataclass(frozen=True, eq=False)
class AcousticEvidence:
    """guessed: each segment's speaker by a diarization, or UNKNOWN
    may_be_one: whether its two speakers are so alike that they could be one
    count_doubt: from 0 to 1, how near the diarizer came to another number of speakers
    untimed_share: of the words, whose times are our own estimate
    opens: for each segment, whether an utterance starts with it
    """

    sources: Sequence[EvidenceSource]
    guessed: Integers
    opens: Flags
    may_be_one: bool = False
    count_doubt: float = 0.0
    untimed_share: float = 0.0
    rttm: TurnEvidence | None = None

    @property
    def count(self) -> int:
        return max(int(self.guessed.max()) + 1, 1)

    def changes(self, break_odds: Floats) -> Flags:
        """For each segment, whether the speaker plainly changes with it."""
        ratios = self._by_segment(as_shares(self.guessed, self.count))
        costs = np.where(self.opens, 0, FUSION.change_cost - break_odds.clip(max=0))
        labels = viterbi(ratios, -costs)
        changes: Flags = labels != np.roll(labels, 1)
        return changes

    def log_ratios(self, shares: Floats) -> Floats:
        """(utterances, speakers), given each speaker's share in each utterance."""
        ratios = self._by_utterance(self._by_segment(shares[self.opens.cumsum() - 1]))
        bounded: Floats = (ratios - ratios.max(axis=1, keepdims=True)).clip(-FUSION.max_log_ratio)
        return bounded

    def first_shares(self, constraints: Constraints) -> Floats:
        """The guess, with its speakers numbered to suit the known ones."""
        count, known = constraints.most, constraints.known
        ratios = self._by_segment(as_shares(self.guessed, count))
        ratios[:, self.count :] = ratios.min(axis=1, keepdims=True)
        shares = softmax(self._by_utterance(ratios), axis=1)
        stated = as_shares(known, count)
        order = linear_sum_assignment(stated.T @ shares, maximize=True)[1]
        return np.where(known[:, None] == UNKNOWN, shares[:, order], stated)

    def change_log_ratios(self) -> Floats:
        """For each utterance, that its speaker is not the one before."""
        shares = softmax(
            self._by_utterance(self._by_segment(as_shares(self.guessed, self.count))), 1
        )
        same = (shares * np.roll(shares, 1, axis=0)).sum(axis=1).clip(0.01, 0.99)
        ratios: Floats = np.log((1 - same) / same / max(self.count - 1, 1))
        return ratios

    def names(self, labels: Integers) -> dict[int, str]:
        """What the diarization calls the speakers that the utterances were given."""
        if not self.rttm:
            return {}
        shared = as_shares(labels).T @ self._by_utterance(self.rttm.weights)
        pairs = zip(*linear_sum_assignment(shared, maximize=True), strict=True)
        return {int(ours): self.rttm.names[theirs] for ours, theirs in pairs}

    def _by_segment(self, shares: Floats) -> Floats:
        ratios: Floats = np.sum([each.log_ratios(shares) for each in self.sources], axis=0)
        return ratios

    def _by_utterance(self, by_segment: Floats) -> Floats:
        return np.add.reduceat(by_segment, np.flatnonzero(self.opens))


@dataclass(frozen=True, eq=False)
class TurnEvidence:
    """A diarization, ours or another system's. `weights` (segments, speakers) are log ratios."""

    weights: Floats
    names: Sequence[str] = ()

    @classmethod
    def of_rttm(cls, turns: Sequence[Utterance], spans: Floats, starts: Integers) -> TurnEvidence:
        """A turn counts for more the longer it lasts.

        So the words can win over a short turn or the edge of a long one, and never over a long one.
        """
        names = Transcript(tuple(turns)).speakers
        by_speaker = (_running_weight([t for t in turns if t.speaker == name]) for name in names)
        by_word = np.column_stack([_within(spans, *each) for each in by_speaker])
        return cls(np.add.reduceat(by_word, starts), names)

    @classmethod
    def of_activity(cls, activity: Floats, words: Alignment, starts: Integers) -> TurnEvidence:
        """A word with times has the activity during it, and any other what its alignment says."""
        times = np.arange(len(activity) + 1) * FRAME_S
        totals = np.pad(activity.cumsum(axis=0, dtype=float), ((1, 0), (0, 0))) * FRAME_S
        seconds = np.column_stack([_within(words.spans, times, each) for each in totals.T])
        timed = np.add.reduceat(seconds * ~words.is_fitted[:, None], starts)
        weights = FUSION.activity_weight * ALIGNMENT.wrong_voice_cost * timed
        # Each word's ratios already hold those of its neighbours, so they do not add up.
        fitted = np.add.reduceat(words.log_ratios.clip(-FUSION.max_log_ratio), starts)
        fitted /= np.diff(starts, append=len(seconds))[:, None]
        weights += FUSION.alignment_weight * fitted
        return cls(weights - weights.min(axis=1, keepdims=True))

    def guess(self, most: int) -> Integers:
        """Its speakers who have words; or, if there are too many, those who have the most."""
        won = np.bincount(self.weights.argmax(axis=1), self.weights.max(axis=1))
        kept = np.argsort(-won)[: max(min(most, np.count_nonzero(won)), 1)]
        weights = self.weights[:, kept]
        return np.where(weights.any(axis=1), weights.argmax(axis=1), UNKNOWN)

    def log_ratios(self, shares: Floats) -> Floats:
        """Each of its speakers vouches for the one of ours with whom it shares the most."""
        ratios: Floats = self.weights @ softmax(self.weights.T @ shares, axis=1)
        return ratios


def _within(spans: Floats, times: Floats, totals: Floats) -> Floats:
    """By how much a running total grows during each word."""
    starts, ends = np.nan_to_num(spans, nan=-1).T
    ends = np.maximum(ends, starts + FUSION.min_word_s)
    grown: Floats = np.interp(ends, times, totals) - np.interp(starts, times, totals)
    return grown


def _running_weight(turns: Sequence[Utterance]) -> tuple[Floats, Floats]:
    """The times at which one speaker's turns start and end, and their weight up to each."""
    starts, ends = np.array([(turn.start_s, turn.end_s) for turn in turns], float).T
    rates = FUSION.rttm_weight_a_second + FUSION.rttm_weight_a_turn / np.maximum(
        ends - starts, FUSION.min_word_s
    )
    times, steps = np.concatenate([starts, ends]), np.concatenate([rates, -rates])
    order = np.argsort(times, kind="stable")
    return times[order], np.cumsum([0, *(np.cumsum(steps[order])[:-1] * np.diff(times[order]))])
