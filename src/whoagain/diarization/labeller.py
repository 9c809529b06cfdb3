"""Give each row of a file's conversations a speaker."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Literal, get_args

from whoagain.baselines.text_paper import decode_as_paper
from whoagain.diarization.corrections import corrected
from whoagain.diarization.decoders import decode, judged_by_pairs
from whoagain.diarization.evidence import Evidence
from whoagain.diarization.labels import (
    MAX_SPEAKERS,
    SpeakerRange,
    as_stated,
    as_turns,
    constraints_of,
    restated,
    scenes,
    stated_names,
    with_speakers,
)
from whoagain.diarization.result import LabelResult
from whoagain.errors import InputError, UsageError
from whoagain.formats.transcripts.document import Document
from whoagain.formats.transcripts.file import TranscriptFile
from whoagain.parameters import SENTENCES
from whoagain.records import Progress, Transcript, Utterance
from whoagain.text.model import TextModel
from whoagain.text.sentences import Sentences
from whoagain.text.windows import ConversationScores, score_conversations

if TYPE_CHECKING:
    from whoagain.diarization.acoustic_evidence import AcousticEvidence
    from whoagain.diarization.side_inputs import SideInputs  # audio libraries are slow to import

Method = Literal["default", "paper"]
Scope = Literal["file", "scene", "turn"]
Rows = list[Utterance]

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Labeller:
    """A model and the choices of `whoagain.label`. No `threads` means one for each core."""

    model: TextModel
    speakers: SpeakerRange = field(default_factory=SpeakerRange)
    _: KW_ONLY
    known: Mapping[int, str] = field(default_factory=dict)
    relabel: bool = False
    scope: Scope = "file"
    timing: bool = True
    method: Method = "default"
    threads: int | None = None

    def __post_init__(self) -> None:
        for name, value, kind in (("method", self.method, Method), ("scope", self.scope, Scope)):
            if value not in get_args(kind):
                raise UsageError(f"the {name} must be {' or '.join(get_args(kind))}, not {value!r}")

    def label_file(
        self,
        file: TranscriptFile,
        progress: Progress | None = None,
        side_inputs: SideInputs | None = None,
    ) -> LabelResult:
        result = self.label(file.document, str(file.source.path), progress, side_inputs)
        return replace(result, _file=file)

    def label(
        self,
        document: Document,
        source: str,
        progress: Progress | None = None,
        side_inputs: SideInputs | None = None,
    ) -> LabelResult:
        """`source` names the document in errors."""
        stated = restated(document, self.known, self.relabel, source)
        moved = self._moved(document, side_inputs)
        if not moved:
            return LabelResult(self._label(stated, source, progress, side_inputs), stated)

        named = {row: name for row, name in self.known.items() if row not in moved}
        before = restated(document, named, self.relabel, source)
        labelled = self._label(before, source, progress, side_inputs)
        spellings = {name.casefold(): name for each in labelled for name in each.speakers}
        moved = {row: spellings.get(name.strip().casefold(), name) for row, name in moved.items()}
        stated = restated(before, moved, False, source)
        labelled = corrected(stated, labelled, moved, spreads=not side_inputs)
        if any(len(each.speakers) > self.speakers.most for each in labelled):
            # There is no room for one more speaker, so it is a new name for one who is there.
            labelled = self._label(stated, source, progress, side_inputs)
        return LabelResult(labelled, stated)

    def _moved(self, document: Document, side_inputs: SideInputs | None) -> dict[int, str]:
        """The `known` rows whose name is one that we give out, and so means whoever had it."""
        if not self.known or self.scope != "file":
            return {}
        ours = [*map(document.speaker_name, range(1, MAX_SPEAKERS + 1))]
        ours += side_inputs.names() if side_inputs else ()
        folded = {name.casefold() for name in ours}
        known = ((row, str(name)) for row, name in self.known.items())
        return {row: name for row, name in known if name.strip().casefold() in folded}

    def _label(
        self,
        document: Document,
        source: str,
        progress: Progress | None,
        side_inputs: SideInputs | None,
    ) -> tuple[Transcript, ...]:
        reads = self._reads(document, source, bool(side_inputs))
        segment = Sentences.row_for_row
        if document.loose_rows:
            segment = partial(Sentences.by_sentence, model=self.model if reads else None)
        sentences = [segment(transcript.utterances) for transcript in document.transcripts]
        self._check(document.transcripts, [each.utterances for each in sentences], source)
        acoustics: dict[int, AcousticEvidence] = {}
        rttms = side_inputs.turns(document.transcripts, source) if side_inputs else []
        for number, turns in enumerate(rttms):
            if side_inputs and _has_unnamed(sentences[number].utterances):
                sentences[number], acoustics[number] = side_inputs.evidence(
                    sentences[number].rows,
                    turns,
                    source=source,
                    split=segment,
                    can_split=document.loose_rows,
                    speakers=self.speakers,
                    model=self.model if reads else None,
                    jobs=self.threads,
                    progress=progress,
                )

        talks = [each.utterances for each in sentences]
        scored = (
            self._scored(talks, progress)
            if reads
            else map(ConversationScores.blank, map(len, talks))
        )
        labelled: Iterator[Rows] = (
            self._decoded(rows, scores, self.speakers, document.speaker_name, acoustics.get(number))
            for number, (rows, scores) in enumerate(zip(talks, scored, strict=True))
        )
        if self.scope != "file":
            labelled = map(self._narrowed, talks, labelled)
        if not side_inputs and self.speakers.most > 1:
            labelled = map(self._doubted_if_unread, talks, labelled)
        return tuple(
            replace(transcript, utterances=each.hand_back(rows))
            for transcript, each, rows in zip(
                document.transcripts, sentences, labelled, strict=True
            )
        )

    def _check(self, transcripts: Sequence[Transcript], talks: list[Rows], source: str) -> None:
        if not any(talks):
            raise InputError(source, "it holds no speech to label")
        for transcript, rows in zip(transcripts, talks, strict=True):
            if rows and (problem := self._problem(rows)):
                where = f"conversation {transcript.id}: " if len(transcripts) > 1 else ""
                raise InputError(source, where + problem)

    def _reads(self, document: Document, source: str, has_audio: bool) -> bool:
        """Whether to go by the words. With audio, they are left out if the model cannot help."""
        if has_audio and (self.method == "paper" or not self.model.reaches_far):
            raise UsageError("the paper's method and its models go by words alone, without audio")
        if has_audio and self.scope == "scene":
            raise UsageError("with audio, names hold through the file, so there are no scenes")
        talks = ([row for row in each.utterances if row.spoken] for each in document.transcripts)
        texts = [row.text for rows in talks if _has_unnamed(rows) for row in rows]
        if texts and not any(texts):
            if not has_audio:
                raise InputError(source, "it has no words to go by")
            return False
        if self.model.reads(texts):
            return True
        outcome = "audio and timing alone are used" if has_audio else "do not trust the labels"
        level = logging.INFO if has_audio else logging.WARNING
        _logger.log(
            level,
            "%s: this does not look like English, the model's language, so %s",
            source,
            outcome,
        )
        return not has_audio

    def _problem(self, rows: Rows) -> str | None:
        named = len(stated_names(rows))
        unnamed = sum(row.speaker is None for row in rows)
        fewest, most = self.speakers.fewest, self.speakers.most
        if fewest > len(rows):
            return f"{fewest} speakers cannot share {len(rows)} utterance(s)"
        if (named > most and self.speakers != SpeakerRange()) or named + unnamed < fewest:
            return f"it already names {named} speaker(s); allow that many, or use --relabel"
        if named and unnamed and self.method == "paper":
            return "the paper's method cannot keep the speakers that it names; use --relabel"
        return None

    def _scored(
        self, talks: Sequence[Rows], progress: Progress | None = None
    ) -> Iterator[ConversationScores]:
        # A conversation with nothing left to decide needs no scores.
        texts = [[row.text for row in rows] if _has_unnamed(rows) else [] for rows in talks]
        return score_conversations(texts, self.model, progress, self.threads)

    def _decoded(
        self,
        rows: Rows,
        scores: ConversationScores,
        speakers: SpeakerRange,
        name: Callable[[int], str],
        acoustic: AcousticEvidence | None = None,
    ) -> Rows:
        if not _has_unnamed(rows):
            return [as_stated(row) for row in rows]
        settings = self.model.for_words(row.text for row in rows).settings
        constraints = constraints_of(rows, speakers)
        evidence = Evidence.gather(rows, scores, self.timing and self.method != "paper", acoustic)
        if self.method == "paper":
            labels = decode_as_paper(scores, constraints, settings.eigenvalue_threshold)
            decoded = judged_by_pairs(labels, evidence, constraints)
        else:
            decoded = decode(evidence, constraints)
        confidences = decoded.confidences(settings.confidence_weights)
        suggested = acoustic.names(decoded.labels) if acoustic else {}
        return with_speakers(rows, decoded, confidences, name, suggested)

    def _narrowed(self, rows: Rows, labelled: Rows) -> Rows:
        if not _has_unnamed(rows):
            return labelled
        if self.scope == "turn":
            return list(as_turns(rows, labelled))
        parts = [rows[scene] for scene in scenes(labelled)]
        at_most = SpeakerRange(1, self.speakers.most)
        # A scene may be too short to show its language.
        own = replace(self, model=self.model.for_words(row.text for row in rows))
        by_scene = (
            row
            for number, (part, scores) in enumerate(zip(parts, own._scored(parts), strict=True), 1)
            for row in own._decoded(part, scores, at_most, f"Scene {number} Speaker {{}}".format)
        )
        return [
            replace(row, change_probability=whole.change_probability)
            for row, whole in zip(by_scene, labelled, strict=True)
        ]

    def _doubted_if_unread(self, stated: Rows, labelled: Rows) -> Rows:
        """A model's confidence says nothing of words that it cannot read."""
        if not _has_unnamed(stated) or self.model.reads(row.text for row in stated):
            return labelled
        most = SENTENCES.max_foreign_confidence
        return [
            row if old.speaker else replace(row, confidence=min(row.confidence or 0.0, most))
            for old, row in zip(stated, labelled, strict=True)
        ]


def _has_unnamed(rows: Rows) -> bool:
    return any(row.speaker is None for row in rows)
