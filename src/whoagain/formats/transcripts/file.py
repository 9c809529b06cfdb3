"""A transcript file as it was read, and what it becomes with speakers."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from whoagain.errors import InputError
from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import Document, Format, MalformedError, Output, all_rows
from whoagain.formats.transcripts.registry import format_of, recognise
from whoagain.formats.transcripts.whisper import WHISPER
from whoagain.records import Transcript, Utterance
from whoagain.runtime.files import (
    STRAY_BYTE,
    TextFile,
    refuse_to_overwrite,
    write_bytes,
    write_text,
)

_SENTENCE_BREAK = re.compile(r"[.?!\u2026][\"'\u201d\u2019)\]]*\s|[\u3002\uff01\uff1f](?=.)")

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TranscriptFile:
    source: Source
    format: Format
    document: Document

    @classmethod
    def parse(cls, source: Source) -> "TranscriptFile":
        source = replace(source, may_cut_characters=True)
        try:
            found = recognise(source)
            assert found.parse
            with _naming_damage(source, found):
                document = found.parse(source)
        except MemoryError:
            document = None  # the traceback holds the memory until this block is left
        if document is None:
            raise InputError(source.path, f"too large for the memory; {source.limits.advice}")
        if not document.rows:
            raise InputError(source.path, "it holds no utterances")
        for each in document.transcripts:
            check_length(source, each.utterances)
        name = Path(source.path.name.removesuffix(".gz")).stem
        named = tuple(
            Transcript(tuple(map(_readable, each.utterances)), each.id or name)
            for each in document.transcripts
        )
        return cls(source, found, replace(document, transcripts=named))

    def render(self, labelled: Sequence[Transcript], to: Format | None = None) -> Output:
        """This file with the speakers of `labelled`, or those conversations in another format."""
        if to in (None, self.format) and self.document.with_speakers:
            with _naming_damage(self.source, self.format):
                return self.document.with_speakers(list(self.document.parts(labelled)))
        return convert(labelled, to or self.format.answers_in or self.format, str(self.source.path))

    def check_conversion(self, to: Format | None) -> None:
        if to and to is not self.format:
            _check_fits(self.document.transcripts, to, str(self.source.path))

    def format_for(self, path: Path) -> Format | None:
        """What an output's name asks for. `.json` asks for nothing if the input is any JSON."""
        named = format_of(path)
        is_alike = named is format_of(self.source.path) or (
            named is WHISPER and not self.source.is_zip and self.source.json is not None
        )
        return None if is_alike else named

    def save(self, labelled: Sequence[Transcript], path: Path, to: Format | None = None) -> None:
        to = to or self.format_for(path)
        output = self.render(labelled, to)
        write_output(path, output, self.encoding_of(output, to), inputs=[self.source.path])

    def encoding_of(self, output: Output, to: Format | None) -> str:
        """Text that is handed back keeps the user's encoding, and a conversion is UTF-8."""
        if not (isinstance(output, str) and to in (None, self.format)):
            return "utf-8"
        own = self.source.decoded.encoding
        try:
            _ = TextFile(output, own).content
        except UnicodeEncodeError as error:
            message = "%s: its encoding, %s, has no %s, so the result is written in UTF-8"
            _logger.warning(message, self.source.path, own, error.object[error.start])
            return "utf-8"
        return own


def _readable(row: Utterance) -> Utterance:
    """Bytes that are no character stay in the file, and not in what is made from it."""
    if row.text.isascii() or not STRAY_BYTE.search(row.text):
        return row
    return replace(row, text=STRAY_BYTE.sub("\ufffd", row.text))


def check_length(source: Source, rows: Sequence[Utterance]) -> None:
    """Labelling takes memory for each sentence, however few rows hold them."""
    source.check(sum(len(row.text) for row in rows), source.limits.characters, "characters")
    breaks = sum(1 for row in rows for _ in _SENTENCE_BREAK.finditer(row.text))
    source.check(len(rows) + breaks, source.limits.sentences, "sentences")


def turns_by_recording(path: Path) -> dict[str, list[Utterance]]:
    """From RTTM, or any file that has times and speakers. Names are in lower case."""
    recordings = {
        each.id.casefold(): [
            row for row in each.utterances if None not in (row.speaker, row.start_s, row.end_s)
        ]
        for each in TranscriptFile.parse(Source.read(path)).document.transcripts
    }
    if not any(recordings.values()):
        raise InputError(path, "a diarization needs speakers and times, as RTTM has")
    return recordings


def convert(transcripts: Sequence[Transcript], to: Format, source: str) -> Output:
    _check_fits(transcripts, to, source)
    assert to.write
    return to.write(transcripts)


def _check_fits(transcripts: Sequence[Transcript], to: Format, source: str) -> None:
    if to.write is None:
        raise InputError(source, f"it cannot be converted to {to.name}; choose another format")
    if len(transcripts) > 1 and not to.holds_many:
        raise InputError(source, f"it has {len(transcripts)} conversations; {to.name} holds one")
    if to.needs_times and any(None in (row.start_s, row.end_s) for row in all_rows(transcripts)):
        raise InputError(source, f"{to.name} needs a start and an end time on every utterance")


def write_output(
    path: Path, output: Output, encoding: str = "utf-8", inputs: Sequence[Path] = ()
) -> None:
    files = (
        {path / name: each for name, each in output.items()}
        if isinstance(output, dict)
        else {path: output}
    )
    refuse_to_overwrite(inputs, files)
    for target, content in files.items():
        if isinstance(content, bytes):
            write_bytes(target, content)
        else:
            write_text(target, TextFile(content, encoding))


@contextmanager
def _naming_damage(source: Source, format: Format) -> Iterator[None]:
    try:
        yield
    except MalformedError as error:
        raise InputError(source.path, str(error)) from None
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        # JSON can hold any type at any place, and checking each would bury the readers.
        if source.is_zip or not source.json_values:
            raise
        detail = f": {error}" if isinstance(error, ValueError) else ""
        raise InputError(source.path, f"damaged {format.name} JSON{detail}") from error
