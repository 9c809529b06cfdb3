"""A readable text, with each speaker's consecutive rows merged into a paragraph."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from whoagain.formats.transcripts.document import Format
from whoagain.formats.transcripts.lines import one_line
from whoagain.formats.transcripts.names import name_prefix
from whoagain.formats.transcripts.times import short_clock
from whoagain.records import Transcript, Utterance

DOUBTFUL_CONFIDENCE = 0.6


def turns(transcript: Transcript) -> Iterator[list[Utterance]]:
    worded = (row for row in transcript.utterances if row.text.strip() or row.speaker)
    return (list(rows) for _, rows in groupby(worded, key=lambda row: row.speaker))


def is_doubtful(row: Utterance) -> bool:
    return row.confidence is not None and row.confidence < DOUBTFUL_CONFIDENCE


def _write(transcripts: Sequence[Transcript]) -> str:
    paragraphs = []
    for transcript in transcripts:
        paragraphs += [f"[{one_line(transcript.id)}]"] * (len(transcripts) > 1)
        for rows in turns(transcript):
            time = "" if rows[0].start_s is None else f"[{short_clock(rows[0].start_s)}] "
            words = one_line(" ".join(row.text for row in rows))
            paragraphs.append(time + name_prefix(rows[0].speaker) + words)
    return "\n".join(f"{paragraph}\n" for paragraph in paragraphs)


TURNS = Format("turns", (".turns.txt",), write=_write, holds_many=True)
