"""Label the files of a batch, in this process or in others."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from whoagain.batch.planning import STANDARD_STREAM, Job, only_match
from whoagain.diarization.labeller import Labeller
from whoagain.diarization.renaming import Renaming
from whoagain.diarization.result import LabelResult
from whoagain.errors import InputError
from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import Format, Output
from whoagain.formats.transcripts.file import TranscriptFile, write_output
from whoagain.formats.transcripts.registry import output_format
from whoagain.records import Progress, Transcript
from whoagain.runtime.executors import KILLED, as_they_end
from whoagain.runtime.files import MAX_TEXT_BYTES, check_writable, within_limit
from whoagain.runtime.onnx import Device

if TYPE_CHECKING:
    from whoagain.asr.recogniser import Recogniser
    from whoagain.embedding.models import VoiceModel


_R = TypeVar("_R")


@dataclass(frozen=True)
class Answer:
    """A labelled file, to be written by whoever asked: a worker may not share their disk."""

    content: Output
    encoding: str

    def save(self, output: Path, source: Path) -> None:
        write_output(output, self.content, self.encoding, inputs=[source])


@dataclass(frozen=True)
class Worker:
    """All that a job needs beside its paths. It can be sent to another process or machine.

    The models move to `device` there.
    """

    labeller: Labeller
    to: str | None = None
    encoding: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    voice_model: VoiceModel | None = None
    device: Device = "cpu"
    recogniser: Recogniser | None = None
    renaming: Renaming = field(default_factory=Renaming)

    def run(self, job: Job) -> Answer:
        file = self.read(job)
        labelled = self.label(job, file).transcripts
        return self.answer(job, file, self.renaming.applied(labelled, str(job.input)))

    def read(self, job: Job) -> TranscriptFile:
        file: TranscriptFile
        if job.is_recording:
            assert self.recogniser
            file = self.recogniser.transcribe(job.input, self.device, self.labeller.threads)
        else:
            file = TranscriptFile.parse(self._read(job.input))
        file.check_conversion(self._format(job, file))  # before the slow part
        return file

    def label(
        self, job: Job, file: TranscriptFile, progress: Progress | None = None
    ) -> LabelResult:
        audio = only_match(job.input, job.audio, "recording")
        rttm, side_inputs = only_match(job.input, job.diarization, "RTTM file"), None
        if audio or rttm:
            from whoagain.diarization.side_inputs import SideInputs  # slow to import

            model = self.voice_model and self.voice_model.on(self.device)
            side_inputs = SideInputs(audio, rttm, model)
        labeller = replace(self.labeller, model=self.labeller.model.on(self.device))
        return labeller.label_file(file, progress, side_inputs)

    def answer(self, job: Job, file: TranscriptFile, labelled: Sequence[Transcript]) -> Answer:
        to = self._format(job, file)
        content = file.render(labelled, to)
        return Answer(content, file.encoding_of(content, to))

    def check_output(self, job: Job) -> None:
        if job.output and not (self.to and output_format(self.to).is_folder):
            check_writable(job.output)

    def _format(self, job: Job, file: TranscriptFile) -> Format | None:
        if self.to:
            return output_format(self.to)
        return file.format_for(job.output) if job.output else None

    def _read(self, path: Path) -> Source:
        if path.is_dir():
            raise InputError(
                path, "it holds no transcripts (such as .srt or .txt) and no recordings"
            )
        if path != STANDARD_STREAM:
            return Source.read(path, self.encoding, self.columns)
        content = within_limit(sys.stdin.buffer.read(MAX_TEXT_BYTES + 1), Path("stdin"))
        return Source(Path("stdin"), content, self.encoding, self.columns)


def run_all(
    task: Callable[[Job], _R], jobs: Sequence[Job], executor: Executor
) -> Iterator[tuple[Job, _R | InputError]]:
    """Each job with its result or its failure, in the order that they end."""
    for place, outcome in as_they_end(executor, partial(_outcome, task), jobs):
        job = jobs[place]
        yield job, outcome or InputError(job.input, f"{KILLED}; run again to go on")


def _outcome(task: Callable[[Job], _R], job: Job) -> _R | InputError:
    try:
        return task(job)
    except InputError as error:
        return error
