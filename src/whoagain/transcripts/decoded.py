"""A decoder's answer, and how likely each of its labels is to be right."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit

from whoagain.errors import InputError
from whoagain.signals.words.model import SETTINGS_FILE

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers

CERTAIN = "certain"
WITH_SOUND = "sound"
"""Its one clue is the log odds of the label, as no model folder has weights for it."""


@dataclass(frozen=True, eq=False)
class Decoded:
    """A speaker number for each utterance.

    changes: (utterances,), the probability that the speaker is not the one before
    clues: (utterances, clues), which a model's weights for `decoder` turn into confidence. The
        first is the decoder's own log odds, which are too sure of themselves.
    """

    decoder: str
    labels: Integers
    changes: Floats
    clues: Floats

    @classmethod
    def certain(cls, labels: Integers) -> Decoded:
        """The only answer that the constraints allow."""
        changes = np.diff(labels, prepend=labels[0]) != 0
        return cls(CERTAIN, labels, changes.astype(float), np.zeros((len(labels), 1)))

    @classmethod
    def one_speaker(cls, length: int, probability: float) -> Decoded:
        """A guess that nobody else speaks. If it is wrong, about half of the labels are."""
        doubt = np.full(length, (1 - probability) / 2)
        return cls(WITH_SOUND, np.zeros(length, int), doubt, logit(1 - doubt)[:, None])

    def confidences(self, weights: Mapping[str, Sequence[float]]) -> Floats:
        """The probability of each label, once speakers are matched with the true ones."""
        if self.decoder == CERTAIN:
            return np.ones(len(self.labels))
        if self.decoder == WITH_SOUND:
            weights = {WITH_SOUND: [1.0]}
        own = weights.get(self.decoder)  # absent if the validation data never called for it
        if own and len(own) != self.clues.shape[1]:
            raise InputError(SETTINGS_FILE, "the model's confidence weights are damaged")
        chances: Floats = expit(self.clues @ own if own else self.clues[:, 0] / 3)
        return chances


def steadiness(wrong_turns: float) -> float:
    """From 1 down to 0, as more wrong turns are expected to have swapped the labels."""
    return 1 / (1 + wrong_turns / 4)


def clue_table(*columns: Floats | float) -> Floats:
    return np.column_stack(np.broadcast_arrays(*columns, 1.0))
