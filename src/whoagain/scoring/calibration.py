"""From scores to log likelihood ratios, and the priors that those are added to."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit, logit, softmax

from whoagain.arrays import Floats, Integers
from whoagain.parameters import LINKAGE
from whoagain.runtime.files import write_bytes

_LOG_RATIOS = np.linspace(-6, 6, 49)


_ROUNDS = 50


def self_calibrated_log_ratios(
    probabilities: Floats, kinds: Integers, expected: Sequence[float], spread: float
) -> Floats:
    """The log likelihood ratio of each item's kind of cue, learnt from a model that cannot see it.

    A gap of zero means "same speaker" in one file and nothing in the next, where all rows abut. So
    no weight is carried between files. Where the model's `probabilities` run higher at one kind of
    cue than elsewhere, the event must be more common there, and by a measurable amount.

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


def estimate_log_prior(log_ratios: Floats, items: int) -> float:
    """Expectation maximisation over the log likelihood ratios of a fair sample of pairs.

    It starts from, and is pulled towards, the belief that an item has about one match. So the
    prior falls as the collection grows, unless the pairs say otherwise.
    """
    expected = 1 / (items + 1)
    strength = min(items, len(log_ratios)) + 2
    share = expected
    for _ in range(_ROUNDS):
        matches = expit(log_ratios + logit(share)).sum()
        share = (matches + strength * expected) / (len(log_ratios) + strength)
    return float(logit(share))


@dataclass(frozen=True)
class Calibration:
    """For one kind of encoder.

    near_cosine: calls this alike count as one voice in the first look at a collection
    intercept, slope: of the ratio as a line in the score; each has a weight for a constant, for
        the duration terms of the two calls, and for the size term of the collection
    tail: two strangers pass a high log ratio t with a chance of about `tail * exp(-t)`
    """

    near_cosine: float
    intercept: tuple[float, float, float]
    slope: tuple[float, float, float]
    tail: float

    def threshold(self, callers: int, false_link_rate: float) -> float:
        """The log ratio that this share of new callers reach against any of the others."""
        return max(math.log(self.tail * callers / false_link_rate), LINKAGE.min_threshold)

    def save(self, path: Path) -> None:
        write_bytes(path, f"{json.dumps(asdict(self))}\n".encode())

    @classmethod
    def load(cls, path: Path) -> Calibration:
        saved = json.loads(path.read_bytes())
        intercept, slope = tuple(saved["intercept"]), tuple(saved["slope"])
        return cls(saved["near_cosine"], intercept, slope, saved["tail"])
