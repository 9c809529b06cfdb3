"""Name a transcript's speakers from a store, so that one person has one label across files.

Each speaker is stored as a call: a side of the recording, known again by a moment when they speak.
"""

from __future__ import annotations

import hashlib
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, compress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from whoagain.audio.decoding import SAMPLE_RATE_HZ, read_blocks
from whoagain.audio.frontend import MAX_SPEECH_S, Soundtrack, excerpts
from whoagain.audio.vad import FRAME_S, Vad
from whoagain.diarization.alignment import word_counts, word_spans
from whoagain.diarization.labels import renamed
from whoagain.diarization.result import LabelResult
from whoagain.diarization.segmentation import break_odds, phrase_frames, phrase_starts
from whoagain.diarization.speaker_clustering import SegmentEmbeddings
from whoagain.errors import InputError
from whoagain.linking.calls import SPEAKER_ID, speaker_id
from whoagain.linking.options import LinkOptions
from whoagain.records import Call, Embedding, Skipped, Utterance
from whoagain.runtime.files import naming_failures
from whoagain.runtime.paths import located
from whoagain.store.queries import StoredCall
from whoagain.store.store import Store

if TYPE_CHECKING:
    from whoagain.embedding.models import VoiceEncoder
    from whoagain.records import Floats, Integers


# What programs call a speaker whose name they do not know.
_ANONYMOUS = re.compile(r"(channel \d+ )?(speaker|spk|channel|ch|caller)?[ _-]?(\d+|[a-z])", re.I)

_Refs = dict[str, str | Skipped]
"""For each label of a recording, its call in the store."""


MIN_ENROLLED_S = 3.0

_CLEAR_CONFIDENCE = 0.8
_MIN_PHRASE_S = 0.6  # a lone "yes" is the likeliest to be somebody else's
_MAX_STRAY_SHARE = 0.3
_MAX_LIKENESS_OF_TWO = 0.85  # among training speakers, two reached .81, and one fell to .90
_TOO_LITTLE = Skipped(f"less than {MIN_ENROLLED_S:g} s of clear speech")


_logger = logging.getLogger(__name__)


def name_speakers(
    result: LabelResult,
    *,
    audio: str | PathLike[str],
    store: str | PathLike[str],
    voice_model: str | PathLike[str] | None = None,
) -> LabelResult:
    """Give each speaker the name or the id that their voice has in a store, which remembers them.

    Args:
        result: What `label` answered, for one conversation with times. Real names in it are kept.
        audio: The conversation's recording.
        store: A SQLite file or a PostgreSQL URL, made if need be.
        voice_model: As in `link`. Left out, it is the store's own.

    Raises:
        InputError: The recording, the model or the store cannot be used.
    """
    if len(result.transcripts) > 1:
        raise InputError(audio, f"it cannot hold all {len(result.transcripts)} conversations")
    with Store(store, create=True) as opened:
        namer = Namer(opened, voice_model)
        speakers = hear_speakers(result.utterances, located(audio), namer.model.encoder)
        (names,) = namer.names([speakers])
    return replace(result, transcripts=renamed(result.transcripts, names))


