"""The JSON of Whisper and its kin (whisperX, whisper-timestamped, the hosted API, Transformers).

Speakers go on segments and on words, as whisperX has them.

Also whisper.cpp's JSON and Whisper's TSV, whose times are milliseconds. The TSV has no quoting
at all, and its speakers go in a fourth column.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from whoagain.formats.source import Source
from whoagain.formats.transcripts.dialect import Dialect
from whoagain.formats.transcripts.document import Document, Format, Parts
from whoagain.formats.transcripts.fields import Fields, value_at
from whoagain.formats.transcripts.spacing import gaps, split_words
from whoagain.formats.transcripts.syntax import (
    Edit,
    apply_edits,
    milliseconds,
    newline_of,
    one_line,
    split_lines,
    spoken_row,
)
from whoagain.formats.transcripts.words import Json, dumped, first_with, stated
from whoagain.records import Transcript, Utterance

_HEADER = re.compile(r"\ufeff?start\tend\ttext(\tspeaker)?[\r\n]")
_ROW = re.compile(r"(\d{1,12})\t(\d{1,12})(?:\t([^\t]*)(?:\t([^\t]*))?)?")


def speaker_name(number: int) -> str:
    return f"SPEAKER_{number - 1:02}"


def from_zero(number: int) -> str:
    return str(number - 1)


_WORD = Fields("word|text", "start|timestamp.0", "end|timestamp.1", speaker="speaker")
_WHISPER = Dialect(
    "whisper",
    speaker_name,
    segments="segments|chunks",
    segment=replace(_WORD, text="text|word"),
    words="words",
    word=_WORD,
    all_words="word_segments|words",
    undivided="tokens",  # bare ids cannot be shared out
    may_be_bare=True,
)

# People's own scripts keep Whisper's layout under other keys.
_OWN = Fields(
    "text",
    "start_time|startTime|start_s",
    "end_time|endTime|end_s",
    speaker="speaker|speaker_id|speaker_label",
)


def _has_own_keys(root: Any) -> bool:
    first = value_at(root, "segments.0|0")
    return type(value_at(first, _OWN.start)) in (int, float) and "start" not in first


SEGMENT_LIST = Dialect(
    "segment list", speaker_name, "segments", _OWN, may_be_bare=True, fits=_has_own_keys
).format

_TOKEN = Fields("text", "offsets.from|timestamps.from", "offsets.to|timestamps.to", unit_s=1e-3)
WHISPER_CPP = Dialect(
    "whisper.cpp",
    from_zero,
    segments="transcription",
    segment=replace(_TOKEN, speaker="speaker"),
    words="tokens",
    word=_TOKEN,
    turn_ends="speaker_turn_next",
).format


def _write(transcripts: Sequence[Transcript]) -> str:
    def segment(number: int, row: Utterance) -> Json:
        written: Json = {"id": number, "start": row.start_s, "end": row.end_s}
        written["text"] = f" {row.text}"
        speaker = {} if row.speaker is None else {"speaker": row.speaker}
        if row.word_times_s:
            written["words"] = [
                {"word": " " * gap + word, "start": start_s, "end": end_s} | speaker
                for gap, word, (start_s, end_s) in zip(
                    gaps(row.text), split_words(row.text), row.word_times_s, strict=True
                )
            ]
        return written | speaker

    rows = transcripts[0].utterances
    text = "".join(f" {row.text}" for row in rows)
    return dumped({"text": text, "segments": [segment(*each) for each in enumerate(rows)]}, 2)


def _recognises(source: Source) -> bool:
    if isinstance(source.json, list):
        return first_with(source.json, "text")
    return first_with(source.json, "segments") or first_with(source.json, "chunks")


WHISPER = Format("whisper", (".json",), _recognises, _WHISPER.parse, _write)


def _parse_tsv(source: Source) -> Document:
    header, *lines = (line for line in split_lines(source.text) if line.text.strip())
    fields = [match for line in lines if (match := _ROW.fullmatch(line.text))]
    rows = tuple(
        spoken_row(text or "", stated(speaker), int(start) / 1000, int(end) / 1000)
        for start, end, text, speaker in (match.groups() for match in fields)
    )

    def edits(labelled: Sequence[Parts]) -> Iterator[Edit]:
        yield Edit(header.start, header.end, "start\tend\ttext\tspeaker")
        for line, match, parts in zip(lines, fields, labelled, strict=True):
            records = (
                f"{milliseconds(part.start_s)}\t{milliseconds(part.end_s)}\t"
                f"{part.text if len(parts) > 1 else match[3] or ''}\t{one_line(part.speaker or '')}"
                for part in parts
            )
            yield Edit(line.start, line.end, newline_of(source.text).join(records))

    return Document(
        (Transcript(rows),), lambda new: apply_edits(source.text, edits(new)), True, speaker_name
    )


def _is_tsv(source: Source) -> bool:
    """Any other table with these columns, such as one in seconds, is an ordinary table."""
    if not _HEADER.match(source.text):
        return False
    lines = [line.text for line in split_lines(source.text)[1:] if line.text.strip()]
    rows = [match for line in lines if (match := _ROW.fullmatch(line))]
    return len(rows) == len(lines) and any(int(row[2]) - int(row[1]) >= 200 for row in rows)


WHISPER_TSV = Format("Whisper TSV", recognises=_is_tsv, parse=_parse_tsv)
