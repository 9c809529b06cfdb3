"""Plain text: one utterance a line, each with or without `Name: ` in front."""

from collections.abc import Iterator, Sequence

from whoagain.formats.transcripts.document import Document, Format
from whoagain.formats.transcripts.lines import Edit, Line, apply_edits, split_lines
from whoagain.formats.transcripts.names import find_names, name_prefix, named_line
from whoagain.formats.transcripts.sounds import is_spoken
from whoagain.records import Transcript, Utterance


def _parse(text: str) -> Document:
    rows = list(_rows([line for line in split_lines(text) if line.text.strip()]))

    def with_speakers(transcripts: Sequence[Transcript]) -> str:
        labelled = zip(rows, transcripts[0].utterances, strict=True)
        edits = (
            Edit(start, end, name_prefix(new.speaker))
            for (old, start, end), new in labelled
            if new.speaker != old.speaker
        )
        return apply_edits(text, edits)

    return Document((Transcript(tuple(utterance for utterance, _, _ in rows)),), with_speakers)


def _rows(lines: list[Line]) -> Iterator[tuple[Utterance, int, int]]:
    """Each utterance, with where its name starts and ends."""
    heading: tuple[str, int] | None = None
    for line, prefix in zip(lines, find_names([line.text.strip() for line in lines]), strict=True):
        start = line.end - len(line.text.lstrip())
        length = prefix.length if prefix else 0
        words = line.text.strip()[length:]
        named = (prefix.name, start) if prefix else heading
        heading = None if words else named  # a name alone on a line belongs to the next line
        if words:
            speaker, name_start = named or (None, start)
            spoken = speaker is not None or is_spoken(words)
            yield Utterance(words, speaker, spoken=spoken), name_start, start + length


def _write(transcripts: Sequence[Transcript]) -> str:
    return "\n".join(
        "".join(f"{named_line(utterance)}\n" for utterance in transcript.utterances)
        for transcript in transcripts
    )


PLAIN = Format("txt", (".txt", ".text"), lambda _: True, _parse, _write, holds_many=True)
