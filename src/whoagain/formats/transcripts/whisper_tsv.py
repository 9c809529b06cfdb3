"""Whisper's TSV: milliseconds, and no quoting at all. Speakers go in a fourth column."""

import re
from collections.abc import Iterator, Sequence

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import Document, Format, Parts
from whoagain.formats.transcripts.json_files import stated
from whoagain.formats.transcripts.lines import Edit, apply_edits, newline_of, one_line, split_lines
from whoagain.formats.transcripts.sounds import spoken_row
from whoagain.formats.transcripts.times import milliseconds
from whoagain.formats.transcripts.whisper import speaker_name
from whoagain.records import Transcript

_HEADER = re.compile(r"\ufeff?start\tend\ttext(\tspeaker)?[\r\n]")
_ROW = re.compile(r"(\d{1,12})\t(\d{1,12})(?:\t([^\t]*)(?:\t([^\t]*))?)?")


def _parse(source: Source) -> Document:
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


def _recognises(source: Source) -> bool:
    """Any other table with these columns, such as one in seconds, is an ordinary table."""
    if not _HEADER.match(source.text):
        return False
    lines = [line.text for line in split_lines(source.text)[1:] if line.text.strip()]
    rows = [match for line in lines if (match := _ROW.fullmatch(line))]
    return len(rows) == len(lines) and any(int(row[2]) - int(row[1]) >= 200 for row in rows)


WHISPER_TSV = Format("Whisper TSV", recognises=_recognises, parse=_parse)
