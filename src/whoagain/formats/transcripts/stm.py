"""STM: `file channel speaker begin end [<labels>] words`."""

import re
from collections.abc import Sequence

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import (
    Document,
    Format,
    Parts,
    by_conversation,
    new_speaker,
)
from whoagain.formats.transcripts.json_files import stated
from whoagain.formats.transcripts.lines import Edit, Line, apply_edits, one_line
from whoagain.formats.transcripts.nist import NUMBER, as_field, opens_with, records, time_field
from whoagain.records import Transcript, Utterance

_RECORD = re.compile(rf"(?:\S+\s+){{3}}{NUMBER}\s+{NUMBER}(?:\s|$)")
_NOT_SPEECH = "ignore_time_segment_in_scoring"


def _parse(source: Source) -> Document:
    lines = list(records(source.text, 5))
    rows = [(fields[0][0], _row(line, fields)) for line, fields in lines]
    transcripts, places = by_conversation(rows)

    def with_speakers(labelled: Sequence[Parts]) -> str:
        edits = (
            Edit(line.start + fields[2].start(), line.start + fields[2].end(), as_field(speaker))
            for place, parts in sorted(zip(places, labelled, strict=True))
            if (speaker := new_speaker(rows[place][1], parts))
            for line, fields in [lines[place]]
        )
        return apply_edits(source.text, edits)

    return Document(transcripts, with_speakers, speaker_name="Speaker_{}".format)


def _row(line: Line, fields: list[re.Match[str]]) -> Utterance:
    words = [field[0] for field in fields[5:]]
    if words and words[0].startswith("<") and words[0].endswith(">"):
        del words[0]
    text, speaker = " ".join(words), stated(fields[2][0])
    spoken = bool(text) and text.casefold() != _NOT_SPEECH
    times = time_field(line, fields[3]), time_field(line, fields[4])
    return Utterance(text, speaker if spoken else None, *times, spoken=spoken)


def _write(transcripts: Sequence[Transcript]) -> str:
    def line(file: str, row: Utterance) -> str:
        labels = "<o> " * row.text.lstrip().startswith("<")  # or the word would be read as labels
        times = f"{row.start_s:.3f} {row.end_s:.3f}"
        return f"{as_field(file)} 1 {as_field(row.speaker)} {times} {labels}{one_line(row.text)}\n"

    return "".join(
        line(transcript.id, row)
        for transcript in sorted(transcripts, key=lambda each: as_field(each.id))
        for row in sorted(transcript.utterances, key=lambda row: row.start_s or 0)
        if row.spoken
    )


STM = Format(
    "stm",
    (".stm",),
    lambda source: opens_with(source.text, _RECORD),
    _parse,
    _write,
    needs_times=True,
    holds_many=True,
)
