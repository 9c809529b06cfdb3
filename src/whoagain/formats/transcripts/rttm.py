"""RTTM: who speaks when, with no words. The fifth field is a duration."""

import re
from collections.abc import Iterator, Sequence

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import (
    Document,
    Format,
    Parts,
    by_conversation,
    new_speaker,
)
from whoagain.formats.transcripts.json_files import stated
from whoagain.formats.transcripts.lines import Edit, Line, apply_edits
from whoagain.formats.transcripts.nist import as_field, opens_with, records, time_field
from whoagain.records import Transcript, Utterance

_RECORD = re.compile(r"[A-Z][A-Z/_-]+\s+\S+\s+\S+\s+(?:(?:[\d.]+|<NA>)\s+){2}.*<NA>")


def _parse(source: Source) -> Document:
    lines = [each for each in records(source.text, 8) if each[1][0][0].upper() == "SPEAKER"]
    rows = [(fields[1][0], _row(line, fields)) for line, fields in lines]
    transcripts, places = by_conversation(rows)

    def edits(labelled: Sequence[Parts]) -> Iterator[Edit]:
        for place, parts in sorted(zip(places, labelled, strict=True)):
            if speaker := new_speaker(rows[place][1], parts):
                line, name = lines[place][0], lines[place][1][7]
                yield Edit(line.start + name.start(), line.start + name.end(), as_field(speaker))

    return Document(transcripts, lambda labelled: apply_edits(source.text, edits(labelled)))


def _row(line: Line, fields: list[re.Match[str]]) -> Utterance:
    start_s = time_field(line, fields[3])
    return Utterance(
        "", stated(fields[7][0]), start_s, round(start_s + time_field(line, fields[4]), 6)
    )


def render_rttm(transcripts: Sequence[Transcript]) -> str:
    return "".join(
        f"SPEAKER {as_field(transcript.id)} 1 {row.start_s:.3f} "
        f"{max((row.end_s or 0) - (row.start_s or 0), 0):.3f} "
        f"<NA> <NA> {as_field(row.speaker)} <NA> <NA>\n"
        for transcript in transcripts
        for row in transcript.utterances
        if row.spoken
    )


RTTM = Format(
    "rttm",
    (".rttm",),
    lambda source: opens_with(source.text, _RECORD),
    _parse,
    render_rttm,
    needs_times=True,
    holds_many=True,
)
