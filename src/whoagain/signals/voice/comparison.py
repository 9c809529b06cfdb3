"""The log likelihood ratio that two calls of a collection have one voice.

No fixed cosine works, because all the calls of a collection share a line, a language and a kind
of caller. What they share is estimated from the collection and taken out before comparing.
"""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from whoagain.errors import UsageError
from whoagain.formats.files import write_bytes

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers, Voiceprint

# A few voices say little about the rest, so estimates are shrunk as if by this many more.
_MEAN_PRIOR_VOICES = 4
_COVARIANCE_PRIOR_VOICES = 100
_WHITENING_FLOOR = 3.0  # times the mean variance; weaker directions are left nearly as they are
_USUAL_SPREAD = 1.6  # of strangers' cosines, relative to that of random directions
_SPREAD_PRIOR_VOICES = 12
_SPREAD_SAMPLE_CALLS = 1000
_MEDIAN_DEVIATION_TO_STANDARD = 1.4826


@dataclass(frozen=True)
class Calibration:
    """For one kind of encoder.

    near_cosine: calls this alike count as one voice in the first look at a collection
    intercept, slope: of the ratio as a line in the score; each has a weight for a constant, for
        how short the two calls are, and for how few voices the collection has
    """

    near_cosine: float
    intercept: tuple[float, float, float]
    slope: tuple[float, float, float]

    def save(self, path: Path) -> None:
        write_bytes(path, f"{json.dumps(asdict(self))}\n".encode())

    @classmethod
    def load(cls, path: Path) -> Calibration:
        saved = json.loads(path.read_bytes())
        return cls(saved["near_cosine"], tuple(saved["intercept"]), tuple(saved["slope"]))


@dataclass(frozen=True, eq=False)
class Collection:
    """Voiceprints as `vectors` (calls, width) whose product, for strangers, is about 0 ± 1."""

    vectors: Floats
    shortness: Floats
    fewness: float

    @classmethod
    def adapted(cls, prints: Sequence[Voiceprint], groups: Integers) -> Collection:
        """`groups` is a guess at the callers, so that one who calls often counts only once."""
        raw = stacked(prints)
        voices = np.zeros((groups.max() + 1, raw.shape[1]))
        np.add.at(voices, groups, raw / np.bincount(groups)[groups, None])
        mean = voices.sum(axis=0) / (len(voices) + _MEAN_PRIOR_VOICES)
        variances, directions = np.linalg.eigh((voices - mean).T @ (voices - mean))
        trust = len(voices) / (len(voices) + _COVARIANCE_PRIOR_VOICES)
        relative = trust * variances / variances.mean() + _WHITENING_FLOOR
        vectors = (raw - mean) @ directions / np.sqrt(relative)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        shortness = np.array([each.speech_s for each in prints]) ** -0.5
        sample = fair_sample(raw[:, 0], _SPREAD_SAMPLE_CALLS)
        vectors /= np.sqrt(_stranger_spread(vectors[sample], groups[sample]))
        return cls(vectors.astype(np.float32), shortness.astype(np.float32), len(voices) ** -0.5)

    def log_ratios(self, rows: Integers, columns: Integers, calibration: Calibration) -> Floats:
        shortness = self.shortness[rows, None] + self.shortness[columns]
        intercept, slope = (
            constant + by_shortness * shortness + by_fewness * self.fewness
            for constant, by_shortness, by_fewness in (calibration.intercept, calibration.slope)
        )
        ratios: Floats = intercept + slope * (self.vectors[rows] @ self.vectors[columns].T)
        return ratios


def _stranger_spread(vectors: Floats, groups: Integers) -> float:
    usual = _USUAL_SPREAD / float(np.sqrt(vectors.shape[1]))
    cosines = (vectors @ vectors.T)[groups[:, None] < groups]
    if not len(cosines):
        return usual
    # The median ignores the few pairs that are one voice in two groups.
    seen = _MEDIAN_DEVIATION_TO_STANDARD * float(np.median(np.abs(cosines - np.median(cosines))))
    voices = len(np.unique(groups))
    trust = voices**2 / (voices**2 + _SPREAD_PRIOR_VOICES**2)
    return trust * seen + (1 - trust) * usual


def fair_sample(keys: Floats, most: int) -> Integers:
    """Items spread evenly over the order of `keys`, and so not tied to the order of the input."""
    return np.argsort(keys, kind="stable")[:: math.ceil(len(keys) / most)]


def stacked(prints: Sequence[Voiceprint]) -> Floats:
    if len({each.encoder for each in prints}) > 1:
        raise UsageError("voiceprints made by different encoders cannot be compared")
    return np.array([each.vector for each in prints])
