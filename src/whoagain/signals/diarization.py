"""Another system's answer to who speaks when, as evidence.

It counts for more the longer it lasts. So the words can win over a short turn or the edge of a
long one, and never over a long turn.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import softmax

from whoagain.records import UNKNOWN, Transcript

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers, Utterance

_WEIGHT_A_SECOND = 4.0
_WEIGHT_A_TURN = 2.0
_MIN_WORD_S = 0.1


class Diarization:
    """`weights` is (phrases, names): the log ratio that each named speaker gets."""

    def __init__(self, turns: Sequence[Utterance], spans: Floats, phrase_starts: Integers) -> None:
        self.names = Transcript(tuple(turns)).speakers
        starts, ends = np.nan_to_num(spans, nan=-1).T
        ends = np.maximum(ends, starts + _MIN_WORD_S)
        by_word = np.zeros((len(spans), len(self.names)))
        for column, name in enumerate(self.names):
            times, totals = _running_weight([turn for turn in turns if turn.speaker == name])
            by_word[:, column] = np.interp(ends, times, totals) - np.interp(starts, times, totals)
        self.weights = np.add.reduceat(by_word, phrase_starts)

    def guess(self, fewest: int, most: int) -> Integers:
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
    rates = _WEIGHT_A_SECOND + _WEIGHT_A_TURN / np.maximum(ends - starts, _MIN_WORD_S)
    times, steps = np.concatenate([starts, ends]), np.concatenate([rates, -rates])
    order = np.argsort(times, kind="stable")
    return times[order], np.cumsum([0, *(np.cumsum(steps[order])[:-1] * np.diff(times[order]))])
