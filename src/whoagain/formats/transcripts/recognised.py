"""A recording in the place of a transcript: how to tell one, and the file that its words make."""

import re
from dataclasses import replace
from pathlib import Path

from whoagain.errors import InputError
from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import Document, Format
from whoagain.formats.transcripts.file import TranscriptFile
from whoagain.formats.transcripts.plain import TURNS
from whoagain.formats.transcripts.registry import format_of
from whoagain.formats.transcripts.whisper import WHISPER

RECORDING = Format("a recording", answers_in=TURNS)

# The openings of WAV and AVI, MP4 and its kin, Matroska, Ogg, FLAC, MP3, ASF, FLV and MPEG.
_SIGNATURE = re.compile(
    rb"RIFF....(WAVE|AVI )|\0...ftyp|\x1aE\xdf\xa3|OggS\0|fLaC[\0\x80]|ID3[\2-\4]|0&\xb2u|FLV\1"
    rb"|\0\0\1\xba|G@[\0\x11]",
    re.DOTALL,
)


class RecognisedFile(TranscriptFile):
    """Its source has the recording's path, and Whisper's JSON as content.

    There is no file to hand back, so every output is a conversion.
    """

    @classmethod
    def parse(cls, source: Source) -> "RecognisedFile":
        assert WHISPER.parse
        parsed = WHISPER.parse(source)
        if not any(row.spoken for row in parsed.rows):
            raise InputError(source.path, "no words were recognised in it")
        named = tuple(replace(each, id=source.path.stem) for each in parsed.transcripts)
        return cls(source, RECORDING, Document(named, loose_rows=True))

    def format_for(self, path: Path) -> Format | None:
        return format_of(path)


def has_recording_name(path: Path) -> bool:
    if format_of(path) or not path.suffix:
        return False
    from whoagain.audio.decoding import AUDIO_SUFFIXES  # slow to import

    return path.suffix.lower() in AUDIO_SUFFIXES


def is_recording(path: Path) -> bool:
    """By its name or, if that promises nothing, by its first bytes."""
    if has_recording_name(path):
        return not path.is_dir()
    try:
        if format_of(path) or not path.is_file():  # a pipe can be read only once
            return False
        with path.open("rb") as file:
            return bool(_SIGNATURE.match(file.read(12)))
    except OSError:
        return False  # reading it will say why
