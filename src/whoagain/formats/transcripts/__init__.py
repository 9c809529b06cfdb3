"""Transcript files: recognise one, read it, and hand it back with speakers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from whoagain.errors import InputError, UsageError
from whoagain.formats.files import TextFile, read_text
from whoagain.formats.transcripts.document import Document, Format, MalformedError
from whoagain.formats.transcripts.native import NATIVE
from whoagain.formats.transcripts.plain import PLAIN
from whoagain.formats.transcripts.subtitles import SRT, VTT
from whoagain.records import Transcript

# In the order that they are tried: anything passes for plain text.
FORMATS = (VTT, NATIVE, SRT, PLAIN)

# Read as plain text, these would get speakers on their markup.
_UNSUPPORTED_SUFFIXES = {
    *(".ass", ".ssa", ".sbv", ".sub", ".ttml", ".xml", ".html", ".rtf", ".pdf", ".docx"),
    *(".csv", ".tsv", ".xlsx", ".stm", ".ctm", ".rttm", ".textgrid"),
}


@dataclass(frozen=True)
class TranscriptFile:
    """A transcript file as it was read."""

    source: str
    format: Format
    encoding: str
    document: Document

    def render(self, labelled: Sequence[Transcript], to: Format | None = None) -> TextFile:
        """This file with the speakers of `labelled`, or those conversations in another format."""
        if to is None or to is self.format:
            return TextFile(self.document.with_speakers(labelled), self.encoding)
        return convert(labelled, to, self.source)


def read_transcripts(path: Path, encoding: str | None = None) -> TranscriptFile:
    if _suffix(path) in _UNSUPPORTED_SUFFIXES:
        raise InputError(path, f"{_suffix(path)} is not supported; the formats are {_names()}")
    return parse_transcripts(read_text(path, encoding), path)


def parse_transcripts(file: TextFile, source: Path) -> TranscriptFile:
    found = next(each for each in FORMATS if each.recognises(file.text))
    if found is PLAIN:
        found = format_of(source) or PLAIN  # a damaged SRT must not pass for plain text
    try:
        document = found.parse(file.text)
    except MalformedError as error:
        raise InputError(source, str(error)) from None
    if not any(transcript.utterances for transcript in document.transcripts):
        raise InputError(source, "it holds no utterances")
    name = Path(source.name.removesuffix(".gz")).stem
    named = tuple(replace(each, id=each.id or name) for each in document.transcripts)
    return TranscriptFile(str(source), found, file.encoding, replace(document, transcripts=named))


def convert(transcripts: Sequence[Transcript], to: Format, source: str) -> TextFile:
    if len(transcripts) > 1 and not to.holds_many:
        raise InputError(source, f"it has {len(transcripts)} conversations; {to.name} holds one")
    rows = (row for transcript in transcripts for row in transcript.utterances)
    if to.needs_times and any(row.start_s is None or row.end_s is None for row in rows):
        raise InputError(source, f"{to.name} needs a start and an end time on every utterance")
    return TextFile(to.write(transcripts))


def format_named(name: str) -> Format:
    found = format_of(Path(f"file.{name.lstrip('.')}"))
    if found is None:
        raise UsageError(f"unknown format {name!r}; the formats are {_names()}")
    return found


def format_of(path: Path) -> Format | None:
    """The format that a file's name promises."""
    return next((each for each in FORMATS if _suffix(path) in each.suffixes), None)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _names() -> str:
    return ", ".join(sorted(each.name for each in FORMATS))
