"""Label an uploaded transcript. Nothing of it is stored."""

from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, File, Response, UploadFile
from pydantic import BaseModel, Field, Json

from whoagain.formats.transcripts.file import TranscriptFile
from whoagain.server.routes.ascii_json import AsciiJSON
from whoagain.server.state import TheTextModel
from whoagain.signals.words.model import TextModel
from whoagain.transcripts.corrections import Corrected, Line, corrected
from whoagain.transcripts.labeller import Labeller
from whoagain.transcripts.speaker_range import SpeakerRange
from whoagain.transcripts.speakers import renamed
from whoagain.transcripts.uploads import as_download, fitting_formats, parse_upload

router = APIRouter(prefix="/v1", tags=["transcripts"], default_response_class=AsciiJSON)

_BYTES = "application/octet-stream"
_ROWS_TO_CHECK = 10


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
class Labelled:
    """`to_check` has the rows whose true speakers would repair the most."""

    format: str
    converts_to: list[str]
    unused_name: str
    to_check: list[int]
    warning: str | None
    lines: tuple[Line, ...]


@router.post("/label", response_class=Response, responses={200: {"content": {_BYTES: {}}}})
def label(upload: Annotated[Conversion, File()], model: TheTextModel) -> Response:
    """Hand a transcript back with its speakers, in its own format or in another."""
    file, found = _labelled(upload, model)
    named = renamed(found.result.transcripts, upload.names or {})
    name, content = as_download(file, named, upload.to)
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='', errors='replace')}"
    return Response(content, media_type=_BYTES, headers={"Content-Disposition": disposition})


@router.post("/label/lines")
def label_lines(upload: Annotated[Upload, File()], model: TheTextModel) -> Labelled:
    """Say who said each line of a transcript, and which lines are worth checking."""
    file, found = _labelled(upload, model)
    to_check = [*found.result.to_check(_ROWS_TO_CHECK)]
    formats = file.format.name, fitting_formats(file)
    return Labelled(*formats, found.unused_name, to_check, found.warning, found.lines)


def _labelled(upload: Upload, model: TextModel) -> tuple[TranscriptFile, Corrected]:
    speakers = SpeakerRange.of(upload.speakers or None)
    file = parse_upload(upload.file.filename, upload.file.file.read(), upload.encoding or None)
    labeller = Labeller(model, speakers, known=upload.known or {}, relabel=upload.relabel)
    return file, corrected(labeller, file)
