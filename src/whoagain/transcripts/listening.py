"""Line a conversation up with its recording or its diarization, and gather their evidence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from whoagain.errors import InputError
from whoagain.formats.transcripts.times import short_clock
from whoagain.signals.diarization import Diarization
from whoagain.transcripts.phrases import break_odds, phrase_starts
from whoagain.transcripts.segmenting import Segmentation
from whoagain.transcripts.sound import Signal, Sound
from whoagain.transcripts.speakers import constraints_of
from whoagain.transcripts.timeline import word_counts, word_spans

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers, Utterance
    from whoagain.signals.words.model import TextModel
    from whoagain.transcripts.recording import Recording
    from whoagain.transcripts.scoring import Progress
    from whoagain.transcripts.speaker_range import SpeakerRange

_MIN_COVERED_SHARE = 0.5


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
    ) -> tuple[Segmentation, Sound]:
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
        sound = Sound(signals, guessed, opens[starts], diarization)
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
