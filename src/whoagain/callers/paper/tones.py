"""Remove the turns that are keypad tones, or another unwanted sound, in two stages (3.1)."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from whoagain.callers.paper.mixture import Mixture, fit, thinned
from whoagain.callers.paper.sessions import Session, frames_of
from whoagain.errors import UsageError
from whoagain.formats.audio import SAMPLE_RATE_HZ
from whoagain.signals.voice.keypad import COLUMNS_HZ, ROWS_HZ

if TYPE_CHECKING:
    from whoagain.records import Floats

# The paper says only "some threshold". A fixed share of the turns would remove speech from an
# archive without tones, so these are nats a frame above one broad Gaussian of the archive.
FIRST_CUT_OFF = 3.0
SECOND_CUT_OFF = 5.0

_COMPONENTS = 32
_TRAINING_FRAMES = 20_000
_TURN_FRAMES = 100
_LOUD_RANGE_DB = 30


def without_sounds(sessions: Sequence[Session], examples: Sequence[Floats] = ()) -> list[Session]:
    """`examples` are mono samples of sounds to remove besides keypad tones."""
    first_models = [_keypad_model(), *map(_example_model, examples)]
    turns = [turn for session in sessions for turn in session.turns]
    if not turns:
        return list(sessions)
    archive = fit(_pooled(turns), 1)
    unwanted = np.zeros(len(turns), bool)
    for first in first_models:
        top = list(itertools.compress(turns, _advantages(first, archive, turns) > FIRST_CUT_OFF))
        if top:
            second = fit(_pooled(top), _COMPONENTS)
            unwanted |= _advantages(second, archive, turns) > SECOND_CUT_OFF
    verdicts = iter(unwanted)
    return [
        replace(session, turns=tuple(turn for turn in session.turns if not next(verdicts)))
        for session in sessions
    ]


def _advantages(model: Mixture, archive: Mixture, turns: Iterable[Floats]) -> Floats:
    """By the median frame, so that one beep does not condemn a spoken turn."""
    sounds = (thinned(_loud(turn), _TURN_FRAMES) for turn in turns)
    return np.array(
        [np.median(model.log_likelihoods(s) - archive.log_likelihoods(s)) for s in sounds]
    )


def _loud(turn: Floats) -> Floats:
    """Cepstra of the sound itself. The gaps between tones are like any other silence."""
    quiet_db, peak_db = np.percentile(turn[:, 0], [10, 95])
    loud: Floats = turn[turn[:, 0] >= max((quiet_db + peak_db) / 2, peak_db - _LOUD_RANGE_DB), 1:]
    return loud


def _pooled(turns: Sequence[Floats]) -> Floats:
    each = max(1, _TRAINING_FRAMES // len(turns))
    return np.vstack([thinned(_loud(turn), each) for turn in turns])


def _example_model(samples: Floats) -> Mixture:
    frames = frames_of(samples)
    if not len(frames):
        raise UsageError("an example of a sound to ignore is too short to model")
    return fit(_pooled([frames]), _COMPONENTS)


@cache
def _keypad_model() -> Mixture:
    """Every key, on lines from noisy to clean, with either of its two tones the louder."""
    random = np.random.default_rng(0)
    times_s = np.arange(SAMPLE_RATE_HZ // 10) / SAMPLE_RATE_HZ
    presses = []
    for pair_hz in itertools.product(ROWS_HZ, COLUMNS_HZ):
        for noise, twist in itertools.product((0.3, 0.1, 0.03, 0.01, 0.001), (0.6, 1, 1.6)):
            low, high = np.sin(2 * np.pi * np.outer(pair_hz, times_s))
            press = np.pad(low + twist * high, 320)
            presses.append(frames_of(0.1 * (press + random.normal(0, noise, len(press)))))
    return fit(_pooled(presses), _COMPONENTS)
