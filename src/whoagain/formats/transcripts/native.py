"""The native JSON Lines: one conversation a line, as `{"id": ..., "utterances": [...]}`."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from whoagain.formats.transcripts.document import Document, Format, MalformedError
from whoagain.records import Transcript, Utterance

Json = dict[str, Any]

_OPENS_AS_JSON = re.compile(r'[\ufeff\s]*(\[\s*)?\{\s*["}]')
_SPACE = re.compile(r"[\ufeff\s]*")
_SHAPE = 'expected {"utterances": [{"text": ...}, ...]}; other kinds of JSON are not supported'


def _parse(text: str) -> Document:
    conversations, transcripts = [], []
    for line_number, conversation in _values(text):
        try:
            transcripts.append(_transcript(conversation))
        except MalformedError as error:
            raise MalformedError(f"line {line_number}: {error}") from None
        conversations.append(conversation)

    def with_speakers(labelled: Sequence[Transcript]) -> str:
        return _dump(map(_with_speakers, conversations, labelled))

    return Document(tuple(transcripts), with_speakers)


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Each conversation and the line that it starts on, be the JSON indented or in one list."""
    decoder = json.JSONDecoder()
    line_number, counted, position = 1, 0, 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        line_number += text.count("\n", counted, space.end())
        counted = space.end()
        try:
            value, position = decoder.raw_decode(text, counted)
        except (ValueError, RecursionError) as error:
            cause = (
                "nested too deeply" if isinstance(error, RecursionError) else "cut off or invalid"
            )
            raise MalformedError(f"line {line_number}: the JSON is {cause}") from None
        for conversation in value if isinstance(value, list) else [value]:
            yield line_number, conversation


def _transcript(conversation: Any) -> Transcript:
    rows = conversation.get("utterances") if isinstance(conversation, dict) else None
    if not isinstance(rows, list):
        raise MalformedError(_SHAPE)
    utterances = tuple(_utterance(row, number) for number, row in enumerate(rows, 1))
    return Transcript(utterances, _name(conversation.get("id")) or "")


def _utterance(row: Any, number: int) -> Utterance:
    if not isinstance(row, dict) or not isinstance(row.get("text"), str):
        raise MalformedError(f'utterance {number} has no "text" string')
    try:
        start_s, end_s, confidence = (
            _number(row.get(key)) for key in ("start", "end", "confidence")
        )
    except (TypeError, ValueError, OverflowError):
        raise MalformedError(
            f'utterance {number}: "start", "end" and "confidence" must be numbers'
        ) from None
    speaker, act = _name(row.get("speaker")), _name(row.get("act"))
    return Utterance(row["text"], speaker, start_s, end_s, confidence, act=act)


def _name(value: Any) -> str | None:
    """0 is a name. Null, a blank and the NaN that a data frame writes for a gap are not."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    return str(value).strip() or None


def _number(value: Any) -> float | None:
    if value is None or value == "":
        return None
    number = float(value)
    return number if math.isfinite(number) else None


def _with_speakers(conversation: Json, transcript: Transcript) -> Json:
    rows = []
    for row, utterance in zip(conversation["utterances"], transcript.utterances, strict=True):
        kept = _name(row.get("speaker")) == utterance.speaker
        speaker = row.get("speaker") if kept else utterance.speaker
        rows.append(row | {"speaker": speaker, "confidence": utterance.confidence})
    return conversation | {"utterances": rows}


def _write(transcripts: Sequence[Transcript]) -> str:
    def row(utterance: Utterance) -> Json:
        optional = {"start": utterance.start_s, "end": utterance.end_s, "act": utterance.act}
        return {
            "speaker": utterance.speaker,
            "text": utterance.text,
            **{key: value for key, value in optional.items() if value is not None},
            "confidence": utterance.confidence,
        }

    return _dump(
        {"id": each.id, "utterances": [*map(row, each.utterances)]} for each in transcripts
    )


def _dump(conversations: Iterable[Json]) -> str:
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in conversations)


NATIVE = Format(
    "jsonl",
    (".jsonl", ".ndjson", ".json"),
    lambda text: bool(_OPENS_AS_JSON.match(text)),
    _parse,
    _write,
    holds_many=True,
)
