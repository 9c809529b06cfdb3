"""A decoder's answer, the confidence of each label, and the rows most worth checking."""

from __future__ import annotations

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit

from whoagain.arrays import Floats, Integers
from whoagain.errors import InputError
from whoagain.parameters import AUDIO_CONFIDENCE, REVIEW
from whoagain.records import Utterance
from whoagain.text.model import SETTINGS_FILE

if TYPE_CHECKING:
    from whoagain.diarization.acoustic_evidence import AcousticEvidence

CERTAIN = "certain"
WITH_AUDIO = "audio"
"""Its one feature is the log odds of the label, as no model folder has weights for it."""

FITTED_UTTERANCES = 300
"""The longest talk that confidence is fitted on. A longer one is about as hard, not ever harder."""

_RELIABLE = 0.65


@dataclass(frozen=True, eq=False)
class Decoded:
    """A speaker number for each utterance.

    changes: (utterances,), the probability that the speaker is not the one before
    features: (utterances, n), which a model's weights for `decoder` turn into confidence. The
        first is the decoder's own log odds, which are too sure of themselves.
    least: the confidence of a label that nothing supports
    """

    decoder: str
    labels: Integers
    changes: Floats
    features: Floats
    least: float = 0.0

    @classmethod
    def certain(cls, labels: Integers) -> Decoded:
        """The only answer that the constraints allow."""
        changes = np.diff(labels, prepend=labels[0]) != 0
        return cls(CERTAIN, labels, changes.astype(float), np.zeros((len(labels), 1)))

    @classmethod
    def one_speaker(cls, length: int, probability: float) -> Decoded:
        """A guess that nobody else speaks. If it is wrong, about half of the labels are."""
        doubt = np.full(length, (1 - probability) / 2)
        return cls(WITH_AUDIO, np.zeros(length, int), doubt, logit(1 - doubt)[:, None])

    @classmethod
    def with_audio(
        cls, labels: Integers, changes: Floats, own: Floats, count: int, acoustic: AcousticEvidence
    ) -> Decoded:
        """`own` is the decoder's probability of each label.

        Where it doubts many labels the recording is hard, and its sure ones are less safe too.
        """
        own = own.clip(1 - AUDIO_CONFIDENCE.max_posterior, AUDIO_CONFIDENCE.max_posterior)
        log_odds = (
            AUDIO_CONFIDENCE.scale * logit(own)
            - AUDIO_CONFIDENCE.doubt_weight * np.log(1 - own.mean())
            - AUDIO_CONFIDENCE.untimed_cost * acoustic.untimed_share
            - AUDIO_CONFIDENCE.count_cost * acoustic.count_doubt
            + AUDIO_CONFIDENCE.bias
        )
        by_chance = logit(np.minimum(own, 1 / count))
        return cls(WITH_AUDIO, labels, changes, np.maximum(log_odds, by_chance)[:, None])

    def confidences(self, weights: Mapping[str, Sequence[float]]) -> Floats:
        """The probability of each label, once speakers are matched with the true ones."""
        if self.decoder == CERTAIN:
            return np.ones(len(self.labels))
        if self.decoder == WITH_AUDIO:
            weights = {WITH_AUDIO: [1.0]}
        own = weights.get(self.decoder)  # absent if the validation data never called for it
        if own and len(own) != self.features.shape[1]:
            raise InputError(SETTINGS_FILE, "the model's confidence weights are damaged")
        chances: Floats = expit(self.features @ own if own else self.features[:, 0] / 3)
        return chances.clip(self.least)


def is_unreliable(estimated: Sequence[Utterance]) -> bool:
    """Whether the user should be told that the labels may be no better than having none."""
    return bool(estimated) and fmean(row.confidence or 0.0 for row in estimated) < _RELIABLE


def steadiness(wrong_turns: float) -> float:
    """From 1 down to 0, as more wrong turns are expected to have swapped the labels."""
    return 1 / (1 + wrong_turns / 4)


def feature_table(*columns: Floats | float) -> Floats:
    return np.column_stack(np.broadcast_arrays(*columns, 1.0))


def worth_checking(rows: Sequence[Utterance], open_rows: Sequence[int], most: int) -> list[int]:
    """At most `most` of `open_rows`, the best first.

    A known speaker also settles the neighbours, as far as the changes between are clear. So the
    best line lies in a long, clear stretch whose speakers are in doubt.
    """
    doubts = np.array([1 - row.confidence if row.confidence else 0.0 for row in rows])
    changes = np.array([row.change_probability for row in rows], float)
    links = REVIEW.min_link + (1 - REVIEW.min_link) * np.abs(2 * changes - 1)
    links[np.isnan(changes)] = 1e-6  # the first row of a conversation
    positions = -np.log(links).cumsum()
    settled = np.zeros(len(rows))

    def ties(index: int) -> tuple[slice, Floats]:
        near = slice(max(index - REVIEW.reach, 0), index + REVIEW.reach + 1)
        return near, np.exp(-np.abs(positions[near] - positions[index]))

    def gain(index: int) -> float:
        near, strengths = ties(index)
        return float(doubts[near] @ (strengths - settled[near]).clip(0))

    # Gains only fall as lines are chosen, so a stale one is an upper bound.
    queue = sorted((-gain(index), index) for index in open_rows if doubts[index])
    chosen: list[int] = []
    while queue and len(chosen) < most:
        stale, index = heapq.heappop(queue)
        if (fresh := -gain(index)) > stale:
            heapq.heappush(queue, (fresh, index))
            continue
        chosen.append(index)
        near, strengths = ties(index)
        settled[near] = np.maximum(settled[near], strengths)
    return chosen
