"""Label the files of a batch, each from its input to its output."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from whoagain.errors import InputError
from whoagain.formats.files import MAX_TEXT_BYTES, check_writable, within_limit
from whoagain.formats.source import Source
from whoagain.formats.transcripts.file import TranscriptFile
from whoagain.formats.transcripts.registry import output_format
from whoagain.transcripts.aids import Aids
from whoagain.transcripts.batch import STANDARD_STREAM, Job
from whoagain.transcripts.companions import only_companion
from whoagain.transcripts.labeller import Labeller
from whoagain.transcripts.result import LabelResult
from whoagain.transcripts.scoring import Progress

if TYPE_CHECKING:
    from whoagain.signals.voice.encoders import VoiceModel


@dataclass(frozen=True)
class Worker:
    """All that a job needs beside its paths. It can be sent to another process."""

    labeller: Labeller
    to: str | None = None
    encoding: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    voice_model: VoiceModel | None = None

    def run(self, job: Job, progress: Progress | None = None) -> LabelResult:
        """Label the input, and write the output if the job has one."""
        file = TranscriptFile.parse(self._read(job.input))
        to = output_format(self.to) if self.to else None
        if job.output and not to:
            to = file.format_for(job.output)
        file.check_conversion(to)  # before the slow part
        if job.output and not (to and to.is_folder):
            check_writable(job.output)
        aids = Aids(
            only_companion(job.input, job.audio, "recording"),
            only_companion(job.input, job.diarization, "RTTM file"),
            self.voice_model,
        )
        result = self.labeller.label_file(file, progress, aids)
        if job.output:
            file.save(result.transcripts, job.output, to)
        return result

    def run_all(self, jobs: Sequence[Job], executor: Executor) -> Iterator[InputError | None]:
        """Each job's failure, or None, in the order that they end."""
        pending = {executor.submit(self._failure_of, job): job for job in jobs}
        for future in as_completed(pending):
            try:
                yield future.result()
            except BrokenExecutor:
                cause = "its worker was killed, perhaps for lack of memory; run again to go on"
                yield InputError(pending[future].input, cause)

    def _failure_of(self, job: Job) -> InputError | None:
        try:
            self.run(job)
        except InputError as error:
            return error
        return None

    def _read(self, path: Path) -> Source:
        if path.is_dir():
            raise InputError(path, "it holds no transcripts (such as .srt, .json or .txt)")
        if path != STANDARD_STREAM:
            return Source.read(path, self.encoding, self.columns)
        content = within_limit(sys.stdin.buffer.read(MAX_TEXT_BYTES + 1), Path("stdin"))
        return Source(Path("stdin"), content, self.encoding, self.columns)
