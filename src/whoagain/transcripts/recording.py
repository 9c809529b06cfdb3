"""Hear the voice of each phrase in a conversation's recording."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from whoagain.errors import InputError
from whoagain.formats.transcripts.times import short_clock
from whoagain.signals.runtime import threads
from whoagain.signals.voice.soundtrack import Soundtrack
from whoagain.signals.voice.speech import FRAME_S, SpeechFinder
from whoagain.signals.voice.voices import Voices, without_shortness
from whoagain.transcripts.phrases import phrase_frames

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers
    from whoagain.signals.voice.encoders import VoiceEncoder
    from whoagain.transcripts.scoring import Progress

    _Phrase = tuple[int, Integers]  # its line, and its frames

# Whisper's last segment may run to the end of its 30 s window, whatever the sound does.
_MAX_LATE_S = 30
_MAX_LATE_SHARE = 0.25
_MIN_SPEECH_SHARE = 0.2
_MIN_TRANSCRIBED_SHARE = 0.5
_PHRASES_AT_ONCE = 64
_SCRAPS = 48
_SCRAP_FRAMES = 8
_LONG_FRAMES = 40

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recording:
    """An audio or video file. No `jobs` means one thread for each core."""

    path: Path
    encoder: VoiceEncoder
    jobs: int | None = None

    def soundtrack(self, spans: Floats, source: str) -> Soundtrack:
        """It must fit the `spans` of the words of `source`."""
        found = Soundtrack.listen(self.path, SpeechFinder())
        middles_s = spans.mean(axis=1)[~np.isnan(spans).any(axis=1)]
        late_s, end_s = middles_s - found.duration_s, float(np.nanmax(spans))
        times = f"it runs to {short_clock(end_s)}, but {self.path} lasts "
        times += short_clock(found.duration_s)
        if late_s.max() > _MAX_LATE_S or (late_s > 0).mean() > _MAX_LATE_SHARE:
            raise InputError(source, f"{times}; is that its recording?")
        speech = found.any_speech
        if speech[(middles_s[late_s < 0] / FRAME_S).astype(int)].mean() < _MIN_SPEECH_SHARE:
            raise InputError(source, f"{self.path} has hardly any speech where it has words")
        if speech[: round(end_s / FRAME_S)].sum() < _MIN_TRANSCRIBED_SHARE * speech.sum():
            _logger.warning("%s: %s; is that its recording?", source, times)
        if found.channels:
            _logger.info("%s: the parties have their own channels, which are used", self.path)
        elif found.was_mixed:
            _logger.info("%s: its channels hold the same voices, so it is read as mono", self.path)
        return found

    def voices(
        self, soundtrack: Soundtrack, spans: Floats, starts: Integers, progress: Progress | None
    ) -> Voices:
        """`starts` has the first word of each phrase."""
        phrases = list(phrase_frames(starts, spans, soundtrack.speech))
        heard = [number for number, (_, frames) in enumerate(phrases) if len(frames)]
        wanted = [phrases[number] for number in heard]
        cut_from, scraps = _scraps(wanted)
        sounds = soundtrack.sounds(wanted + scraps)
        found: dict[int, Floats] = {}
        with threads(self.jobs) as pool:
            while batch := dict(islice(sounds, _PHRASES_AT_ONCE)):
                found.update(zip(batch, pool.map(self.encoder.embed, batch.values()), strict=True))
                if progress:
                    progress(len(found), len(heard) + len(scraps))
        vectors: Floats = np.zeros((len(phrases), len(found.get(0, ()))))
        seconds = np.zeros(len(phrases))
        for place, number in enumerate(heard):
            vectors[number], seconds[number] = found[place], len(wanted[place][1]) * FRAME_S
        if scraps:
            short = np.array([found[len(heard) + place] for place in range(len(scraps))])
            vectors = without_shortness(vectors, short, vectors[heard][cut_from])
        return Voices(vectors, seconds, np.array([line for line, _ in phrases]))


def _scraps(phrases: list[_Phrase]) -> tuple[list[int], list[_Phrase]]:
    """Short pieces of long phrases, from all over the recording, and the phrase of each."""
    every = [
        (number, (line, frames[first : first + _SCRAP_FRAMES]))
        for number, (line, frames) in enumerate(phrases)
        if len(frames) >= _LONG_FRAMES
        for first in range(0, len(frames) - _SCRAP_FRAMES, _SCRAP_FRAMES)
    ]
    chosen = every[:: len(every) // _SCRAPS][:_SCRAPS] if len(every) >= _SCRAPS else []
    return [number for number, _ in chosen], [scrap for _, scrap in chosen]
