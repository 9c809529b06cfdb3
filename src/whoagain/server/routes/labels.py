"""Label an uploaded transcript. Nothing of it is stored."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, File, Response, UploadFile
from pydantic import BaseModel, Field, Json

from whoagain.diarization.corrections import numbered
from whoagain.diarization.labeller import Labeller
from whoagain.diarization.labels import SpeakerRange, renamed
from whoagain.diarization.result import LabelResult
from whoagain.errors import InputError, UsageError
from whoagain.formats.source import Limits, Source
from whoagain.formats.transcripts.file import TranscriptFile, check_length
from whoagain.formats.transcripts.plain import is_doubtful
from whoagain.formats.transcripts.registry import FORMATS, output_format
from whoagain.records import Transcript
from whoagain.runtime.files import TextFile, read_unpacked
from whoagain.server.responses import AsciiJSON
from whoagain.server.state import TheTextModel
from whoagain.text.model import TextModel
from whoagain.text.sentences import looks_foreign

router = APIRouter(prefix="/v1", tags=["transcripts"], default_response_class=AsciiJSON)

_BYTES = "application/octet-stream"
_ROWS_TO_CHECK = 10
_FOREIGN = "This does not look like English, so do not trust the labels."


MAX_BYTES = 64 * 2**20
MAX_ROWS = 50_000

_USE_THE_COMMAND = "`whoagain label` takes larger files"
_LIMITS = Limits(
    unpacked_bytes=MAX_BYTES,
    lines=500_000,
    values=6_000_000,
    sentences=100_000,
    characters=5_000_000,
    advice=_USE_THE_COMMAND,
)


class Upload(BaseModel, extra="forbid"):
    file: UploadFile
    speakers: str | None = Field(None, description="A count such as 2, or a range such as 2-4.")
    known: Json[dict[int, str]] | None = Field(
        None, description='True speakers by row, from 1, as JSON: `{"4": "Jane"}`.'
    )
    relabel: bool = Field(False, description="Replace the speakers that the file names.")
    encoding: str | None = Field(None, description="Detected if left out.")


class Conversion(Upload):
    to: str | None = Field(None, description="A format, such as `vtt`. Default: the file's own.")
    names: Json[dict[str, str]] | None = Field(
        None, description='New names for the result, as JSON: `{"Speaker 1": "Jane"}`.'
    )


@dataclass(frozen=True)
class Line:
    """A row, or one speaker's part of it. `row` is the number by which `known` corrects it.

    `stated` says that the file or `known` gave the speaker. A sound description has none.
    """

    row: int
    conversation: str
    speaker: str | None
    text: str
    start_s: float | None
    end_s: float | None
    confidence: float | None
    doubtful: bool
    stated: bool


@dataclass(frozen=True)
class Labelled:
    """`to_check` has the rows whose true speakers would repair the most.

    `unused_name` is what the file's format would call one more speaker.
    """

    format: str
    converts_to: list[str]
    unused_name: str
    to_check: list[int]
    warning: str | None
    lines: tuple[Line, ...]


@router.post("/label", response_class=Response, responses={200: {"content": {_BYTES: {}}}})
def label(upload: Annotated[Conversion, File()], model: TheTextModel) -> Response:
    """Hand a transcript back with its speakers, in its own format or in another."""
    file, result = _labelled(upload, model)
    named = renamed(result.transcripts, upload.names or {})
    name, content = as_download(file, named, upload.to)
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='', errors='replace')}"
    return Response(content, media_type=_BYTES, headers={"Content-Disposition": disposition})


@router.post("/label/lines")
def label_lines(upload: Annotated[Upload, File()], model: TheTextModel) -> Labelled:
    """Say who said each line of a transcript, and which lines are worth checking."""
    file, result = _labelled(upload, model)
    document = file.document
    stated = {n for n, row in enumerate(document.rows, 1) if row.speaker and not upload.relabel}
    stated.update(upload.known or ())
    lines = tuple(
        Line(
            *(row, talk, part.speaker, part.text, part.start_s, part.end_s, part.confidence),
            doubtful=is_doubtful(part),
            stated=row in stated,
        )
        for row, talk, parts in numbered(document, result.transcripts)
        for part in parts
    )
    taken = {line.speaker for line in lines}
    is_foreign = model.settings.english and looks_foreign(row.text for row in result.estimated)
    return Labelled(
        file.format.name,
        fitting_formats(file),
        next(name for name in map(document.speaker_name, count(1)) if name not in taken),
        [*result.to_check(_ROWS_TO_CHECK)],
        _FOREIGN if is_foreign else None,
        lines,
    )


def _labelled(upload: Upload, model: TextModel) -> tuple[TranscriptFile, LabelResult]:
    speakers = SpeakerRange.of(upload.speakers or None)
    file = parse_upload(
        upload.file.filename, upload.file.file.read(MAX_BYTES + 1), upload.encoding or None
    )
    labeller = Labeller(model, speakers, known=upload.known or {}, relabel=upload.relabel)
    return file, labeller.label_file(file)


def parse_upload(name: str | None, content: bytes, encoding: str | None = None) -> TranscriptFile:
    # A Windows path knows both separators, and some clients send the whole path.
    path = Path(PureWindowsPath(name or "").name or "transcript")
    if path.suffix.lower() == ".gz":
        content = read_unpacked(BytesIO(content), path, MAX_BYTES + 1)
        path = Path(path.stem)
    if len(content) > MAX_BYTES:
        raise InputError(path, f"it holds over {MAX_BYTES >> 20} MiB; {_USE_THE_COMMAND}")
    source = Source(path, content, encoding, limits=_LIMITS)
    file = TranscriptFile.parse(source)
    source.check(len(file.document.rows), MAX_ROWS, "rows")
    check_length(source, file.document.rows)  # of all its conversations together
    return file


def fitting_formats(file: TranscriptFile) -> list[str]:
    """The formats that this file can be converted to."""
    names = []
    for each in FORMATS:
        with suppress(InputError):
            file.check_conversion(each)
            if each.write and not each.is_folder and each is not file.format:
                names.append(each.name)
    return sorted(names)


def as_download(
    file: TranscriptFile, labelled: Sequence[Transcript], to: str | None = None
) -> tuple[str, bytes]:
    """A name that is not the input's, and the content. A file's own format keeps its encoding."""
    chosen = output_format(to) if to else file.format.answers_in or file.format
    output = file.render(labelled, chosen if to else None)
    if isinstance(output, dict):
        raise UsageError(f"{chosen.name} is a folder; `whoagain label` writes it")
    path, is_own = file.source.path, chosen is file.format
    if isinstance(output, str):
        output = TextFile(output, file.encoding_of(output, chosen)).content
    suffix = path.suffix if is_own or not chosen.suffixes else chosen.suffixes[0]
    return f"{path.stem}.labelled{suffix}", output