class Namer:
    """`model` is the store's, and so the one that must hear the speakers."""

    def __init__(self, store: Store, voice_model: str | PathLike[str] | None = None) -> None:
        self._store = store
        self._options = LinkOptions(voice_model)
        self.model = store.voice_model(voice_model)
        store.warn_if_new()

    def names(self, recordings: Sequence[Speakers]) -> list[dict[str, str]]:
        """For each recording, what its labels become. All are stored before any is named."""
        earlier = defaultdict[str, list[StoredCall]](list)
        for row in self._store.calls():
            if match := SPEAKER_ID.search(row.call.id):
                earlier[match["digest"]].append(row)
        refs = [self._stored(each, earlier[each.digest]) for each in recordings]
        self._store.relink()
        rows = self._kept_apart(refs)
        given = {each.id: each.name for each in self._store.callers()}
        return [
            _names(each.recording, own, rows, given)
            for each, own in zip(recordings, refs, strict=True)
        ]

    def _stored(self, speakers: Speakers, earlier: list[StoredCall]) -> _Refs:
        """`earlier` has the recording's stored speakers, and gains the new ones."""
        refs: _Refs = {}
        for label, voice in speakers.voices.items():
            if isinstance(voice, Skipped):
                refs[label] = voice
                continue
            theirs = [row for row in earlier if row.ref not in refs.values()]
            row = _same_speaker(voice, theirs) or self._store.add(
                Call(
                    speaker_id(speakers.recording, speakers.digest, voice.moment_s),
                    speakers.recording,
                    channel=1 + max((row.call.channel or 0 for row in earlier), default=0),
                ),
                voice.embedding,
                self._options,
            )
            if isinstance(row, StoredCall) and row not in earlier:
                earlier.append(row)
            refs[label] = row.ref if isinstance(row, StoredCall) else Skipped(row.note)
        return refs

    def _kept_apart(self, refs: Sequence[_Refs]) -> dict[str, StoredCall]:
        """The store's calls, once no two voices of a recording are one caller by our own guess."""
        pairs = {
            pair
            for own in refs
            for pair in combinations((ref for ref in own.values() if isinstance(ref, str)), 2)
        }
        while True:
            rows = {row.ref: row for row in self._store.calls()}
            joined = (
                (a, b)
                for a, b in sorted(pairs)
                if a in rows and b in rows and rows[a].caller == rows[b].caller is not None
            )
            if not (pair := next(joined, None)):
                return rows
            pairs.remove(pair)
            decided = (each for each in self._store.decisions() if not each.undone)
            if not any({*pair} <= {*each.together} for each in decided):
                self._store.different(*pair)


def _same_speaker(voice: SpeakerVoice, rows: Sequence[StoredCall]) -> StoredCall | None:
    """Labels change with the options and with corrections, but who spoke when does not."""
    moments = [(float(m["moment"]), row) for row in rows if (m := SPEAKER_ID.search(row.call.id))]
    moments.sort(key=lambda each: each[0] != voice.moment_s)
    return next((row for moment_s, row in moments if voice.speaks_at(moment_s)), None)


def _names(
    recording: Path, refs: _Refs, rows: Mapping[str, StoredCall], given: Mapping[str, str | None]
) -> dict[str, str]:
    callers = {}
    for label, ref in refs.items():
        row = None if isinstance(ref, Skipped) else rows.get(ref)
        if row is None or row.caller is None:
            note = ref.note if isinstance(ref, Skipped) else "no longer stored"
            _logger.warning("%s: %s is left out of the store: %s", recording, label, note)
        elif not _ANONYMOUS.fullmatch(label):
            _logger.info("%s: %s is %s in the store", recording, label, row.caller)
        else:
            callers[label] = row.caller
            if row.maybe_caller:
                _logger.warning("%s: %s may be %s", recording, row.caller, row.maybe_caller)
    # Two people with one name go by their ids.
    uses = Counter(label.casefold() for label in refs.keys() - callers.keys())
    uses.update((given.get(id_) or id_).casefold() for id_ in set(callers.values()))
    return {
        label: name if (name := given.get(id_)) and uses[name.casefold()] == 1 else id_
        for label, id_ in callers.items()
    }


@dataclass(frozen=True, eq=False)
class SpeakerVoice:
    """`moment_s` is a time at which they plainly speak, and `spans_s` has all their phrases."""

    embedding: Embedding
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
    soundtrack = Soundtrack.listen(recording, Vad())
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
    labels = SegmentEmbeddings(vectors, seconds, lines).guess(1, 2)
    return [*compress(phrases, labels == np.bincount(labels, seconds).argmax())]


def _voice(clear: list[_Phrase], every: list[_Phrase], encoder: VoiceEncoder) -> SpeakerVoice:
    speech = np.concatenate([each.samples for each in clear if each.samples is not None])
    longest = max(clear, key=lambda each: each.seconds).frames
    return SpeakerVoice(
        Embedding(encoder.embed(speech), encoder.stamp, len(speech) / SAMPLE_RATE_HZ),
        round(float(longest[len(longest) // 2]) * FRAME_S, 1),
        np.array([each.frames[[0, -1]] for each in every]) * FRAME_S,
    )


def _seconds(phrases: Sequence[_Phrase]) -> float:
    return sum(each.seconds for each in phrases)
