"""Label a transcript or a recording, at once or as a job, and finish it with corrections."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, Depends, File, Path, Request, Response, UploadFile
from pydantic import BaseModel, Field, Json, TypeAdapter

from whoagain.asr.languages import language_code
from whoagain.audio.decoding import write_wav
from whoagain.diarization.corrections import numbered, spread
from whoagain.diarization.labels import SpeakerRange, renamed
from whoagain.errors import InputError, UsageError
from whoagain.formats.transcripts.document import Format
from whoagain.formats.transcripts.edited import finished
from whoagain.formats.transcripts.file import TranscriptFile
from whoagain.formats.transcripts.plain import is_doubtful
from whoagain.formats.transcripts.recognised import RecognisedFile
from whoagain.formats.transcripts.registry import FORMATS, output_format
from whoagain.records import MIX, Transcript, Utterance
from whoagain.runtime.files import TextFile
from whoagain.server import limits, uploads
from whoagain.server.jobs import Job, Jobs
from whoagain.server.responses import AsciiJSON, TemporaryWav
from whoagain.server.state import Service, TheService
from whoagain.server.uploads import Choices, Upload, using

router = APIRouter(prefix="/v1", tags=["transcripts"], default_response_class=AsciiJSON)
recording_router = APIRouter(
    prefix="/v1",
    tags=["transcripts"],
    default_response_class=AsciiJSON,
    max_body_size=limits.MAX_RECORDING_BYTES,
)

_BYTES = "application/octet-stream"
_ROWS_TO_CHECK = 10
_MAX_NEARBY_LINES = 1000

_Probability = Annotated[float | None, Field(ge=0, le=1)]


class Form(BaseModel, extra="forbid"):
    file: UploadFile | None = Field(None, description="A transcript, or a recording to transcribe.")
    audio: UploadFile | None = Field(None, description="The recording.")
    speakers: str | None = Field(None, description="A count such as 2, or a range such as 2-4.")
    known: Json[dict[int, str]] | None = Field(
        None, description='True speakers by row, from 1, as JSON: `{"4": "Jane"}`.'
    )
    relabel: bool = Field(False, description="Replace the speakers that the file names.")
    encoding: str | None = Field(None, description="Detected if left out.")
    language: str | None = Field(None, description="A recording's. Detected if left out.")

    def opened(self) -> tuple[Upload | None, Upload | None, Choices]:
        choices = Choices(
            SpeakerRange.of(self.speakers or None),
            self.known or {},
            self.relabel,
            self.encoding or None,
            language_code(self.language),
        )
        transcript, audio = (Upload.of(each) if each else None for each in (self.file, self.audio))
        if transcript and not audio and transcript.is_recording:
            return None, transcript, choices
        return transcript, audio, choices


class Conversion(Form):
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
    change_probability: float | None
    word_starts_s: list[float] | None
    doubtful: bool
    stated: bool


@dataclass(frozen=True)
class Labelled:
    """`to_check` has the rows whose true speakers would repair the most.

    `unused_name` is what the file's format would call one more speaker.
    `transcription` holds a recording's words. As a file `NAME.transcription`, it is its transcript.
    """

    format: str
    converts_to: list[str]
    unused_name: str
    to_check: list[int]
    warning: str | None
    lines: tuple[Line, ...]
    transcription: str | None


@router.post("/label", response_class=Response, responses={200: {"content": {_BYTES: {}}}})
def label(form: Annotated[Conversion, File()], service: TheService) -> Response:
    """Hand a transcript back with its speakers, in its own format or in another."""
    to = output_format(form.to) if form.to else None
    transcript, audio, choices = form.opened()
    with using(transcript, audio):
        file, result = uploads.label(service, transcript, audio, choices)
    return _download(file, renamed(result.transcripts, form.names or {}), to)


@router.post("/label/lines")
def label_lines(form: Annotated[Form, File()], service: TheService) -> Labelled:
    """Say who said each line, and which lines are worth checking."""
    return _lines(service, *form.opened())


def _lines(
    service: Service, transcript: Upload | None, audio: Upload | None, choices: Choices
) -> Labelled:
    with using(transcript, audio) as warnings:
        file, result = uploads.label(service, transcript, audio, choices)
    document = file.document
    stated = {n for n, row in enumerate(document.rows, 1) if row.speaker and not choices.relabel}
    stated.update(choices.known)
    lines = tuple(
        Line(
            *(row, talk, part.speaker, part.text, part.start_s, part.end_s),
            *(part.confidence, part.change_probability),
            word_starts_s=[start_s for start_s, _ in part.word_times_s or ()] or None,
            doubtful=is_doubtful(part),
            stated=row in stated,
        )
        for row, talk, parts in numbered(document, result.transcripts)
        for part in parts
    )
    taken = {line.speaker for line in lines}
    return Labelled(
        file.format.name,
        _fitting_formats(file),
        next(name for name in map(document.speaker_name, count(1)) if name not in taken),
        [*result.to_check(_ROWS_TO_CHECK)],
        "\n".join(dict.fromkeys(warnings)) or None,
        lines,
        file.source.text if isinstance(file, RecognisedFile) else None,
    )


@dataclass(frozen=True)
class JobStatus:
    """`done` of `total` counts within the `stage`. `detail` says why the job failed."""

    state: Literal["running", "done", "failed"]
    stage: str
    done: int
    total: int
    detail: str | None
    result: Labelled | None

    @classmethod
    def of(cls, job: Job) -> "JobStatus":
        result, failure = job.result, job.failure
        state: Literal["running", "done", "failed"]
        state = "done" if result else "failed" if failure else "running"
        return cls(state, job.stage, job.done, job.total, failure, result)


async def _jobs_of(request: Request) -> Jobs:
    jobs: Jobs = request.state.jobs
    return jobs


_TheJobs = Annotated[Jobs, Depends(_jobs_of)]
_JobId = Annotated[str, Path(pattern=r"^[\w-]{16,64}$", description="Choose one at random.")]


@recording_router.put("/jobs/{job}", status_code=202)
def start_job(
    job: _JobId, form: Annotated[Form, File()], service: TheService, jobs: _TheJobs
) -> JobStatus:
    """As `/label/lines`, in the background. The files are deleted when the job ends."""
    transcript, audio, choices = form.opened()

    def release() -> None:
        for each in filter(None, (transcript, audio)):
            each.file.close()

    started = jobs.start(
        job, lambda: _lines(service, transcript, audio, choices), release, is_slow=bool(audio)
    )
    return JobStatus.of(started)


@router.get("/jobs/{job}")
def show_job(job: _JobId, jobs: _TheJobs) -> JobStatus:
    """A job's progress, and then its result."""
    return JobStatus.of(jobs.get(job))


