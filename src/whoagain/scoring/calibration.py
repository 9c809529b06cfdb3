"""From scores to log likelihood ratios, and the priors that those are added to."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from scipy.special import expit, logit, softmax, stdtrit

from whoagain.arrays import Floats, Integers
from whoagain.parameters import STRANGERS
from whoagain.runtime.files import write_bytes

_LOG_RATIOS = np.linspace(-6, 6, 49)
_ROUNDS = 50
_TAIL_SAMPLE = 512
_TAIL_RUN = 64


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
    """From the cosine of two normalised voices to a threshold and a log likelihood ratio.

    One ships for each kind of encoder, and each collection adapts it to its own strangers.

    near_cosine: calls this alike count as one voice in the first look at a collection
    location, scale: two strangers pass a high cosine c with a chance of exp((location - c) / scale)
    margin: in scales, added to a collection's own location. That is measured with single calls,
        and under a noisy encoder pooled strangers score higher
    centring: times the `size_term`, how far `location` falls among few callers, whom centring on
        their own mean pushes apart
    intercept, slope: of the ratio as a line in a cosine's `significance`; each has a weight for a
        constant, for the duration terms of the two voices, and for the `size_term`
    """

    near_cosine: float
    location: float
    scale: float
    margin: float = 0.0
    centring: float = 0.0
    intercept: tuple[float, float, float] = (0, 0, 0)
    slope: tuple[float, float, float] = (1, 0, 0)
    callers: float = 1

    def among(self, callers: float) -> Calibration:
        """The shipped one, for so many callers of whom nothing else is known."""
        location = self.location - self.centring * size_term(callers)
        return replace(self, location=location, callers=callers)

    def adapted(self, calls: Floats, groups: Integers, profiles: Floats) -> Calibration:
        """To a collection: unit vectors of its calls, their callers, and unit vectors of those."""
        callers = len(profiles)
        usual = self.among(callers)
        if callers < STRANGERS.min_callers:
            return usual
        location, scale = stranger_tail(calls, groups, profiles)
        trust = callers**2 / (callers**2 + STRANGERS.prior_callers**2)
        return replace(
            usual,
            location=usual.location + trust * (location + self.margin * scale - usual.location),
            scale=usual.scale + trust * (scale - usual.scale),
        )

    def significance(self, cosines: Floats) -> Floats:
        """Minus the log of how many of the callers a stranger would match so well: an E-value."""
        return (cosines - self.location) / self.scale - math.log(self.callers)

    def threshold(self, false_link_rate: float) -> float:
        """The cosine that this share of new callers reach against any of the others."""
        rarity = max(math.log(self.callers / false_link_rate), STRANGERS.min_log_rarity)
        return self.location + self.scale * rarity

    def line(self, duration_term: Floats) -> tuple[Floats, Floats]:
        """The intercepts and slopes that turn cosines into log likelihood ratios."""
        intercept, slope = (
            constant + by_size * size_term(self.callers) + by_duration * duration_term
            for constant, by_duration, by_size in (self.intercept, self.slope)
        )
        log_callers = math.log(self.callers)
        at_zero = -self.location / self.scale - log_callers
        return log_callers + intercept + slope * at_zero, slope / self.scale

    def save(self, path: Path) -> None:
        shipped = {name: value for name, value in asdict(self).items() if name != "callers"}
        write_bytes(path, f"{json.dumps(shipped)}\n".encode())

    @classmethod
    def load(cls, path: Path) -> Calibration:
        saved = json.loads(path.read_bytes())
        return cls(**saved | {name: tuple(saved[name]) for name in ("intercept", "slope")})


def size_term(callers: float) -> float:
    return 1 / math.sqrt(callers + STRANGERS.size_offset)


def stranger_tail(calls: Floats, groups: Integers, profiles: Floats) -> tuple[float, float]:
    """The location and scale of strangers' highest cosines, from each call's rivals.

    A call's nearest other caller may be the same person, but the next few are strangers. Their
    mean cosines lie on a line against the quantiles of Student's t, as in a Q-Q plot. That line
    is followed out to the rarity that a link needs, and an exponential tail is matched to it there.
    """
    others = len(profiles) - 1
    last = min(STRANGERS.rivals, max(others // 2, 3))
    sample, rivals = fair_sample(calls[:, 0], _TAIL_SAMPLE), []
    for some in np.array_split(sample, math.ceil(len(sample) / _TAIL_RUN)):
        cosines = calls[some] @ profiles.T
        cosines[np.arange(len(some)), groups[some]] = -1
        cosines.partition(-last, axis=1)
        rivals.append(np.sort(cosines[:, -last:], axis=1)[:, :-1])
    chances = (np.arange(last, 1, -1) - 0.375) / (others + 0.25)  # Blom's plotting positions
    line = np.polyfit(-stdtrit(STRANGERS.degrees, chances), np.vstack(rivals).mean(axis=0), 1)
    chance = STRANGERS.matched_rate / len(profiles)
    cosine, rarer = np.polyval(line, -stdtrit(STRANGERS.degrees, [chance, chance / math.e]))
    return float(cosine + (rarer - cosine) * math.log(chance)), float(rarer - cosine)


def fair_sample(keys: Floats, most: int) -> Integers:
    """Items spread evenly over the order of `keys`, and so not tied to the order of the input."""
    return np.argsort(keys, kind="stable")[:: math.ceil(len(keys) / most)]
