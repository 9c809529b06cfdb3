"""Learn what a cue means in this very file, from a model that cannot see the cue.

A gap of zero means "same speaker" in one file and nothing in the next, where all rows abut. So no
weight is carried between files. Where the model's probabilities run higher at one kind of cue
than elsewhere, the event must be more common there, and by a measurable amount.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import softmax

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers

_LOG_RATIOS = np.linspace(-6, 6, 49)


def self_taught_log_ratios(
    probabilities: Floats, kinds: Integers, expected: Sequence[float], spread: float
) -> Floats:
    """The log likelihood ratio for the event that each item's kind of cue gives.

    Before the file is read, the ratio of kind k is believed to be `expected[k]` ± `spread`.
    """
    ratios = np.exp(_LOG_RATIOS)
    base = float(probabilities.mean())
    estimates = np.zeros(len(expected))
    for kind in np.unique(kinds):
        own = probabilities[kinds == kind]
        fits = np.array([np.log1p(own * (ratio - 1)).sum() for ratio in ratios])
        fits -= len(own) * np.log1p(base * (ratios - 1))
        belief = -0.5 * ((_LOG_RATIOS - expected[kind]) / spread) ** 2
        estimates[kind] = softmax(fits + belief) @ _LOG_RATIOS
    # A cue that every item has says nothing, whatever was expected of it.
    shifted = base * np.exp(estimates[kinds])
    rate = float(np.mean(shifted / (shifted + 1 - base)))
    centred: Floats = estimates[kinds] - np.log(rate / (1 - rate) * (1 - base) / base)
    return centred
