"""JSON formats that hold many conversations.

Our JSON Lines has one a line, as `{"id": ..., "utterances": [...]}`. MeetEval's SegLST is a list
of segments, and a ConvoKit corpus is a folder of five files.
"""

from collections.abc import Sequence
from typing import Any

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import (
    NO_SPEAKER,
    Document,
    Format,
    MalformedError,
    Parts,
    by_conversation,
    new_speaker,
)
from whoagain.formats.transcripts.syntax import is_spoken
from whoagain.formats.transcripts.times import seconds
from whoagain.formats.transcripts.words import (
    Json,
    copy_of,
    dumped,
    dumped_like,
    first_with,
    objects,
    stated,
    string,
)
from whoagain.records import Transcript, Utterance

_META = ("end", "confidence", "change_probability")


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


def _parse_seglst(source: Source) -> Document:
    rows = [(str(each.get("session_id")), _row(each)) for each in objects(source.json, "the file")]
    transcripts, places = by_conversation(rows)

    def with_speakers(labelled: Sequence[Parts]) -> str:
        segments = copy_of(source)
        for place, parts in zip(places, labelled, strict=True):
            if speaker := new_speaker(rows[place][1], parts):
                segments[place]["speaker"] = speaker
        return dumped_like(source, segments)

    return Document(transcripts, with_speakers)


def _row(segment: Json) -> Utterance:
    times = seconds(segment.get("start_time")), seconds(segment.get("end_time"))
    text, speaker = string(segment, "words"), stated(segment.get("speaker"))
    return Utterance(text, speaker, *times, spoken=bool(speaker or not text or is_spoken(text)))


def _write_seglst(transcripts: Sequence[Transcript]) -> str:
    def segment(session: str, row: Utterance) -> Json:
        times = {"start_time": row.start_s, "end_time": row.end_s}
        known = {key: time for key, time in times.items() if time is not None}
        return {"session_id": session, "speaker": row.speaker, **known, "words": row.text}

    return dumped([segment(each.id, row) for each in transcripts for row in _worded(each)], 2)


def _worded(transcript: Transcript) -> list[Utterance]:
    return [row for row in transcript.utterances if row.spoken or row.text.strip()]


SEGLST = Format(
    "seglst",
    (".seglst.json", ".seglst"),
    lambda source: isinstance(source.json, list) and first_with(source.json, "session_id"),
    _parse_seglst,
    _write_seglst,
    holds_many=True,
)


def _write_convokit(transcripts: Sequence[Transcript]) -> dict[str, str]:
    """Ids and speakers are keyed across the corpus, so each starts with its conversation's id."""
    lines: list[str] = []
    speakers: Json = {}
    conversations: Json = {}
    ids_differ = len({each.id for each in transcripts}) == len(transcripts)
    for number, transcript in enumerate(transcripts):
        name = transcript.id if ids_differ else f"{transcript.id}-{number}"
        for index, row in enumerate(_worded(transcript)):
            speaker = f"{name}/{row.speaker or NO_SPEAKER}"
            speakers[speaker] = {"meta": {"name": row.speaker}, "vectors": []}
            conversations[f"{name}/0"] = {"meta": {"name": transcript.id}, "vectors": []}
            meta = (row.end_s, row.confidence, row.change_probability)
            line: Json = {
                "id": f"{name}/{index}",
                "conversation_id": f"{name}/0",
                "text": row.text,
                "speaker": speaker,
                "meta": dict(zip(_META, meta, strict=True)),
                "reply-to": f"{name}/{index - 1}" if index else None,
                "timestamp": row.start_s,
                "vectors": [],
            }
            lines.append(dumped(line))
    types = {
        "utterances-index": {key: [str(float)] for key in _META},
        "speakers-index": {"name": [str(str)]},
        "conversations-index": {"name": [str(str)]},
        "overall-index": {},
    }
    return {
        "utterances.jsonl": "".join(lines),
        "speakers.json": dumped(speakers),
        "conversations.json": dumped(conversations),
        "corpus.json": dumped({}),
        "index.json": dumped(types | {"version": 1, "vectors": []}),
    }


CONVOKIT = Format(
    "convokit", (".convokit",), write=_write_convokit, holds_many=True, is_folder=True
)
