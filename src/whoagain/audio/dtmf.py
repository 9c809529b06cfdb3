"""DTMF detection. VAD passes over keypad tones, except just after speech."""

import numpy as np
from scipy.fft import rfft, rfftfreq

from whoagain.arrays import Flags, Floats
from whoagain.audio.decoding import SAMPLE_RATE_HZ
from whoagain.parameters import DTMF

ROWS_HZ = (697, 770, 852, 941)
COLUMNS_HZ = (1209, 1336, 1477, 1633)


def is_dtmf(frames: Floats) -> Flags:
    """For (frames, samples). Two frames in a row must hold one key, as a vowel hardly ever does."""
    powers = np.abs(rfft(frames * np.hanning(frames.shape[1]).astype(np.float32))) ** 2
    pitches_hz = rfftfreq(frames.shape[1], 1 / SAMPLE_RATE_HZ)
    bands = np.abs(pitches_hz[:, None] - (*ROWS_HZ, *COLUMNS_HZ)) <= DTMF.tolerance_hz
    rows, columns = np.hsplit(powers @ bands / (powers.sum(axis=1, keepdims=True) + 1e-12), 2)
    low, high = rows.max(axis=1), columns.max(axis=1)
    pressed = (low + high > DTMF.both_share) & (np.minimum(low, high) > DTMF.each_share)
    keys = rows.argmax(axis=1) * len(COLUMNS_HZ) + columns.argmax(axis=1)
    held = pressed[1:] & pressed[:-1] & (keys[1:] == keys[:-1])
    flags: Flags = np.append(held, False) | np.append(False, held)
    return flags
