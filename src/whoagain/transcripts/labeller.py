"""Give each utterance of a conversation a speaker."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from whoagain.cluster.partition import UNKNOWN, Constraints
from whoagain.errors import InputError, UsageError
from whoagain.records import Transcript, Utterance
from whoagain.signals.words.model import TextModel
from whoagain.transcripts.confidence import confidences
from whoagain.transcripts.decoding import decode
from whoagain.transcripts.paper import decode_as_paper
from whoagain.transcripts.scoring import ConversationScores, Progress, score_conversations
from whoagain.transcripts.speaker_range import MAX_SPEAKERS, SpeakerRange

if TYPE_CHECKING:
    from whoagain.records import Integers

Method = Literal["default", "paper"]

_MARKED_CHANGE_LOG_ODDS = -20.0  # outweighs anything that the words can say


@dataclass(frozen=True)
class Labeller:
    """A model and the choices that go with it. Stated speakers are kept unless `relabel`."""

    model: TextModel
    method: Method = "default"
    relabel: bool = False

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise UsageError(f"the method must be default or paper, not {self.method!r}")

    def label(
        self,
        transcripts: Sequence[Transcript],
        speakers: SpeakerRange,
        source: str,
        progress: Progress | None = None,
    ) -> tuple[Transcript, ...]:
        """`source` names the conversations in errors."""
        rows = [self._spoken(transcript) for transcript in transcripts]
        for transcript, spoken in zip(transcripts, rows, strict=True):
            if spoken and (problem := self._problem(spoken, speakers)):
                where = f"conversation {transcript.id}: " if len(transcripts) > 1 else ""
                raise InputError(source, where + problem)
        if not any(rows):
            raise InputError(source, "it holds no speech to label")

        # A conversation with nothing left to decide needs no scores.
        texts = [[row.text for row in spoken] if _has_gaps(spoken) else [] for spoken in rows]
        scored = score_conversations(texts, self.model, progress)
        return tuple(
            _with_spoken(transcript, self._label(spoken, scores, speakers))
            for transcript, spoken, scores in zip(transcripts, rows, scored, strict=True)
        )

    def _spoken(self, transcript: Transcript) -> list[Utterance]:
        rows = [row for row in transcript.utterances if row.spoken]
        return [replace(row, speaker=None) for row in rows] if self.relabel else rows

    def _problem(self, rows: list[Utterance], speakers: SpeakerRange) -> str | None:
        named = len(_names(rows))
        unnamed = sum(row.speaker is None for row in rows)
        if speakers.fewest > len(rows):
            return f"{speakers.fewest} speakers cannot share {len(rows)} utterance(s)"
        if named > speakers.most or named + unnamed < speakers.fewest:
            return f"it already names {named} speaker(s); allow that many, or use --relabel"
        if named and unnamed and self.method == "paper":
            return "the paper's method cannot keep the speakers that it names; use --relabel"
        return None

    def _label(
        self, rows: list[Utterance], scores: ConversationScores, speakers: SpeakerRange
    ) -> list[Utterance]:
        if not _has_gaps(rows):
            return [_as_stated(row) for row in rows]
        log_odds = scores.log_odds()
        marked = [index for index, row in enumerate(rows) if index and row.changes_speaker]
        log_odds[marked, 0] = _MARKED_CHANGE_LOG_ODDS
        constraints = _constraints(rows, speakers)
        settings = self.model.settings
        if self.method == "paper":
            labels = decode_as_paper(scores, constraints, settings.eigenvalue_threshold)
        else:
            labels = decode(scores, log_odds, constraints)
        chances = confidences(log_odds, labels, constraints, settings.confidence_weights)
        names = _name_labels(labels, _names(rows))
        return [
            _as_stated(row)
            if row.speaker is not None
            else replace(row, speaker=names[label], confidence=round(float(chance), 3))
            for row, label, chance in zip(rows, labels, chances, strict=True)
        ]


def _constraints(rows: Sequence[Utterance], speakers: SpeakerRange) -> Constraints:
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(_names(rows))}
    known = np.array([numbers.get(row.speaker, UNKNOWN) for row in rows])
    possible = min(len(numbers) + int((known == UNKNOWN).sum()), MAX_SPEAKERS)
    return Constraints(max(speakers.fewest, len(numbers)), min(speakers.most, possible), known)


def _names(rows: Sequence[Utterance]) -> tuple[str, ...]:
    return Transcript(tuple(rows)).speakers


def _has_gaps(rows: list[Utterance]) -> bool:
    return any(row.speaker is None for row in rows)


def _as_stated(row: Utterance) -> Utterance:
    return row if row.confidence is not None else replace(row, confidence=1.0)


def _name_labels(labels: Integers, stated: tuple[str, ...]) -> dict[int, str]:
    """Stated names come first; the other speakers are numbered as they appear."""
    names = dict(enumerate(stated))
    taken = {name.casefold() for name in stated}
    unused = (f"Speaker {number}" for number in count(1) if f"speaker {number}" not in taken)
    for label in labels.tolist():
        if label not in names:
            names[label] = next(unused)
    return names


def _with_spoken(transcript: Transcript, spoken: list[Utterance]) -> Transcript:
    labelled = iter(spoken)
    rows = (next(labelled) if row.spoken else row for row in transcript.utterances)
    return replace(transcript, utterances=tuple(rows))
