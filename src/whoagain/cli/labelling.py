"""Run the jobs of `whoagain label`, and tell the user how each went."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import cycle, takewhile
from multiprocessing import get_context, parent_process
from signal import SIG_DFL, SIGINT, signal
from statistics import fmean
from textwrap import shorten
from threading import Thread
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text
from threadpoolctl import threadpool_limits

from whoagain.batch.planning import STANDARD_STREAM, Job
from whoagain.batch.workers import Answer, Worker, run_all
from whoagain.cli.console import counted, emit, inert, progress, report, report_logs
from whoagain.diarization.confidence import is_unreliable
from whoagain.diarization.renaming import Renaming
from whoagain.diarization.result import LabelResult
from whoagain.errors import InputError, UsageError
from whoagain.formats.transcripts.plain import DOUBTFUL_CONFIDENCE, is_doubtful, turns
from whoagain.formats.transcripts.syntax import short_clock
from whoagain.records import Transcript
from whoagain.runtime.executors import dask_workers, usable_cores
from whoagain.runtime.files import check_writable

if TYPE_CHECKING:
    from whoagain.store.naming import Namer


_REVIEW_WIDTH = 80
_CORES_PER_RECOGNISER = 4
_MAX_PROCESSES = 61 if sys.platform == "win32" else sys.maxsize  # Windows refuses a larger pool


_COLOURS = ("cyan", "magenta", "green", "yellow", "blue", "red")


def label_each(
    worker: Worker, jobs: Sequence[Job], review: int | None, namer: Namer | None
) -> list[InputError]:
    """One file after another, each on all cores."""
    failures = []
    # A bar that stays would come between the results, if they go to the terminal too.
    is_batch = len(jobs) > 1 and all(job.output for job in jobs)
    with progress("files") if is_batch else nullcontext(lambda *_: None) as advance:
        for done, job in enumerate(jobs):
            advance(done, len(jobs))
            try:
                result = _label(worker, job, namer, is_one_of_many=len(jobs) > 1)
            except InputError as error:
                failures.append(error)
                continue
            _summarise(worker, job, result)
            if review:
                _list_for_review(result, review)
            elif len(jobs) == len(result.transcripts) == 1 and not worker.renaming.by_words:
                _offer_names(result, worker.renaming, has_store=namer is not None)
    return failures


def _label(worker: Worker, job: Job, namer: Namer | None, is_one_of_many: bool) -> LabelResult:
    if job.is_recording:
        worker.check_output(job)  # reading a recording is the slow part
    file = worker.read(job)
    worker.check_output(job)
    with progress(_name(job)) as advance:
        result = worker.label(job, file, advance)
    if namer:
        from whoagain.batch.naming import named_result

        result = named_result(worker, namer, job, result)
    else:
        result = replace(
            result, transcripts=worker.renaming.applied(result.transcripts, _name(job))
        )
    if job.output:
        worker.answer(job, file, result.transcripts).save(job.output, file.source.path)
    else:
        _show(result, worker.to, is_one_of_many)
    return result


def _name(job: Job) -> str:
    return "stdin" if job.input == STANDARD_STREAM else str(job.input)


def speechless(jobs: Sequence[Job]) -> list[InputError]:
    """The failures of the leading jobs, up to the first that is worth downloading models for."""
    from whoagain.asr.recogniser import require_speech

    failures = []
    for job in takewhile(lambda job: job.is_recording, jobs):
        try:
            require_speech(job.input)
            break
        except InputError as error:
            failures.append(error)
    return failures


def process_count(jobs: Sequence[Job], cores: int | None) -> int:
    """Each process that transcribes holds a Whisper model, so there are fewer of them."""
    each = _CORES_PER_RECOGNISER if any(job.is_recording for job in jobs) else 1
    return max(min((cores or usable_cores()) // each, len(jobs), _MAX_PROCESSES), 1)


def label_in_parallel(
    worker: Worker, jobs: Sequence[Job], scheduler: str | None, namer: Namer | None
) -> list[InputError]:
    """In processes, since reading and decoding a file hold Python's lock."""
    cores = worker.labeller.threads or usable_cores()
    processes = process_count(jobs, cores)
    threads = cores // processes if scheduler is None else 1
    worker = replace(worker, labeller=replace(worker.labeller, threads=threads))
    if scheduler is not None:
        jobs = [job.from_anywhere() for job in jobs]
    if first := jobs[0].output:
        check_writable(first.with_name(".any"))  # the folder, before the slow part
    failures, shown = [], {}
    with (
        _processes(processes) if scheduler is None else dask_workers(scheduler) as pool,
        progress("files") as advance,
    ):
        advance(0, len(jobs))
        for done, (job, outcome) in enumerate(_answers(worker, jobs, pool, namer), 1):
            try:
                if isinstance(outcome, InputError):
                    raise outcome
                if job.output:
                    outcome.save(job.output, job.input)
                else:
                    shown[job] = outcome.content
            except InputError as error:
                failures.append(error)
            advance(done, len(jobs))
    for content in (shown[job] for job in jobs if job in shown):
        if not isinstance(content, str):
            raise UsageError("the result is not text, so it needs -o")
        _emit(content, is_one_of_many=len(jobs) > 1)
    return failures


