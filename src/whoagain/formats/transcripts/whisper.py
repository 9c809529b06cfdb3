"""The JSON of Whisper and its kin (whisperX, whisper-timestamped, the hosted API, Transformers).

Speakers go on segments and on words, as whisperX has them.

Also whisper.cpp's JSON and Whisper's TSV, whose times are milliseconds. The TSV has no quoting
at all, and its speakers go in a fourth column.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import Document, Format, Parts
from whoagain.formats.transcripts.syntax import (
    Edit,
    apply_edits,
    clock,
    milliseconds,
    newline_of,
    one_line,
    seconds,
    split_lines,
    spoken_row,
)
from whoagain.formats.transcripts.words import (
    Json,
    TimedWord,
    copy_of,
    dumped,
    dumped_like,
    first_with,
    objects,
    share_out,
    stated,
    string,
    with_word_times,
)
from whoagain.records import Transcript, Utterance

_SEGMENT_LISTS = ("segments", "chunks", "words")
_WORD_LISTS = ("word_segments", "words")  # at the top, beside the segments


_SPECIAL_TOKEN = re.compile(r"\[_\w+\]|<\|\w+\|>")


_HEADER = re.compile(r"\ufeff?start\tend\ttext(\tspeaker)?[\r\n]")
_ROW = re.compile(r"(\d{1,12})\t(\d{1,12})(?:\t([^\t]*)(?:\t([^\t]*))?)?")


def speaker_name(number: int) -> str:
    return f"SPEAKER_{number - 1:02}"


def _parse(source: Source) -> Document:
    segments = _segments(source.json)
    words = _words_by_segment(source.json, segments)
    rows = tuple(map(_row, segments, words))

    def with_speakers(labelled: Sequence[Parts]) -> str:
        root = copy_of(source)
        old = _segments(root)
        for top_list in _top_word_lists(root):
            for each in zip(_shared_by_time(top_list, old), rows, labelled, strict=True):
                _label_words(*each)
        new = [part for each in zip(old, rows, labelled, strict=True) for part in _split(*each)]
        if len(new) > len(old) and all(type(each.get("id")) is int for each in old):
            for number, segment in enumerate(new, old[0]["id"]):
                segment["id"] = number
        old[:] = new
        return dumped_like(source, root)

    return Document((Transcript(rows),), with_speakers, True, speaker_name)


def _segments(root: Any) -> list[Json]:
    if isinstance(root, list):
        return objects(root, "segments")
    key = next((key for key in _SEGMENT_LISTS if root.get(key)), "segments")
    return objects(root.get(key), key)


def _top_word_lists(root: Any) -> list[list[Json]]:
    lists = [objects(root.get(key), key) for key in _WORD_LISTS] if isinstance(root, dict) else []
    return [each for each in lists if each and each is not _segments(root)]


def _words_by_segment(root: Any, segments: list[Json]) -> list[list[Json]]:
    own = [objects(segment.get("words"), "words") for segment in segments]
    shared = [_shared_by_time(each, segments) for each in _top_word_lists(root)]
    return shared[0] if shared and not any(own) else own


def _shared_by_time(words: list[Json], segments: list[Json]) -> list[list[Json]]:
    """Deal a list of all the words out to the segments."""
    counts = [len(objects(segment.get("words"), "words")) for segment in segments]
    shared: list[list[Json]] = [[] for _ in segments]
    index, by_count = 0, sum(counts) == len(words)
    for word in words if segments else []:
        timed = _timed(word)
        middle_s = ((timed.start_s or 0) + (timed.end_s or 0)) / 2
        while index + 1 < len(segments) and (
            len(shared[index]) == counts[index]
            if by_count
            else middle_s >= (_times(segments[index + 1])[0] or float("inf"))
        ):
            index += 1
        shared[index].append(word)
    return shared


def _row(segment: Json, words: list[Json]) -> Utterance:
    timed = [*map(_timed, words)]
    votes = Counter(word.speaker for word in timed if word.speaker)
    speaker = stated(segment.get("speaker")) or max(votes, key=votes.__getitem__, default=None)
    return with_word_times(
        spoken_row(string(segment, "text", "word"), speaker, *_times(segment)), timed
    )


def _timed(word: Json) -> TimedWord:
    return TimedWord(string(word, "word", "text"), *_times(word), stated(word.get("speaker")))


def _times(entry: Json) -> tuple[float | None, float | None]:
    start, end = entry.get("timestamp") or (entry.get("start"), entry.get("end"))
    return seconds(start), seconds(end)


def _split(segment: Json, row: Utterance, parts: Parts) -> Iterator[Json]:
    words = objects(segment.get("words"), "words")
    shared = _label_words(words, row, parts)
    for index, (part, own) in enumerate(zip(parts, shared, strict=True)):
        new = dict(segment)
        if len(parts) > 1:
            new["text"] = " " * string(segment, "text", "word").startswith(" ") + part.text
            if "timestamp" in segment:
                new["timestamp"] = [part.start_s, part.end_s]
            elif part.start_s is not None and part.end_s is not None:
                new |= {"start": part.start_s, "end": part.end_s}
            if words:
                new["words"] = own
            if index and isinstance(segment.get("tokens"), list):
                new["tokens"] = []  # bare ids cannot be shared out, so the first part keeps them
        if part.speaker not in (None, stated(segment.get("speaker"))):
            new["speaker"] = part.speaker
        yield new


def _label_words(words: list[Json], row: Utterance, parts: Parts) -> list[list[Json]]:
    """A word may disagree with its segment, which is left so unless the segment is relabelled."""
    overwrite = any(part.speaker != row.speaker for part in parts)
    shared = share_out(parts, [*map(_timed, words)], words)
    for part, own in zip(parts, shared, strict=True):
        for word in own:
            if part.speaker is not None and (overwrite or stated(word.get("speaker")) is None):
                word["speaker"] = part.speaker
    return shared


def _write(transcripts: Sequence[Transcript]) -> str:
    def segment(number: int, row: Utterance) -> Json:
        written: Json = {"id": number, "start": row.start_s, "end": row.end_s}
        written["text"] = f" {row.text}"
        speaker = {} if row.speaker is None else {"speaker": row.speaker}
        if row.word_times_s:
            written["words"] = [
                {"word": f" {word}", "start": start_s, "end": end_s} | speaker
                for word, (start_s, end_s) in zip(row.text.split(), row.word_times_s, strict=True)
            ]
        return written | speaker

    rows = transcripts[0].utterances
    text = "".join(f" {row.text}" for row in rows)
    return dumped({"text": text, "segments": [segment(*each) for each in enumerate(rows)]}, 2)


def _recognises(source: Source) -> bool:
    if isinstance(source.json, list):
        return first_with(source.json, "text")
    return any(first_with(source.json, key) for key in _SEGMENT_LISTS)


WHISPER = Format("whisper", (".json",), _recognises, _parse, _write)


def _parse_cpp(source: Source) -> Document:
    segments = objects(source.json["transcription"], "transcription")
    rows = tuple(map(_cpp_row, segments, [{}, *segments]))

    def with_speakers(labelled: Sequence[Parts]) -> str:
        new = [part for each in zip(segments, labelled, strict=True) for part in _split_cpp(*each)]
        return dumped_like(source, source.json | {"transcription": new})

    return Document((Transcript(rows),), with_speakers, True, lambda number: str(number - 1))


def _cpp_row(segment: Json, before: Json) -> Utterance:
    row = spoken_row(string(segment, "text"), stated(segment.get("speaker")), *_cpp_times(segment))
    marked = replace(row, changes_speaker=bool(before.get("speaker_turn_next")) or None)
    return with_word_times(marked, _tokens(segment))


def _tokens(segment: Json) -> list[TimedWord]:
    return [
        TimedWord("") if _SPECIAL_TOKEN.fullmatch(text) else TimedWord(text, *_cpp_times(token))
        for token in objects(segment.get("tokens"), "tokens")
        for text in [string(token, "text")]
    ]


def _cpp_times(entry: Json) -> tuple[float | None, float | None]:
    offsets = entry.get("offsets") or {}
    return seconds(offsets.get("from"), 0.001), seconds(offsets.get("to"), 0.001)


def _split_cpp(segment: Json, parts: Parts) -> Iterator[Json]:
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
    parse=_parse_cpp,
)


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
