"""The repeat-caller paper's model of a call: a diagonal GMM, its likelihood L and two tests (2.2).

L is the likelihood of a typical frame, not its logarithm. The paper does not say which, but it
takes a fraction of L, and logarithms almost never lie four deviations above their mean.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from whoagain.arrays import Floats

_ROUNDS_A_SPLIT = 4
_SPLIT_DEVIATIONS = 0.8  # where the mean of half a Gaussian lies
# Each component also sees this many frames' worth of the whole, so none collapses or starves.
_PRIOR_FRAMES = 4.0
_MIN_VARIANCE = 0.1
_BLOCK_VALUES = 2**18  # stays in the processor's cache
_NEGLIGIBLE = -60.0  # below this, exp gives denormal numbers, which are slow


DEVIATIONS = 4
# Of n numbers, none is more than sqrt(n - 1) deviations out, and a voice's own score is left out.
FEWEST_VOICES = DEVIATIONS**2 + 3

# The paper gives neither. Both were tuned on 223 train calls of LibriSpeech, clean and by phone.
COMPONENTS = 16
CONSECUTIVE_FRACTION = 0.02

_SCORED_FRAMES = 400


@dataclass(frozen=True, eq=False)
class Mixture:
    """(components, 2 * dimensions + 1): what multiplies x², x and 1 in each log density."""

    coefficients: Floats = field(repr=False)

    def log_likelihoods(self, frames: Floats) -> Floats:
        return _log_sum(self.coefficients @ _powers(frames))


def fit(frames: Floats, components: int) -> Mixture:
    """EM, splitting every component in two until there are enough. Nothing is drawn at random."""
    powers = _powers(frames.astype(float))
    whole = powers.mean(axis=1)
    sums = powers.sum(axis=1)[None]
    while len(sums) < components:
        weights, means, variances = _parameters(sums, whole)
        widest = variances == variances.max(axis=1, keepdims=True)
        shift = _SPLIT_DEVIATIONS * np.sqrt(variances) * widest
        coefficients = np.vstack(
            [_coefficients(weights / 2, means + side * shift, variances) for side in (-1, 1)]
        )
        for _ in range(_ROUNDS_A_SPLIT):
            densities = coefficients @ powers
            shares = np.exp(densities - densities.max(axis=0))
            sums = (shares / shares.sum(axis=0)) @ powers.T
            coefficients = _coefficients(*_parameters(sums, whole))
    return Mixture(_coefficients(*_parameters(sums, whole)).astype(np.float32))


def likelihoods(calls: Sequence[Floats], models: Sequence[Mixture]) -> Floats:
    """(calls, models) mean log likelihood of a frame. The models are of one size."""
    components, width = models[0].coefficients.shape
    stacked = np.stack([model.coefficients for model in models], axis=1)
    table = np.empty((len(calls), len(models)), np.float32)
    for row, frames in zip(table, calls, strict=True):
        powers = _powers(frames)
        step = max(1, _BLOCK_VALUES // (components * len(frames)))
        for start in range(0, len(models), step):
            densities = stacked[:, start : start + step].reshape(-1, width) @ powers
            by_frame = _log_sum(densities.reshape(components, -1, len(frames)))
            row[start : start + step] = by_frame.mean(axis=1)
    return table


def thinned(frames: Floats, limit: int) -> Floats:
    """At most `limit` frames, evenly spread."""
    if len(frames) <= limit:
        return frames
    return frames[np.arange(limit) * len(frames) // limit]


def _powers(frames: Floats) -> Floats:
    return np.vstack([frames.T**2, frames.T, np.ones(len(frames), frames.dtype)])


def _parameters(sums: Floats, whole: Floats) -> tuple[Floats, Floats, Floats]:
    sums = sums + _PRIOR_FRAMES * whole
    counts = sums[:, -1]
    squares, means = np.hsplit(sums[:, :-1] / counts[:, None], 2)
    return counts / counts.sum(), means, np.maximum(squares - means**2, _MIN_VARIANCE)


def _coefficients(weights: Floats, means: Floats, variances: Floats) -> Floats:
    constant = np.log(weights) - (np.log(2 * np.pi * variances) + means**2 / variances).sum(1) / 2
    return np.column_stack([-0.5 / variances, means / variances, constant])


def _log_sum(densities: Floats) -> Floats:
    """Over the first axis, in place: several times faster than SciPy's logsumexp."""
    peak = densities.max(axis=0)
    densities -= peak
    np.maximum(densities, _NEGLIGIBLE, out=densities)
    total: Floats = peak + np.log(np.exp(densities, out=densities).sum(axis=0))
    return total


@dataclass(frozen=True, eq=False)
class Voice:
    """A call or a cluster: its model, a sample of its frames, and L(B | model)."""

    model: Mixture
    frames: Floats = field(repr=False)
    background: float


def voice_of(cepstra: Floats, background: Floats) -> Voice:
    model = fit(cepstra, COMPONENTS)
    typical = float(model.log_likelihoods(background).mean())
    return Voice(model, thinned(cepstra, _SCORED_FRAMES), float(np.exp(typical)))


def log_table(voices: Sequence[Voice]) -> Floats:
    """[i, j] is log L(Ci | Cj)."""
    return likelihoods([voice.frames for voice in voices], [voice.model for voice in voices])


def above_background(voices: Sequence[Voice]) -> Floats:
    """[i, j] is L(Ci | Cj) - L(B | Cj)."""
    table: Floats = np.exp(log_table(voices), dtype=float)
    table -= [voice.background for voice in voices]
    return table


def is_consecutive(earlier: Voice, later: Voice) -> bool:
    own, given_later = above_background([earlier, later])[0]
    return bool(given_later > CONSECUTIVE_FRACTION * own)


def mutual_deviations(table: Floats) -> Floats:
    """The lesser of a pair's two standard scores. Above DEVIATIONS, they are compatible.

    L(Si | Sj) is measured against L(Si | Sm) for every other m. The paper prints that threshold
    with Si and Sm exchanged, which sets likelihoods of different frames against each other, and
    found a twelfth as many pairs. A voice's own score would swamp the deviation, so is left out.
    """
    others = ~np.eye(len(table), dtype=bool)
    if not others.any():
        return np.zeros_like(table)
    means = table.mean(axis=1, where=others, keepdims=True)
    deviations = table.std(axis=1, where=others, keepdims=True)
    scores = (table - means) / np.where(deviations > 0, deviations, np.inf)
    mutual: Floats = np.minimum(scores, scores.T)
    return mutual
