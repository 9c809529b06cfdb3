"""What every transcript format is read into."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from whoagain.records import Transcript


class MalformedError(Exception):
    """The text is not valid in its format. The reader adds the file's name."""


@dataclass(frozen=True)
class Document:
    """A file's conversations, and the way to put speakers back into that very file.

    `with_speakers` takes the same conversations, row for row, and changes nothing but speakers.
    """

    transcripts: tuple[Transcript, ...]
    with_speakers: Callable[[Sequence[Transcript]], str]


@dataclass(frozen=True)
class Format:
    """One transcript format. `write` makes a new file, for a conversion from another format."""

    name: str
    suffixes: tuple[str, ...]
    recognises: Callable[[str], bool]
    parse: Callable[[str], Document]
    write: Callable[[Sequence[Transcript]], str]
    needs_times: bool = False
    holds_many: bool = False
