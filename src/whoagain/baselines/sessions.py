"""The repeat-caller paper's front end: turns of cepstra, less silence (2.2.3) and tones (3.1)."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import median_filter

from whoagain.arrays import Floats, Integers
from whoagain.audio.decoding import SAMPLE_RATE_HZ
from whoagain.audio.dtmf import COLUMNS_HZ, ROWS_HZ
from whoagain.baselines.gmm import Mixture, fit, thinned
from whoagain.embedding.features import telephone_mfcc
from whoagain.errors import UsageError

FRAME_S = 0.01
EDGE_SILENCE_S = 0.2
LONG_PAUSE_S = 0.5
MAX_FRAMES = 3000  # a longer call is thinned, so that a month of calls fits in memory

_HOP = round(FRAME_S * SAMPLE_RATE_HZ)
_WINDOW = 400
_BLOCK = 3000 * _HOP
_CLICK_FRAMES = 5
_MIN_RANGE_DB = 6  # steadier than this, a recording is only the noise of the line
_MAX_RANGE_DB = 40
_SILENT_DB = -75
_RISE = 0.3  # of the way from the noise to the peak


# The paper says only "some threshold". A fixed share of the turns would remove speech from an
# archive without tones, so these are nats a frame above one broad Gaussian of the archive.
FIRST_CUT_OFF = 3.0
SECOND_CUT_OFF = 5.0

_COMPONENTS = 32
_TRAINING_FRAMES = 20_000
_TURN_FRAMES = 100
_LOUD_RANGE_DB = 30


BACKGROUND_CALLS = 10
_ORDINARY_SHARE = 0.75
_FRAMES = 3000


@dataclass(frozen=True, eq=False)
class Session:
    """What is kept of one call.

    A turn is (frames, 24): the level in dB, then cepstra 1 to 23. A frame stands for `frame_s`.
    """

    turns: tuple[Floats, ...] = field(repr=False)  # biometric data, so kept out of logs
    frame_s: float = FRAME_S

    @property
    def speech_s(self) -> float:
        return self.frame_s * sum(map(len, self.turns))

    @property
    def cepstra(self) -> Floats:
        """Without the level. The mean stays in: the paper expects callers to keep their phones."""
        return np.vstack([turn[:, 1:] for turn in self.turns])


def session_of(turns: Iterable[Floats]) -> Session:
    """From mono samples, one array a recording. A lone recording is cut at its long pauses."""
    recordings = [frames_of(samples) for samples in turns]
    pause_s = LONG_PAUSE_S if len(recordings) == 1 else math.inf
    found = [turn for frames in recordings for turn in _turns(frames, pause_s)]
    step = max(1, math.ceil(sum(map(len, found)) / MAX_FRAMES))
    return Session(tuple(turn[::step].copy() for turn in found), step * FRAME_S)


def frames_of(samples: Floats) -> Floats:
    blocks = [np.zeros((0, 24), np.float32)]
    for start in range(0, len(samples) - _WINDOW + 1, _BLOCK):
        block = samples[start : start + _BLOCK + _WINDOW - _HOP]
        frames = telephone_mfcc(block)
        frames[:, 0] = 10 * np.log10(sliding_window_view(block, _WINDOW)[::_HOP].var(1) + 1e-10)
        blocks.append(frames)
    return np.vstack(blocks)


def _turns(frames: Floats, pause_s: float) -> list[Floats]:
    sounding = _sounding(frames[:, 0])
    edge = round(EDGE_SILENCE_S / FRAME_S)
    runs = np.split(sounding, 1 + np.flatnonzero(np.diff(sounding) * FRAME_S > pause_s))
    return [frames[max(0, run[0] - edge) : run[-1] + 1 + edge] for run in runs if len(run)]


def _sounding(levels_db: Floats) -> Integers:
    """The frames that are not silence."""
    if len(levels_db) < _CLICK_FRAMES:
        return np.zeros(0, int)
    levels_db = median_filter(levels_db, _CLICK_FRAMES)
    noise_db, peak_db = np.percentile(levels_db, [10, 100])
    rise_db = max(_MIN_RANGE_DB, _RISE * (peak_db - noise_db))
    return np.flatnonzero(levels_db > max(noise_db + rise_db, peak_db - _MAX_RANGE_DB, _SILENT_DB))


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


def background_frames(sessions: Sequence[Session]) -> Floats:
    each = max(1, _FRAMES // len(sessions))
    return np.vstack([thinned(session.cepstra, each) for session in sessions])


def varied_and_ordinary(sessions: Sequence[Session]) -> list[Session]:
    """Set the oddest calls aside, then keep taking the one least like those already taken."""
    if len(sessions) <= BACKGROUND_CALLS:
        return list(sessions)
    voices = (session.cepstra for session in sessions)
    shapes = np.array([np.hstack([frames.mean(axis=0), frames.std(axis=0)]) for frames in voices])
    shapes = (shapes - np.median(shapes, axis=0)) / (shapes.std(axis=0) + 1e-6)
    count = max(BACKGROUND_CALLS, int(_ORDINARY_SHARE * len(sessions)))
    ordinary = np.argsort(np.linalg.norm(shapes, axis=1), kind="stable")[:count]
    distances = np.full(count, np.inf)
    chosen = []
    for _ in range(BACKGROUND_CALLS):
        place = int(distances.argmax())
        chosen.append(int(ordinary[place]))
        to_newest = np.linalg.norm(shapes[ordinary] - shapes[chosen[-1]], axis=1)
        distances = np.minimum(distances, to_newest)
        distances[place] = -1
    return [sessions[place] for place in chosen]
