"""What every transcript format is read into."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from whoagain.formats.source import Source
from whoagain.formats.transcripts.spacing import split_words
from whoagain.records import Transcript, Utterance

Output = str | bytes | dict[str, str]
"""A text file, a binary file, or a folder of text files by name."""

NO_SPEAKER = "no speaker"
"""In a format that files every row under a name: the one for sounds and made-up words."""

Parts = Sequence[Utterance]
"""One row with its speakers: a single part, or more where the speaker changes inside it."""


class MalformedError(Exception):
    """The file is not valid in its format. The reader adds the file's name."""


@dataclass(frozen=True)
class Document:
    """A file's conversations, and the way to put speakers back into that very file.

    with_speakers: takes the parts of every row, in order; None if the format has no speakers
    loose_rows: a row may hold part of a sentence, or several speakers
    speaker_name: what the format calls its first speaker, its second, and so on
    """

    transcripts: tuple[Transcript, ...]
    with_speakers: Callable[[Sequence[Parts]], Output] | None = None
    loose_rows: bool = False
    speaker_name: Callable[[int], str] = "Speaker {}".format

    @property
    def rows(self) -> list[Utterance]:
        return all_rows(self.transcripts)

    def parts(self, labelled: Sequence[Transcript]) -> Iterator[Parts]:
        """Group labelled utterances by the row that they came from."""
        remaining = iter(all_rows(labelled))
        for row in self.rows:
            parts = [next(remaining)]
            missing = len(split_words(row.text)) - len(split_words(parts[0].text))
            while missing > 0:
                parts.append(next(remaining))
                missing -= len(split_words(parts[-1].text))
            yield parts


@dataclass(frozen=True)
class Format:
    """One transcript format. Leave out what it cannot do.

    write: makes a new file, for a conversion from another format
    answers_in: the format to write by default, if this one has no place for a speaker
    """

    name: str
    suffixes: tuple[str, ...] = ()
    recognises: Callable[[Source], bool] = lambda _: False
    parse: Callable[[Source], Document] | None = None
    write: Callable[[Sequence[Transcript]], Output] | None = None
    needs_times: bool = False
    holds_many: bool = False
    is_folder: bool = False
    answers_in: "Format | None" = None


def all_rows(transcripts: Sequence[Transcript]) -> list[Utterance]:
    return [row for transcript in transcripts for row in transcript.utterances]


def new_speaker(row: Utterance, parts: Parts) -> str | None:
    """For a format that names one speaker a row: the one to write, if it is not there already."""
    return parts[0].speaker if parts[0].speaker != row.speaker else None


def later_parts(parts: Parts) -> Iterator[tuple[int, Utterance]]:
    """Each part but the first, with the index of its first word in the row."""
    return zip(accumulate(len(split_words(part.text)) for part in parts), parts[1:], strict=False)


def by_conversation(
    rows: Sequence[tuple[str, Utterance]],
) -> tuple[tuple[Transcript, ...], list[int]]:
    """Sort rows into conversations by their id, and by time if all have one.

    Also gives, for each row of the result, its place in `rows`.
    """
    places: dict[str, list[int]] = {}
    for place, (name, _) in enumerate(rows):
        places.setdefault(name, []).append(place)
    for own in places.values():
        if all(rows[place][1].start_s is not None for place in own):
            own.sort(key=lambda place: rows[place][1].start_s or 0.0)
    transcripts = tuple(
        Transcript(tuple(rows[place][1] for place in own), name) for name, own in places.items()
    )
    return transcripts, [place for own in places.values() for place in own]
