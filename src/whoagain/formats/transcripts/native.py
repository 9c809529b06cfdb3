"""The native JSON Lines: one conversation a line, as `{"id": ..., "utterances": [...]}`."""

from collections.abc import Sequence
from typing import Any

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import Document, Format, MalformedError, Parts
from whoagain.formats.transcripts.json_files import Json, dumped, first_with, stated
from whoagain.formats.transcripts.times import seconds
from whoagain.records import Transcript, Utterance


def _parse(source: Source) -> Document:
    conversations, transcripts = [], []
    for line_number, value in source.json_values:
        for conversation in value if isinstance(value, list) else [value]:
            try:
                transcripts.append(_transcript(conversation))
            except MalformedError as error:
                raise MalformedError(f"line {line_number}: {error}") from None
            conversations.append(conversation)

    def with_speakers(labelled: Sequence[Parts]) -> str:
        new = (parts[0] for parts in labelled)
        return "".join(
            dumped(each | {"utterances": [_labelled(row, next(new)) for row in each["utterances"]]})
            for each in conversations
        )

    return Document(tuple(transcripts), with_speakers)


def _transcript(conversation: Any) -> Transcript:
    rows = conversation.get("utterances") if isinstance(conversation, dict) else None
    if not isinstance(rows, list):
        raise MalformedError('expected {"utterances": [{"text": ...}, ...]}')
    utterances = tuple(_utterance(row, number) for number, row in enumerate(rows, 1))
    return Transcript(utterances, stated(conversation.get("id")) or "")


def _utterance(row: Any, number: int) -> Utterance:
    if not isinstance(row, dict) or not isinstance(row.get("text"), str):
        raise MalformedError(f'utterance {number} has no "text" string')
    try:
        start_s, end_s = seconds(row.get("start")), seconds(row.get("end"))
    except ValueError as error:
        raise MalformedError(f"utterance {number}: {error}") from None
    return Utterance(
        row["text"],
        stated(row.get("speaker")),
        start_s,
        end_s,
        confidence=_probability(row.get("confidence")),
        change_probability=_probability(row.get("change_probability")),
        spoken=row.get("spoken") is not False,
        act=stated(row.get("act")),
    )


def _probability(value: Any) -> float | None:
    return value if isinstance(value, int | float) and 0 <= value <= 1 else None


def _labelled(row: Json, new: Utterance) -> Json:
    kept = new.speaker is not None and stated(row.get("speaker")) == new.speaker
    labelled = {"speaker": row["speaker"] if kept else new.speaker, "confidence": new.confidence}
    if new.change_probability is not None:
        labelled["change_probability"] = new.change_probability
    return row | labelled


def _write(transcripts: Sequence[Transcript]) -> str:
    def row(each: Utterance) -> Json:
        optional = {"start": each.start_s, "end": each.end_s, "act": each.act}
        present = {key: value for key, value in optional.items() if value is not None}
        silent = {} if each.spoken else {"spoken": False}
        return _labelled({"speaker": None, "text": each.text, **present, **silent}, each)

    return "".join(
        dumped({"id": each.id, "utterances": [*map(row, each.utterances)]}) for each in transcripts
    )


def _recognises(source: Source) -> bool:
    return any(first_with(value, "utterances") for _, value in source.json_values[:1])


NATIVE = Format("jsonl", (".jsonl", ".ndjson"), _recognises, _parse, _write, holds_many=True)
