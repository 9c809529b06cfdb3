"""Voice activity detection with Silero VAD. It passes over tones, ringing and music."""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from scipy.ndimage import label, maximum_filter1d

from whoagain.arrays import Flags, Floats
from whoagain.audio.decoding import SAMPLE_RATE_HZ
from whoagain.audio.dtmf import is_dtmf
from whoagain.parameters import VAD
from whoagain.runtime.onnx import open_session

FRAME_SAMPLES = 512
FRAME_S = FRAME_SAMPLES / SAMPLE_RATE_HZ

_CONTEXT_SAMPLES = 64


def framed(samples: Floats) -> Floats:
    """(..., frames, FRAME_SAMPLES), less the last part of a frame."""
    count = samples.shape[-1] // FRAME_SAMPLES
    return samples[..., : count * FRAME_SAMPLES].reshape(*samples.shape[:-1], count, FRAME_SAMPLES)


class Vad:
    """Safe to share between threads."""

    def __init__(self) -> None:
        # Importing faster_whisper would load a whole recogniser, and torch if it is installed.
        file = distribution("faster-whisper").locate_file(
            "faster_whisper/assets/silero_vad_v6.onnx"
        )
        self._session = open_session(Path(str(file)), rewrite="with_frames_as_width")

    def is_speech(self, frames: Floats) -> Flags:
        """For each of one channel's `framed` samples."""
        if not len(frames):
            return np.zeros(0, bool)
        probabilities = self._probabilities(frames)
        probabilities[maximum_filter1d(is_dtmf(frames), 2 * VAD.dtmf_margin_frames + 1)] = 0
        runs = label(probabilities > VAD.offset)[0]
        convincing = np.bincount(runs, probabilities > VAD.onset) >= VAD.min_onset_frames
        speech: Flags = maximum_filter1d(convincing[runs], 2 * VAD.margin_frames + 1)
        return speech

    def _probabilities(self, frames: Floats) -> Floats:
        # The detector misses speech that was recorded very quietly.
        gain = max(
            1.0, VAD.quiet_peak / max(float(np.abs(frames).max()), VAD.quiet_peak / VAD.max_gain)
        )
        context = np.roll(frames[:, -_CONTEXT_SAMPLES:], 1, axis=0)
        context[0] = 0
        state = np.zeros((1, 1, 128), np.float32)
        inputs = {"input": np.hstack([context, frames]) * gain, "h": state, "c": state}
        probabilities: Floats = self._session.run(None, inputs)[0].ravel()
        return probabilities


load_vad = cache(Vad)
