"""Label a batch with names from a store. Workers listen, and this process alone has the store."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from whoagain.batch.planning import Job
from whoagain.batch.workers import Answer, Worker, run_all
from whoagain.diarization.labels import renamed
from whoagain.diarization.result import LabelResult
from whoagain.errors import InputError
from whoagain.formats.source import Source
from whoagain.formats.transcripts.file import TranscriptFile
from whoagain.records import Transcript
from whoagain.store.naming import Namer, Speakers, hear_speakers

_FILES_AT_ONCE = 300  # each time, the whole store is linked again


@dataclass(frozen=True)
class _Heard:
    source: Source
    transcripts: tuple[Transcript, ...]
    speakers: Speakers


def named_result(worker: Worker, namer: Namer, job: Job, result: LabelResult) -> LabelResult:
    (names,) = namer.names([_speakers(worker, job, result)])
    return replace(result, transcripts=renamed(result.transcripts, names))


def named_answers(
    worker: Worker, namer: Namer, jobs: Sequence[Job], executor: Executor
) -> Iterator[tuple[Job, Answer | InputError]]:
    """Files are stored in the order of `jobs`, so ids do not depend on which ends first."""
    waiting = iter(jobs)
    while some := list(islice(waiting, _FILES_AT_ONCE)):
        found: dict[Job, _Heard] = {}
        for job, outcome in run_all(partial(_hear, worker), some, executor):
            if isinstance(outcome, InputError):
                yield job, outcome
            else:
                found[job] = outcome
        heard = {job: found[job] for job in some if job in found}
        all_names = namer.names([each.speakers for each in heard.values()])
        for (job, each), names in zip(heard.items(), all_names, strict=True):
            file = TranscriptFile.parse(each.source)
            try:
                yield job, worker.answer(job, file, renamed(each.transcripts, names))
            except InputError as error:
                yield job, error


def _hear(worker: Worker, job: Job) -> _Heard:
    file = worker.read(job)
    result = worker.label(job, file)
    return _Heard(file.source, result.transcripts, _speakers(worker, job, result))


def _speakers(worker: Worker, job: Job, result: LabelResult) -> Speakers:
    assert job.audio
    assert worker.voice_model
    encoder = worker.voice_model.on(worker.device).encoder
    return hear_speakers(result.utterances, job.audio[0], encoder)
