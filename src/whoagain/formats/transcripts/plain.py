"""Plain text, with or without `Name: `: an utterance or a whole turn to a line or a paragraph."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import median

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import Document, Format, Parts, later_parts
from whoagain.formats.transcripts.syntax import (
    Edit,
    Line,
    apply_edits,
    find_names,
    name_prefix,
    named_line,
    newline_of,
    one_line,
    seconds,
    short_clock,
    split_lines,
    spoken_row,
)
from whoagain.formats.transcripts.words import part_of
from whoagain.records import Transcript, Utterance

_CLOCK = r"\d{1,3}:\d\d(?::\d\d)?(?:[.,]\d{1,3})?"
# `[0:12]`, or `[00:00.000 --> 00:04.000]` as Whisper prints it.
_LEAD = re.compile(rf"\s*(?:[\[(]({_CLOCK})(?: ?-+>? ?({_CLOCK}))?[\])]\s*)?")
_MIN_WRAP_WIDTH = 50
_MAX_UTTERANCE_WORDS = 100

# A long turn gets another time at the next sentence after this long, or else at any word.
_SENTENCE_TIME_S, _WORD_TIME_S = 30, 60
_SENTENCE_ENDS = tuple(".?!\u2026\u3002\uff1f\uff01\u061f\u06d4\u0964")

DOUBTFUL_CONFIDENCE = 0.6


@dataclass(frozen=True, slots=True)
class _Row:
    """The name stands from `name_start` to `start`, and the words from there to `end`."""

    utterance: Utterance
    name_start: int
    start: int
    end: int


def _parse(source: Source) -> Document:
    text = source.text
    source.check(len(text), source.limits.characters, "characters")  # it is one conversation
    rows = list(_rows(text, [line for line in split_lines(text) if line.text.strip()]))

    def edits(labelled: Sequence[Parts]) -> Iterator[Edit]:
        for row, parts in zip(rows, labelled, strict=True):
            if parts[0].speaker not in (None, row.utterance.speaker):
                yield Edit(row.name_start, row.start, name_prefix(parts[0].speaker))
            gaps = list(re.compile(r"\s+").finditer(text, row.start, row.end)) if parts[1:] else []
            for index, part in later_parts(parts):
                yield Edit(*gaps[index - 1].span(), newline_of(text) + name_prefix(part.speaker))

    # A recogniser's text may come as one block, whose lines are no utterances.
    sizes = [len(row.utterance.text.split()) for row in rows]
    is_block = len(rows) == 1 or median(sizes or [0]) > _MAX_UTTERANCE_WORDS
    transcript = Transcript(tuple(row.utterance for row in rows))
    return Document((transcript,), lambda new: apply_edits(text, edits(new)), is_block)


def _rows(text: str, lines: list[Line]) -> Iterator[_Row]:
    leads = [lead for line in lines if (lead := _LEAD.match(line.text))]  # it matches any line
    prefixes = find_names([lead.string[lead.end() :].rstrip() for lead in leads])
    wrapped = _is_wrapped(lines)
    opens = [
        index
        for index, line in enumerate(lines)
        if index == 0
        or prefixes[index]
        or leads[index][1]
        or not (wrapped and line.number == lines[index - 1].number + 1)
    ]
    heading = None
    for first, after in pairwise([*opens, len(lines)]):
        lead, prefix, last = leads[first], prefixes[first], lines[after - 1]
        name_start = lines[first].start + lead.end()
        start, end = (
            name_start + (prefix.length if prefix else 0),
            last.start + len(last.text.rstrip()),
        )
        words = text[start:end]
        start += len(words) - len(words.lstrip())
        named = (prefix.name, name_start) if prefix else heading
        heading = None if words.strip() else named  # a name alone belongs to the next line
        if words.strip():
            speaker, name_start = named or (None, name_start)
            row = spoken_row(one_line(words), speaker, seconds(lead[1]), seconds(lead[2]))
            yield _Row(row, name_start, start, end)


def _is_wrapped(lines: list[Line]) -> bool:
    """Whether the lines of paragraphs were broken only because the next word did not fit."""
    inner = [pair for pair in pairwise(lines) if pair[1].number == pair[0].number + 1]
    width = max((len(line.text) for line in lines), default=0)
    full = sum(
        len(line.text) + 1 + len(below.text.split()[0]) > 0.9 * width
        and not line.text.rstrip().endswith((".", "?", "!"))
        for line, below in inner
    )
    has_paragraphs = len(inner) < len(lines) - 1
    return has_paragraphs and width >= _MIN_WRAP_WIDTH and full > 0.6 * len(inner)


def _write(transcripts: Sequence[Transcript]) -> str:
    return "\n".join(
        "".join(f"{named_line(utterance)}\n" for utterance in transcript.utterances)
        for transcript in transcripts
    )


PLAIN = Format("txt", (".txt", ".text"), parse=_parse, write=_write, holds_many=True)


def turns(transcript: Transcript) -> Iterator[list[Utterance]]:
    worded = (row for row in transcript.utterances if row.text.strip() or row.speaker)
    return (list(rows) for _, rows in groupby(worded, key=lambda row: row.speaker))


def passages(turn: Sequence[Utterance]) -> Iterator[list[Utterance]]:
    """A turn, cut where a reader wants another time. Only the times of rows and words are used."""
    passage: list[Utterance] = []
    shown_s = None
    for row in turn:
        words, first = row.text.split(), 0
        starts = dict(enumerate(start_s for start_s, _ in row.word_times_s or ()))
        if row.start_s is not None:
            starts[0] = row.start_s
        for index, start_s in starts.items():
            opens = index == 0 or words[index - 1].endswith(_SENTENCE_ENDS)
            wait_s = _SENTENCE_TIME_S if opens else _WORD_TIME_S
            if shown_s is None or start_s - shown_s >= wait_s:
                passage += [part_of(row, first, index)] if index else []
                if passage:
                    yield passage
                passage, first, shown_s = [], index, start_s
        passage.append(part_of(row, first, len(words)))
    yield passage


def is_doubtful(row: Utterance) -> bool:
    return row.confidence is not None and row.confidence < DOUBTFUL_CONFIDENCE


def _write_turns(transcripts: Sequence[Transcript]) -> str:
    paragraphs = []
    for transcript in transcripts:
        paragraphs += [f"[{one_line(transcript.id)}]"] * (len(transcripts) > 1)
        for rows in turns(transcript):
            time = "" if rows[0].start_s is None else f"[{short_clock(rows[0].start_s)}] "
            words = one_line(" ".join(row.text for row in rows))
            paragraphs.append(time + name_prefix(rows[0].speaker) + words)
    return "\n".join(f"{paragraph}\n" for paragraph in paragraphs)


TURNS = Format("turns", (".turns.txt",), write=_write_turns, holds_many=True)