def _answers(
    worker: Worker, jobs: Sequence[Job], pool: Executor, namer: Namer | None
) -> Iterator[tuple[Job, Answer | InputError]]:
    if namer is None:
        return run_all(worker.run, jobs, pool)
    from whoagain.batch.naming import named_answers

    return named_answers(worker, namer, jobs, pool)


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    pool = ProcessPoolExecutor(count, get_context("spawn"), _start_process)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _start_process() -> None:
    signal(SIGINT, SIG_DFL)  # Ctrl-C ends a worker without a traceback
    threadpool_limits(1)
    report_logs()
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A pool's worker would wait for ever for its next job. It writes no output itself."""
    if parent := parent_process():
        parent.join()
        os._exit(1)


def _show(result: LabelResult, to: str | None, is_one_of_many: bool) -> None:
    if sys.stdout.isatty() and to is None:
        show_turns(result.transcripts, with_titles=is_one_of_many)
    else:
        _emit(result.render(to), is_one_of_many)


def _emit(text: str, is_one_of_many: bool) -> None:
    emit(f"{text}\n" if is_one_of_many and not text.endswith("\n") else text)


def _summarise(worker: Worker, job: Job, result: LabelResult) -> None:
    name, scope, has_audio = _name(job), worker.labeller.scope, job.audio or job.diarization
    if not (estimated := result.estimated):
        if not worker.renaming.names:
            report(f"{name}: every utterance already has a speaker; --relabel replaces them")
        return
    parts = [f"labelled {counted(len(estimated), 'utterance')}"]
    if len(result.transcripts) > 1:
        parts.append(counted(len(result.transcripts), "conversation"))
    elif scope != "scene":
        noun = "speaker" if scope == "file" else "turn"
        parts.append(counted(len(result.transcripts[0].speakers), noun))
    confidence = fmean(row.confidence or 0.0 for row in estimated)
    report(f"{name}: {', '.join(parts)}, confidence {confidence:.0%}")
    if is_unreliable(estimated) and scope == "file" and not has_audio:
        report(
            "Words alone do not tell these speakers apart well: over the whole file, the labels "
            "may be no better than giving every line to one. Add the recording (--audio), name "
            "a few rows (--review, --known), or ask for less (--scope scene or turn)."
        )


def _offer_names(result: LabelResult, renaming: Renaming, has_store: bool) -> None:
    """A name that the user gave stays, even if it looks like a label."""
    offered = replace(result, _roster=renaming.roster).suggestions
    if suggestions := [each for each in offered if each.speaker not in renaming.names.values()]:
        way = "`whoagain callers name` can store" if has_store else "--apply-names would use"
        report(f"The words suggest names or roles, which {way}:")
    for each in suggestions:
        report(f"  {each}")


def _list_for_review(result: LabelResult, most: int) -> None:
    rows = result.to_check(most)
    if not rows:
        report("No row is in doubt.")
        return
    report("Check these rows, then label the same input again with --known ROW=NAME for each:")
    for number, row in rows.items():
        words = shorten(row.text, _REVIEW_WIDTH, placeholder="...")
        report(f"{number:>6} {short_clock(row.start_s):>7}  {row.speaker}?  {words}")


def show_turns(transcripts: Sequence[Transcript], with_titles: bool) -> None:
    console = Console(highlight=False)
    for transcript in transcripts:
        if with_titles or len(transcripts) > 1:
            console.rule(Text(inert(transcript.id)), style="dim")
        console.print(_turns(transcript))
    if any(is_doubtful(row) for transcript in transcripts for row in transcript.utterances):
        console.print(
            f"\n? marks a turn with confidence under {DOUBTFUL_CONFIDENCE:.0%}.", style="dim"
        )


def _turns(transcript: Transcript) -> Table:
    colours = dict(zip(transcript.speakers, cycle(_COLOURS), strict=False))
    timed = any(row.start_s is not None for row in transcript.utterances)
    table = Table.grid(padding=(0, 1))
    if timed:
        table.add_column(style="dim", justify="right", no_wrap=True)
    table.add_column(no_wrap=True, max_width=26)
    table.add_column(overflow="fold")
    for rows in turns(transcript):
        speaker = rows[0].speaker
        name = Text("") if speaker is None else Text(inert(speaker), f"bold {colours[speaker]}")
        name.append(" ?" if all(map(is_doubtful, rows)) else "  ", "dim")
        words = Text(inert(" ".join(row.text for row in rows)), "" if speaker else "dim italic")
        table.add_row(*([short_clock(rows[0].start_s)] if timed else []), name, words)
    return table
