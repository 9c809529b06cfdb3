"""Label an uploaded transcript. Nothing of it is stored."""

from dataclasses import dataclass
from itertools import count
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, File, Response, UploadFile
from pydantic import BaseModel, Field, Json

from whoagain.formats.transcripts.file import TranscriptFile
from whoagain.formats.transcripts.turns import is_doubtful
from whoagain.server.routes.ascii_json import AsciiJSON
from whoagain.server.state import TheTextModel
from whoagain.signals.words.language import looks_foreign
from whoagain.signals.words.model import TextModel
from whoagain.transcripts.corrections import numbered
from whoagain.transcripts.labeller import Labeller
from whoagain.transcripts.result import LabelResult
from whoagain.transcripts.speaker_range import SpeakerRange
from whoagain.transcripts.speakers import renamed
from whoagain.transcripts.uploads import as_download, fitting_formats, parse_upload

router = APIRouter(prefix="/v1", tags=["transcripts"], default_response_class=AsciiJSON)

_BYTES = "application/octet-stream"
_ROWS_TO_CHECK = 10
_FOREIGN = "This does not look like English, so do not trust the labels."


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
    file = parse_upload(upload.file.filename, upload.file.file.read(), upload.encoding or None)
    labeller = Labeller(model, speakers, known=upload.known or {}, relabel=upload.relabel)
    return file, labeller.label_file(file)
