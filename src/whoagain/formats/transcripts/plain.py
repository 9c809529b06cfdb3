"""Text files: a row on each line, or a paragraph for each turn. `exports.py` reads them."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import Document, Format, MalformedError
from whoagain.formats.transcripts.exports import Export
from whoagain.formats.transcripts.leads import find_leads
from whoagain.formats.transcripts.spacing import split_words
from whoagain.formats.transcripts.syntax import (
    apply_edits,
    first_lines,
    name_prefix,
    named_line,
    one_line,
    short_clock,
)
from whoagain.formats.transcripts.words import part_of
from whoagain.records import Transcript, Utterance

# A long turn gets another time at the next sentence after this long, or else at any word.
_SENTENCE_TIME_S, _WORD_TIME_S = 30, 60
_SENTENCE_ENDS = tuple(".?!\u2026\u3002\uff1f\uff01\u061f\u06d4\u0964")

DOUBTFUL_CONFIDENCE = 0.6

# How files open that are text, but hold their words in markup.
_MARKUP = {
    "XML or HTML": r"<[?!]|<(?i:html|sami|tt|p|div|cite)\b|<([\w:]+)[^<>]*>\s*<(?s:.*)</\1>\s*$",
    "RTF": r"\{\\rtf",
    "PDF": r"%PDF-",
    "JSON or a printed Python value": r"""\[\s*[\[{"'](?s:.*)[\]}"']\s*\]\s*$|\{\s*'""",
}


def _parse(source: Source) -> Document:
    for kind, opening in _MARKUP.items():
        if re.match(rf"[\ufeff\s]*+(?:{opening})", source.text):
            raise MalformedError(f"it is {kind} of no known kind; save it as text, SRT or CSV")
    export = Export.read(source, source.text)
    return Document(
        (export.transcript,),
        lambda labelled: apply_edits(source.text, export.edits(labelled)),
        export.loose_rows,
    )


def _is_no_subtitle(source: Source) -> bool:
    """Some exports spell times as SRT does, but have no counters, and a name or words by each."""
    lines = [line for line in first_lines(source.text) if line.text.strip()]
    cues = [index for index, line in enumerate(lines) if "-->" in line.text]
    if not cues or lines[cues[0] - 1].text.strip().isdigit():
        return False
    leads = find_leads(lines)
    first = leads[cues[0]]
    has_words = re.match(r"(?!\w+:\S)\S", first.words)  # as against a cue's settings
    has_names = any(lead.name and not lead.name.is_prefix for lead in leads)
    return bool(first.start and (has_words or has_names))


def _write(transcripts: Sequence[Transcript]) -> str:
    return "\n".join(
        "".join(f"{named_line(utterance)}\n" for utterance in transcript.utterances)
        for transcript in transcripts
    )


PLAIN = Format("txt", (".txt", ".text"), _is_no_subtitle, _parse, _write, holds_many=True)


def turns(transcript: Transcript) -> Iterator[list[Utterance]]:
    worded = (row for row in transcript.utterances if row.text.strip() or row.speaker)
    return (list(rows) for _, rows in groupby(worded, key=lambda row: row.speaker))


def passages(turn: Sequence[Utterance]) -> Iterator[list[Utterance]]:
    """A turn, cut where a reader wants another time. Only the times of rows and words are used."""
    passage: list[Utterance] = []
    shown_s = None
    for row in turn:
        words, first = split_words(row.text), 0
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
