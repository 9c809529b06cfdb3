"""The JSON of whisper.cpp, whose times are milliseconds and whose speakers are "0", "1", ..."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import Document, Format, Parts
from whoagain.formats.transcripts.json_files import (
    Json,
    dumped_like,
    first_with,
    objects,
    stated,
    string,
)
from whoagain.formats.transcripts.sounds import spoken_row
from whoagain.formats.transcripts.timed_words import TimedWord, share_out, with_word_times
from whoagain.formats.transcripts.times import clock, milliseconds, seconds
from whoagain.records import Transcript, Utterance

_SPECIAL_TOKEN = re.compile(r"\[_\w+\]|<\|\w+\|>")


def _parse(source: Source) -> Document:
    segments = objects(source.json["transcription"], "transcription")
    rows = tuple(map(_row, segments, [{}, *segments]))

    def with_speakers(labelled: Sequence[Parts]) -> str:
        new = [part for each in zip(segments, labelled, strict=True) for part in _split(*each)]
        return dumped_like(source, source.json | {"transcription": new})

    return Document((Transcript(rows),), with_speakers, True, lambda number: str(number - 1))


def _row(segment: Json, before: Json) -> Utterance:
    row = spoken_row(string(segment, "text"), stated(segment.get("speaker")), *_times(segment))
    marked = replace(row, changes_speaker=bool(before.get("speaker_turn_next")) or None)
    return with_word_times(marked, _tokens(segment))


def _tokens(segment: Json) -> list[TimedWord]:
    return [
        TimedWord("") if _SPECIAL_TOKEN.fullmatch(text) else TimedWord(text, *_times(token))
        for token in objects(segment.get("tokens"), "tokens")
        for text in [string(token, "text")]
    ]


def _times(entry: Json) -> tuple[float | None, float | None]:
    offsets = entry.get("offsets") or {}
    return seconds(offsets.get("from"), 0.001), seconds(offsets.get("to"), 0.001)


def _split(segment: Json, parts: Parts) -> Iterator[Json]:
    tokens = share_out(parts, _tokens(segment), segment.get("tokens") or [])
    for part, own in zip(parts, tokens, strict=True):
        new = dict(segment)
        if len(parts) > 1:
            times = {"from": part.start_s, "to": part.end_s}
            changed = {
                "text": f" {part.text}",
                "tokens": own,
                "offsets": {key: milliseconds(time) for key, time in times.items()},
                "timestamps": {key: clock(time, ",") for key, time in times.items()},
                "speaker_turn_next": part is not parts[-1] or segment.get("speaker_turn_next"),
            }
            new |= {key: value for key, value in changed.items() if segment.get(key) is not None}
        if part.speaker not in (None, stated(segment.get("speaker"))):
            new["speaker"] = part.speaker
        yield new


WHISPER_CPP = Format(
    "whisper.cpp",
    recognises=lambda source: (
        isinstance(source.json, dict) and first_with(source.json.get("transcription"), "text")
    ),
    parse=_parse,
)
