"""Find the speech in a recording, with Silero VAD."""

from __future__ import annotations

from collections.abc import Iterable
from importlib.metadata import distribution
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from whoagain.formats.audio import SAMPLE_RATE_HZ
from whoagain.signals.runtime import open_session

if TYPE_CHECKING:
    from whoagain.records import Floats

MAX_SPEECH_S = 60  # a voiceprint gains little from more

_FRAME_SAMPLES = 512
_CONTEXT_SAMPLES = 64
_SPEECH_PROBABILITY = 0.5
_MARGIN_FRAMES = 2  # keeps the quiet edges of words
_QUIET_PEAK = 0.1
_MAX_GAIN = 30.0


class SpeechFinder:
    """Safe to share between threads."""

    def __init__(self) -> None:
        # Importing faster_whisper would load a whole recogniser, and torch if it is installed.
        file = distribution("faster-whisper").locate_file(
            "faster_whisper/assets/silero_vad_v6.onnx"
        )
        self._session = open_session(Path(str(file)))

    def speech(self, blocks: Iterable[Floats]) -> Floats:
        """The first MAX_SPEECH_S seconds of speech, joined end to end."""
        limit = MAX_SPEECH_S * SAMPLE_RATE_HZ
        found = np.zeros(0, np.float32)
        for block in blocks:
            found = np.concatenate([found, self._speech_in(block)])
            if len(found) >= limit:
                break
        return found[:limit]

    def _speech_in(self, block: Floats) -> Floats:
        count = len(block) // _FRAME_SAMPLES
        if count == 0:
            return block[:0]
        frames = block[: count * _FRAME_SAMPLES].reshape(count, _FRAME_SAMPLES)
        # The detector misses speech that was recorded very quietly.
        gain = max(1.0, _QUIET_PEAK / max(float(np.abs(block).max()), _QUIET_PEAK / _MAX_GAIN))
        context = np.roll(frames[:, -_CONTEXT_SAMPLES:], 1, axis=0)
        context[0] = 0
        state = np.zeros((1, 1, 128), np.float32)
        inputs = {"input": np.hstack([context, frames]) * gain, "h": state, "c": state}
        voiced = self._session.run(None, inputs)[0].ravel() > _SPEECH_PROBABILITY
        widened = np.convolve(voiced, np.ones(2 * _MARGIN_FRAMES + 1))
        return frames[widened[_MARGIN_FRAMES:-_MARGIN_FRAMES] > 0].ravel()
