"""Line a conversation up with its recording or its diarization, and gather their evidence."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from whoagain.audio.frontend import Soundtrack
from whoagain.audio.vad import FRAME_S, Vad
from whoagain.diarization.acoustic import AcousticEvidence, Diarization, Signal
from whoagain.diarization.alignment import word_counts, word_spans
from whoagain.diarization.labels import constraints_of
from whoagain.diarization.segmentation import break_odds, phrase_frames, phrase_starts
from whoagain.diarization.speaker_clustering import SegmentEmbeddings, compensate_duration
from whoagain.errors import InputError
from whoagain.formats.transcripts.syntax import short_clock
from whoagain.runtime.executors import threads
from whoagain.text.sentences import Segmentation

if TYPE_CHECKING:
    from whoagain.diarization.labels import SpeakerRange
    from whoagain.embedding.models import VoiceEncoder
    from whoagain.records import Floats, Integers, Progress, Utterance
    from whoagain.text.model import TextModel

    _Phrase = tuple[int, Integers]


_MIN_COVERED_SHARE = 0.5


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
class Listening:
    """What there is of one conversation beside its transcript. `source` names that in errors."""

    source: str
    recording: Recording | None
    turns: Sequence[Utterance] | None

    def hear(
        self,
        by_text: Segmentation,
        can_split: bool,
        speakers: SpeakerRange,
        model: TextModel | None,
        progress: Progress | None = None,
    ) -> tuple[Segmentation, AcousticEvidence]:
        """The utterances, cut again where the voice changes, and the evidence for them."""
        rows = [row for row in by_text.rows if row.spoken]
        if np.isnan(word_spans(rows)).mean() > 1 - _MIN_COVERED_SHARE:
            raise InputError(
                self.source,
                "it has no times, so it cannot be lined up with the sound; use a timed format "
                "such as SRT or Whisper's JSON, or go by the words alone",
            )
        spans, soundtrack = word_spans(rows), None
        if self.recording:
            soundtrack = self.recording.soundtrack(spans, self.source)
            spans = word_spans(rows, soundtrack.any_speech)
        opens = np.zeros(len(spans), bool)
        opens[np.cumsum([0, *word_counts(by_text.utterances)[:-1]])] = True
        odds = break_odds(rows, spans, model if can_split else None)

        starts = phrase_starts(opens, spans, odds) if soundtrack else np.arange(len(spans))
        diarization = self._diarization(self.turns, spans, starts) if self.turns else None
        signals: list[Signal] = [diarization] if diarization else []
        if self.recording and soundtrack:
            signals.append(self.recording.voices(soundtrack, spans, starts, progress))
        fewest = constraints_of(by_text.utterances, speakers).fewest
        guessed = signals[0].guess(fewest, max(speakers.most, fewest))
        sound = AcousticEvidence(signals, guessed, opens[starts], diarization)
        if not can_split:
            return by_text, sound
        is_open = np.repeat([row.speaker is None for row in rows], word_counts(rows))
        opens[starts] |= sound.changes(odds[starts]) & is_open[starts]
        return Segmentation.at(by_text.rows, opens), replace(sound, opens=opens[starts])

    def _diarization(
        self, turns: Sequence[Utterance], spans: Floats, starts: Integers
    ) -> Diarization:
        diarization = Diarization(turns, spans, starts)
        if diarization.weights.any(axis=1).mean() < _MIN_COVERED_SHARE:
            last_s = max(turn.end_s or 0 for turn in turns)
            raise InputError(
                self.source,
                f"the diarization, which ends at {short_clock(last_s)}, has nobody speaking "
                f"during most of it, up to {short_clock(float(np.nanmax(spans)))}; "
                "is it this one's?",
            )
        return diarization


@dataclass(frozen=True)
class Recording:
    """An audio or video file. No `jobs` means one thread for each core."""

    path: Path
    encoder: VoiceEncoder
    jobs: int | None = None

    def soundtrack(self, spans: Floats, source: str) -> Soundtrack:
        """It must fit the `spans` of the words of `source`."""
        found = Soundtrack.listen(self.path, Vad())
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
    ) -> SegmentEmbeddings:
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
            vectors = compensate_duration(vectors, short, vectors[heard][cut_from])
        return SegmentEmbeddings(vectors, seconds, np.array([line for line, _ in phrases]))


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
