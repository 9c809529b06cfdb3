"""Acoustic evidence: what a recording, or an RTTM of it, says of who speaks each utterance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

from whoagain.arrays import Flags, Floats, Integers
from whoagain.clustering.hmm import viterbi
from whoagain.clustering.partition import Constraints
from whoagain.diarization.speaker_clustering import as_shares
from whoagain.parameters import FUSION
from whoagain.records import UNKNOWN, Transcript, Utterance


class EvidenceSource(Protocol):
    """A kind of acoustic evidence, by segment. `shares` and the ratios are (segments, speakers)."""

    def cluster(self, fewest: int, most: int) -> Integers: ...

    def may_be_one(self, labels: Integers) -> bool:
        """Whether the two speakers of a guess are so alike that they could be one."""

    def log_ratios(self, shares: Floats) -> Floats: ...


@dataclass(frozen=True, eq=False)
class AcousticEvidence:
    """guessed: each segment's speaker by the first of `sources`, or UNKNOWN
    opens: for each segment, whether an utterance starts with it
    """

    sources: Sequence[EvidenceSource]
    guessed: Integers
    opens: Flags
    rttm: RttmEvidence | None = None

    @property
    def count(self) -> int:
        return max(int(self.guessed.max()) + 1, 1)

    @property
    def may_be_one(self) -> bool:
        return self.sources[0].may_be_one(self.guessed)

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


class RttmEvidence:
    """Another system's diarization. `weights` (segments, names) has each speaker's log ratio.

    A turn counts for more the longer it lasts. So the words can win over a short turn or the edge
    of a long one, and never over a long turn.
    """

    def __init__(self, turns: Sequence[Utterance], spans: Floats, segment_starts: Integers) -> None:
        self.names = Transcript(tuple(turns)).speakers
        starts, ends = np.nan_to_num(spans, nan=-1).T
        ends = np.maximum(ends, starts + FUSION.min_word_s)
        by_word = np.zeros((len(spans), len(self.names)))
        for column, name in enumerate(self.names):
            times, totals = _running_weight([turn for turn in turns if turn.speaker == name])
            by_word[:, column] = np.interp(ends, times, totals) - np.interp(starts, times, totals)
        self.weights = np.add.reduceat(by_word, segment_starts)

    def cluster(self, fewest: int, most: int) -> Integers:
        """Its own speakers; or, if there are too many, those who speak the most."""
        won = np.bincount(self.weights.argmax(axis=1), self.weights.max(axis=1))
        kept = np.argsort(-won)[: max(min(most, np.count_nonzero(won)), 1)]
        weights = self.weights[:, kept]
        return np.where(weights.any(axis=1), weights.argmax(axis=1), UNKNOWN)

    def may_be_one(self, labels: Integers) -> bool:
        return False

    def log_ratios(self, shares: Floats) -> Floats:
        """Each of its speakers vouches for the one of ours with whom it shares the most."""
        ratios: Floats = self.weights @ softmax(self.weights.T @ shares, axis=1)
        return ratios


def _running_weight(turns: Sequence[Utterance]) -> tuple[Floats, Floats]:
    """The times at which one speaker's turns start and end, and their weight up to each."""
    starts, ends = np.array([(turn.start_s, turn.end_s) for turn in turns], float).T
    rates = FUSION.rttm_weight_a_second + FUSION.rttm_weight_a_turn / np.maximum(
        ends - starts, FUSION.min_word_s
    )
    times, steps = np.concatenate([starts, ends]), np.concatenate([rates, -rates])
    order = np.argsort(times, kind="stable")
    return times[order], np.cumsum([0, *(np.cumsum(steps[order])[:-1] * np.diff(times[order]))])
