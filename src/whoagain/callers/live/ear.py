"""Gather the speech of one side of a call as its sound arrives."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import soxr

from whoagain.callers.tracks import MAX_SPEECH_S
from whoagain.formats.audio import SAMPLE_RATE_HZ, TELEPHONE_RATE_HZ
from whoagain.records import Voiceprint
from whoagain.signals.voice.speech import FRAME_SAMPLES, SpeechFinder, framed

if TYPE_CHECKING:
    from whoagain.records import Floats
    from whoagain.signals.voice.encoders import VoiceEncoder

# The detector keeps no state, so it judges each step with some of the sound on either side.
_BEFORE_FRAMES, _STEP_FRAMES, _AFTER_FRAMES = 64, 32, 6


class Ear:
    """What it gathers does not depend on how the sound was cut into packets."""

    def __init__(self, finder: SpeechFinder, rate_hz: int) -> None:
        self._finder = finder
        # Through the telephone band, like the stored calls.
        self._narrow = soxr.ResampleStream(rate_hz, TELEPHONE_RATE_HZ, 1)
        self._widen = soxr.ResampleStream(TELEPHONE_RATE_HZ, SAMPLE_RATE_HZ, 1)
        self._window: Floats = np.zeros(_BEFORE_FRAMES * FRAME_SAMPLES, np.float32)
        self._speech: Floats = np.zeros(0, np.float32)

    @property
    def speech_s(self) -> float:
        return len(self._speech) / SAMPLE_RATE_HZ

    def hear(self, samples: Floats, last: bool = False) -> None:
        """Mono float32. Once it has all the speech that a voiceprint can use, this is free."""
        if self.speech_s >= MAX_SPEECH_S:
            return
        wide = self._widen.resample_chunk(self._narrow.resample_chunk(samples, last), last)
        self._window = np.concatenate([self._window, wide])
        frames = _BEFORE_FRAMES + _STEP_FRAMES + _AFTER_FRAMES
        while len(self._window) >= frames * FRAME_SAMPLES:
            self._gather(framed(self._window)[:frames], _STEP_FRAMES)
            self._window = self._window[_STEP_FRAMES * FRAME_SAMPLES :]
        if last:
            self._gather(framed(self._window), frames)

    def voiceprint(self, encoder: VoiceEncoder, speech_s: float) -> Voiceprint:
        """Of that much of the speech, from its start."""
        speech = self._speech[: round(speech_s * SAMPLE_RATE_HZ)]
        return Voiceprint(encoder.embed(speech), encoder.stamp, len(speech) / SAMPLE_RATE_HZ)

    def _gather(self, frames: Floats, count: int) -> None:
        judged = slice(_BEFORE_FRAMES, _BEFORE_FRAMES + count)
        speech = frames[judged][self._finder.is_speech(frames)[judged]]
        self._speech = np.append(self._speech, speech)[: MAX_SPEECH_S * SAMPLE_RATE_HZ]
