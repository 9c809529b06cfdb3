"""Label a batch with names from a store. Workers embed, and this process alone has the store."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from whoagain.batch.planning import Job
from whoagain.batch.workers import Answer, Worker, run_all
from whoagain.diarization.result import LabelResult
from whoagain.errors import InputError
from whoagain.formats.source import Source
from whoagain.formats.transcripts.file import TranscriptFile
from whoagain.formats.transcripts.recognised import RecognisedFile
from whoagain.records import Transcript
from whoagain.store.enrolment import Enrolment, enrol
from whoagain.store.naming import Namer

_FILES_AT_ONCE = 300  # each time, all the stored calls are read again


@dataclass(frozen=True)
class _Labelled:
    source: Source
    transcripts: tuple[Transcript, ...]
    enrolment: Enrolment


def named_result(worker: Worker, namer: Namer, job: Job, result: LabelResult) -> LabelResult:
    (names,) = namer.names([_enrolment(worker, job, result)])
    named = worker.renaming.applied(result.transcripts, str(job.input), names)
    return replace(result, transcripts=named)


def named_answers(
    worker: Worker, namer: Namer, jobs: Sequence[Job], executor: Executor
) -> Iterator[tuple[Job, Answer | InputError]]:
    """Files are stored in the order of `jobs`, so ids do not depend on which ends first."""
    waiting = iter(jobs)
    while some := list(islice(waiting, _FILES_AT_ONCE)):
        found: dict[Job, _Labelled] = {}
        for job, outcome in run_all(partial(_label, worker), some, executor):
            if isinstance(outcome, InputError):
                yield job, outcome
            else:
                found[job] = outcome
        labelled = {job: found[job] for job in some if job in found}
        all_names = namer.names([each.enrolment for each in labelled.values()])
        for (job, each), names in zip(labelled.items(), all_names, strict=True):
            file = (RecognisedFile if job.is_recording else TranscriptFile).parse(each.source)
            named = worker.renaming.applied(each.transcripts, str(job.input), names)
            try:
                yield job, worker.answer(job, file, named)
            except InputError as error:
                yield job, error


def _label(worker: Worker, job: Job) -> _Labelled:
    file = worker.read(job)
    result = worker.label(job, file)
    return _Labelled(file.source, result.transcripts, _enrolment(worker, job, result))


def _enrolment(worker: Worker, job: Job, result: LabelResult) -> Enrolment:
    assert job.audio
    assert worker.voice_model
    return enrol(result.utterances, job.audio[0], worker.voice_model.on(worker.device))
