"""Label an uploaded transcript, a recording or both. Nothing of them is stored."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path, PureWindowsPath
from typing import IO, Self

from fastapi import UploadFile

from whoagain.asr.recogniser import Recogniser, require_speech
from whoagain.audio.decoding import AUDIO_SUFFIXES
from whoagain.diarization.labeller import Labeller
from whoagain.diarization.labels import SpeakerRange
from whoagain.diarization.result import LabelResult
from whoagain.diarization.side_inputs import SideInputs
from whoagain.embedding.models import load_voice_model
from whoagain.errors import InputError, UsageError
from whoagain.formats.source import Limits, Source
from whoagain.formats.transcripts.file import TranscriptFile, check_length
from whoagain.formats.transcripts.recognised import RecognisedFile, is_recording
from whoagain.formats.transcripts.registry import format_of
from whoagain.formats.transcripts.whisper import WHISPER
from whoagain.runtime.files import read_unpacked
from whoagain.runtime.logs import collecting_logs
from whoagain.runtime.progress import progress
from whoagain.runtime.unnamed import Unnamed
from whoagain.server.state import Service

MAX_BYTES = 64 * 2**20
MAX_ROWS = 50_000

TRANSCRIPTION_SUFFIX = ".transcription"
"""Of a recording's words, which a client gets, and can send in place of a transcript."""

_TOO_LARGE = "split it into smaller files, or use `whoagain label`"
_LIMITS = Limits(
    unpacked_bytes=MAX_BYTES,
    lines=500_000,
    values=6_000_000,
    sentences=100_000,
    characters=5_000_000,
    advice=_TOO_LARGE,
)

# Whoever uploads a file has no command line.
_ADVICE = {
    r"not a text file \(.*--encoding\)": "neither a transcript nor a recording; choose subtitles, "
    "speech-to-text JSON, a table, plain text, audio or video",
    r"name the one with --column text=NAME": "give that heading to the column with the words",
    r"use --relabel": "have its names replaced",
    r"give --language": "choose the language, and label it again",
}


@dataclass(frozen=True)
class Upload:
    """A file that has no name on disk, and outlives its request until it is closed."""

    name: str
    file: IO[bytes]
    path: Unnamed

    @classmethod
    def of(cls, sent: UploadFile) -> Self:
        descriptor = sent.file.fileno()  # which moves a small upload from memory to the disk
        sent.file.flush()
        file = os.fdopen(os.dup(descriptor), "rb")
        name = _base_name(sent.filename)
        suffix = Path(name).suffix.lower()  # only this says what a headerless file holds
        return cls(name, file, Unnamed.of(file, suffix if suffix in AUDIO_SUFFIXES else ""))

    @property
    def is_recording(self) -> bool:
        return not format_of(Path(self.name)) and is_recording(self.path)

    def parse(self, encoding: str | None = None) -> TranscriptFile:
        return parse_upload(self.name, self.path.read_at(0, MAX_BYTES + 1), encoding)


@dataclass(frozen=True)
class Choices:
    speakers: SpeakerRange = field(default_factory=SpeakerRange)
    known: Mapping[int, str] = field(default_factory=dict)
    relabel: bool = False
    encoding: str | None = None
    language: str | None = None


def label(
    service: Service, transcript: Upload | None, audio: Upload | None, choices: Choices
) -> tuple[TranscriptFile, LabelResult]:
    """With no `transcript`, the `audio` is transcribed."""
    if transcript:
        file = transcript.parse(choices.encoding)
    elif audio:
        require_speech(audio.path)
        recogniser = Recogniser.of(service.asr_model, choices.language, cache=False)
        heard = recogniser.transcribe(audio.path)
        file = parse_upload(Path(audio.name).stem + TRANSCRIPTION_SUFFIX, heard.source.content)
    else:
        raise UsageError("send a transcript as `file`, a recording as `audio`, or both")
    voice_model = load_voice_model(service.options.voice_model) if audio else None
    side_inputs = SideInputs(audio.path, voice_model=voice_model) if audio else None
    labeller = Labeller(
        service.cached_text_model, choices.speakers, known=choices.known, relabel=choices.relabel
    )
    with progress(f"labelling {file.source.path}") as advance:
        advance(0, 0)
        return file, labeller.label_file(file, advance, side_inputs)


def parse_upload(name: str | None, content: bytes, encoding: str | None = None) -> TranscriptFile:
    path = Path(_base_name(name))
    if path.suffix.lower() == ".gz":
        content = read_unpacked(BytesIO(content), path, MAX_BYTES + 1)
        path = Path(path.stem)
    if len(content) > MAX_BYTES:
        raise InputError(path, f"it holds over {MAX_BYTES >> 20} MiB; {_TOO_LARGE}")
    source = Source(path, content, encoding, limits=_LIMITS)
    file = TranscriptFile.parse(source)
    source.check(len(file.document.rows), MAX_ROWS, "rows")
    check_length(source, file.document.rows)  # of all its conversations together
    if path.suffix == TRANSCRIPTION_SUFFIX and file.format is WHISPER:
        return RecognisedFile.parse(source)
    return file


def _base_name(name: str | None) -> str:
    # A Windows path knows both separators, and some clients send the whole path.
    return PureWindowsPath(name or "").name or "transcript"


@contextmanager
def using(*uploads: Upload | None) -> Iterator[list[str]]:
    """Afterwards the uploads are closed, and the list has the warnings that this thread logged.

    Those and any error name the files as their sender does, and no option of the command line.
    """
    sent = [each for each in uploads if each]

    def reworded(text: str) -> str:
        for each in sent:
            text = text.replace(str(each.path), each.name)
        for flagged, advice in _ADVICE.items():
            text = re.sub(flagged, advice, text)
        return text

    warnings: list[str] = []
    try:
        with collecting_logs() as logged:
            yield warnings
        warnings += (reworded(text) for level, text in logged if level >= logging.WARNING)
    except InputError as error:
        raise InputError(reworded(error.source), reworded(error.cause)) from None
    finally:
        for each in sent:
            each.file.close()