@router.delete("/jobs/{job}", status_code=204)
def remove_job(job: _JobId, jobs: _TheJobs) -> None:
    """Cancel a job, or delete its result."""
    jobs.remove(job)


class NearbyLine(BaseModel):
    speaker: str | None
    confidence: _Probability = Field(description="1 for a line that is checked, and must stay.")
    change_probability: _Probability


class Correction(BaseModel):
    lines: list[NearbyLine] = Field(max_length=_MAX_NEARBY_LINES)
    index: int = Field(ge=0, description="Of the corrected line, which has its former speaker.")
    speaker: str


@router.post("/label/spread")
def spread_correction(correction: Correction) -> dict[int, str]:
    """The new speakers, by index, of the lines around a corrected one that shared its mistake."""
    if correction.index >= len(correction.lines):
        raise UsageError(f"there is no line {correction.index} among {len(correction.lines)}")
    lines = [Utterance("", **line.model_dump()) for line in correction.lines]
    return spread(lines, correction.index, correction.speaker)


class FinishedLine(BaseModel):
    row: int
    speaker: str | None
    text: str
    confidence: _Probability = None
    change_probability: _Probability = None


class Finishing(BaseModel, extra="forbid"):
    file: UploadFile = Field(description="The transcript that was labelled.")
    lines: UploadFile = Field(description="A JSON list like the `lines` of `/label/lines`.")
    to: str | None = Field(None, description="A format, such as `docx`. Default: the file's own.")
    encoding: str | None = None


@router.post("/label/finish", response_class=Response, responses={200: {"content": {_BYTES: {}}}})
def finish(form: Annotated[Finishing, File()]) -> Response:
    """Write corrected lines into a transcript, just as they are. Nothing is labelled again.

    The header `Whoagain-Written-Anew` says that they did not fit into the file, so a new one of its
    format was made.
    """
    to, upload = output_format(form.to) if form.to else None, Upload.of(form.file)
    with using(upload):
        given = upload.parse(form.encoding or None)
    file, transcripts, anew = finished(given, _by_row(form.lines, len(given.document.rows)), to)
    response = _download(file, transcripts, anew)
    if anew and to in (None, given.format):
        response.headers["Whoagain-Written-Anew"] = "true"
    return response


def _by_row(sent: UploadFile, rows: int) -> list[list[Utterance]]:
    try:  # pydantic's own parser refuses half a surrogate pair, which a transcript may hold
        values = json.loads(sent.file.read(uploads.MAX_BYTES))
        lines = TypeAdapter(list[FinishedLine]).validate_python(values)
    except (ValueError, RecursionError):
        raise UsageError("lines: not a JSON list of lines with row, speaker and text") from None
    by_row = defaultdict[int, list[Utterance]](list)
    for line in lines:
        by_row[line.row].append(Utterance(**line.model_dump(exclude={"row"})))
    if [*by_row] != [*range(1, rows + 1)]:
        raise UsageError(f"lines: they must hold the file's rows 1 to {rows}, in order")
    return [*by_row.values()]


@recording_router.post("/playable", response_class=TemporaryWav)
def playable(audio: UploadFile) -> TemporaryWav:
    """A recording that a browser cannot play, as 16-bit WAV at 8 kHz."""
    with using(upload := Upload.of(audio)):
        return TemporaryWav.written(lambda file: write_wav(upload.path, MIX, file))


def _fitting_formats(file: TranscriptFile) -> list[str]:
    """The formats that this file can be converted to."""
    names = []
    for each in FORMATS:
        with suppress(InputError):
            file.check_conversion(each)
            if each.write and not each.is_folder and each is not file.format:
                names.append(each.name)
    return sorted(names)


def _download(file: TranscriptFile, labelled: Sequence[Transcript], to: Format | None) -> Response:
    """Under a name that is not the input's. A file's own format keeps its encoding."""
    chosen = to or file.format.answers_in or file.format
    output = file.render(labelled, to)
    if isinstance(output, dict):
        raise UsageError(f"{chosen.name} is a folder; `whoagain label` writes it")
    if isinstance(output, str):
        encoding = file.encoding_of(output, chosen) if file.document.with_speakers else "utf-8"
        output = TextFile(output, encoding).content
    path = file.source.path
    suffix = path.suffix if chosen is file.format or not chosen.suffixes else chosen.suffixes[0]
    name = quote(f"{path.stem}.labelled{suffix}", safe="", errors="replace")
    disposition = f"attachment; filename*=UTF-8''{name}"
    return Response(output, media_type=_BYTES, headers={"Content-Disposition": disposition})
