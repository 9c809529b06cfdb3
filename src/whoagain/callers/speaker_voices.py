"""Make a voiceprint of each speaker of a labelled transcript, from their clear speech alone."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from whoagain.callers.recordings import Skipped
from whoagain.callers.tracks import MAX_SPEECH_S
from whoagain.errors import InputError
from whoagain.formats.audio import SAMPLE_RATE_HZ, read_blocks
from whoagain.formats.files import naming_failures
from whoagain.records import Utterance, Voiceprint
from whoagain.signals.voice.soundtrack import Soundtrack, excerpts
from whoagain.signals.voice.speech import FRAME_S, SpeechFinder
from whoagain.signals.voice.voices import Voices
from whoagain.transcripts.phrases import break_odds, phrase_frames, phrase_starts
from whoagain.transcripts.timeline import word_counts, word_spans

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers
    from whoagain.signals.voice.encoders import VoiceEncoder

MIN_ENROLLED_S = 3.0

_CLEAR_CONFIDENCE = 0.8
_MIN_PHRASE_S = 0.6  # a lone "yes" is the likeliest to be somebody else's
_MAX_STRAY_SHARE = 0.3
_MAX_LIKENESS_OF_TWO = 0.85  # among training speakers, two reached .81, and one fell to .90
_TOO_LITTLE = Skipped(f"less than {MIN_ENROLLED_S:g} s of clear speech")


@dataclass(frozen=True, eq=False)
class SpeakerVoice:
    """`moment_s` is a time at which they plainly speak, and `spans_s` has all their phrases."""

    voiceprint: Voiceprint
    moment_s: float
    spans_s: Floats

    def speaks_at(self, time_s: float) -> bool:
        return bool(((self.spans_s[:, 0] <= time_s) & (time_s <= self.spans_s[:, 1])).any())


@dataclass(frozen=True)
class Speakers:
    """The `voices` of a recording, by label. Its `digest` is the same wherever it is moved."""

    recording: Path
    digest: str
    voices: dict[str, SpeakerVoice | Skipped]


@dataclass(frozen=True, eq=False)
class _Phrase:
    speaker: str
    is_sure: bool
    line: int
    frames: Integers
    samples: Floats | None = None
    vector: Floats | None = None

    @property
    def seconds(self) -> float:
        return len(self.frames) * FRAME_S


def hear_speakers(rows: Sequence[Utterance], recording: Path, encoder: VoiceEncoder) -> Speakers:
    rows = [row for row in rows if row.spoken and row.speaker]
    if not any(row.start_s is not None for row in rows):
        raise InputError(recording, "its transcript has no times, so no voice can be found")
    soundtrack = Soundtrack.listen(recording, SpeechFinder())
    phrases = _phrases(rows, soundtrack)
    by_speaker = {
        name: [each for each in phrases if each.speaker == name]
        for name in dict.fromkeys(str(row.speaker) for row in rows)
    }
    chosen = [each for own in by_speaker.values() for each in _clearest(own)]
    heard = _heard(chosen, soundtrack, encoder)
    voices: dict[str, SpeakerVoice | Skipped] = {}
    kept: dict[str, list[_Phrase]] = {}
    for name in sorted(by_speaker, key=lambda name: -_seconds(by_speaker[name])):
        own = _one_voice([each for each in heard if each.speaker == name], kept)
        if isinstance(own, Skipped):
            voices[name] = own
        else:
            voices[name], kept[name] = _voice(own, by_speaker[name], encoder), own
    with naming_failures(recording), recording.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:12]
    return Speakers(recording, digest, {name: voices[name] for name in by_speaker})


def _phrases(rows: Sequence[Utterance], soundtrack: Soundtrack) -> list[_Phrase]:
    """Each has only the frames in which nobody else speaks."""
    spans = word_spans(rows, soundtrack.any_speech)
    owners = np.repeat(np.arange(len(rows)), word_counts(rows))
    starts = phrase_starts(np.diff(owners, prepend=-1) > 0, spans, break_odds(rows, spans, None))
    found = zip(owners[starts], phrase_frames(starts, spans, soundtrack.speech), strict=True)
    return [
        _Phrase(str(rows[row].speaker), (rows[row].confidence or 1) >= _CLEAR_CONFIDENCE, *where)
        for row, where in found
        if len(where[1])
    ]


def _clearest(own: Sequence[_Phrase]) -> list[_Phrase]:
    best = sorted(own, key=lambda each: (not each.is_sure, -each.seconds))
    best = [each for each in best if each.seconds >= _MIN_PHRASE_S]
    return best[: int((np.cumsum([each.seconds for each in best]) <= MAX_SPEECH_S).sum())]


def _heard(
    phrases: Sequence[_Phrase], soundtrack: Soundtrack, encoder: VoiceEncoder
) -> list[_Phrase]:
    """In the telephone band, as every call in a store is."""
    own = list(soundtrack.channels)
    lines = (b[own] if own else b.mean(axis=0, keepdims=True) for b in read_blocks(soundtrack.path))
    return [
        replace(phrases[number], samples=samples, vector=encoder.embed(samples))
        for number, samples in excerpts(lines, [(each.line, each.frames) for each in phrases])
    ]


def _one_voice(own: list[_Phrase], others: dict[str, list[_Phrase]]) -> list[_Phrase] | Skipped:
    """A label can cover two people, and a person can have two labels. Neither may be stored."""
    if _seconds(own) < MIN_ENROLLED_S:
        return _TOO_LITTLE
    main = _main_voice(own)
    if _seconds(main) < (1 - _MAX_STRAY_SHARE) * _seconds(own):
        return Skipped("its lines hold more than one voice")
    if _seconds(main) < MIN_ENROLLED_S:
        return _TOO_LITTLE
    for name, theirs in others.items():
        both = [*main, *theirs]
        if len(_main_voice(both)) == len(both) and not _plainly_differ(main, theirs):
            return Skipped(f"it sounds the same as {name}")
    return main


def _plainly_differ(first: Sequence[_Phrase], second: Sequence[_Phrase]) -> bool:
    """Clustering takes a short or noisy voice for its neighbour, but here the labels are known."""
    if min(len(first), len(second)) < 2:
        return False
    a, b = (np.array([each.vector for each in own]) for own in (first, second))
    within = [max((own @ own.T)[np.triu_indices(len(own), 1)].mean(), 0) for own in (a, b)]
    return bool((a @ b.T).mean() < _MAX_LIKENESS_OF_TWO * np.sqrt(np.prod(within)))


def _main_voice(phrases: Sequence[_Phrase]) -> list[_Phrase]:
    vectors, seconds, lines = (
        np.array([getattr(each, name) for each in phrases])
        for name in ("vector", "seconds", "line")
    )
    labels = Voices(vectors, seconds, lines).guess(1, 2)
    return [*compress(phrases, labels == np.bincount(labels, seconds).argmax())]


def _voice(clear: list[_Phrase], every: list[_Phrase], encoder: VoiceEncoder) -> SpeakerVoice:
    speech = np.concatenate([each.samples for each in clear if each.samples is not None])
    longest = max(clear, key=lambda each: each.seconds).frames
    return SpeakerVoice(
        Voiceprint(encoder.embed(speech), encoder.stamp, len(speech) / SAMPLE_RATE_HZ),
        round(float(longest[len(longest) // 2]) * FRAME_S, 1),
        np.array([each.frames[[0, -1]] for each in every]) * FRAME_S,
    )


def _seconds(phrases: Sequence[_Phrase]) -> float:
    return sum(each.seconds for each in phrases)
