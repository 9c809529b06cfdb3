"""Turn a call's samples into turns of cepstra, with little silence at their edges (2.2.3)."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import median_filter

from whoagain.formats.audio import SAMPLE_RATE_HZ
from whoagain.signals.voice.features import telephone_mfcc

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers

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
