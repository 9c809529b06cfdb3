"""The paper's L, with its background taken off, and the two tests that it puts L to (2.2).

L is the likelihood of a typical frame, not its logarithm. The paper does not say which, but it
takes a fraction of L, and logarithms almost never lie four deviations above their mean.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from whoagain.callers.paper.mixture import Mixture, fit, likelihoods, thinned

if TYPE_CHECKING:
    from whoagain.records import Floats

DEVIATIONS = 4
# Of n numbers, none is more than sqrt(n - 1) deviations out, and a voice's own score is left out.
FEWEST_VOICES = DEVIATIONS**2 + 3

# The paper gives neither. Both were tuned on 223 train calls of LibriSpeech, clean and by phone.
COMPONENTS = 16
CONSECUTIVE_FRACTION = 0.02

_SCORED_FRAMES = 400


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
