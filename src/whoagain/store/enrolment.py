"""Enrolment: a `Speaker` for each label of a transcript, if it is safe to store as one person.

A label can cover two people, and a person can have two labels. Neither may be stored.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from whoagain.arrays import Flags, Floats
from whoagain.audio.frontend import scan
from whoagain.diarization.diarizer import Diarization, Diarizer
from whoagain.embedding.extractor import Extractor
from whoagain.embedding.models import VoiceModel
from whoagain.errors import InputError
from whoagain.parameters import ENROLMENT
from whoagain.records import UNKNOWN, Skipped, Speaker, Transcript, Utterance
from whoagain.runtime.files import sha256_of


@dataclass(frozen=True)
class Enrolment:
    """The `speakers` of a recording, by label. Its `digest` is the same wherever it is moved."""

    recording: Path
    digest: str
    speakers: dict[str, Speaker | Skipped]


def enrol(rows: Sequence[Utterance], path: Path, model: VoiceModel) -> Enrolment:
    rows = [row for row in rows if row.spoken and row.speaker]
    if not any(row.start_s is not None for row in rows):
        raise InputError(path, "its transcript has no times, so no voice can be found")
    names, diarizer = Transcript(tuple(rows)).speakers, Diarizer(Extractor(model))
    whole = Diarization.of_transcript(scan(path), rows)
    checked = diarizer.with_embeddings(whole, _cleanest(whole))
    labels, refused = np.full_like(whole.labels, UNKNOWN), {}
    for label in np.argsort(-np.bincount(whole.labels, whole.seconds), kind="stable").tolist():
        own = _main_voice(checked, label, model.parameters.distinct_similarity)
        if isinstance(own, Skipped):
            refused[label] = own
            continue
        trial = replace(checked, labels=np.where(own, label, labels))
        kept = np.unique(labels[labels != UNKNOWN]).tolist()
        if twins := [other for other in kept if not diarizer.are_distinct(trial, label, other)]:
            refused[label] = Skipped(f"it sounds the same as {names[twins[0]]}")
        else:
            labels = trial.labels
    clean = replace(checked, labels=labels, is_clean=labels != UNKNOWN)
    speakers = {
        label: replace(speaker, turns=whole.turns(label))
        for label, speaker in diarizer.speakers(clean).items()
        if speaker.speech_s >= ENROLMENT.min_speech_s
    }
    digest = sha256_of(path)[:12]
    found = speakers | refused
    return Enrolment(
        path, digest, {name: found.get(n, _too_little()) for n, name in enumerate(names)}
    )


def _cleanest(whole: Diarization) -> Flags:
    """Each label's clean segments first, and the longest first."""
    seconds: Floats = whole.seconds
    order = np.lexsort((-seconds, ~whole.is_clean))
    chosen = np.zeros(len(order), bool)
    for label in np.unique(whole.labels):
        own = order[(whole.labels[order] == label) & whole.is_long[order]]
        chosen[own[seconds[own].cumsum() <= ENROLMENT.checked_s]] = True
    return chosen


def _main_voice(checked: Diarization, label: int, distinct_similarity: float) -> Flags | Skipped:
    """The segments of the voice that has most of a label's speech."""
    assert checked.embeddings
    seconds = checked.embeddings.seconds * (checked.labels == label)
    if seconds.sum() < ENROLMENT.min_speech_s:
        return _too_little()
    own: Flags = seconds > 0
    segments = checked.embeddings[own]
    voices = segments.cluster(1, 2)
    if segments.similarity(voices).max() < distinct_similarity:
        own[own] = voices == np.bincount(voices, seconds[own]).argmax()
    if seconds[own].sum() < (1 - ENROLMENT.max_stray_share) * seconds.sum():
        return Skipped("its lines hold more than one voice")
    return own if seconds[own].sum() >= ENROLMENT.min_speech_s else _too_little()


def _too_little() -> Skipped:
    return Skipped(f"less than {ENROLMENT.min_speech_s:g} s of clear speech")
