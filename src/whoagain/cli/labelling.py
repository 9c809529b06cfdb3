"""Run the jobs of `whoagain label`, and tell the user how each went."""

import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from signal import SIG_DFL, SIGINT, signal
from statistics import fmean
from textwrap import shorten

from threadpoolctl import threadpool_limits

from whoagain.cli.console import counted, emit, progress, report, report_logs
from whoagain.cli.turns import show_turns
from whoagain.errors import InputError
from whoagain.formats.transcripts.times import short_clock
from whoagain.signals.runtime import usable_cores
from whoagain.transcripts.batch import STANDARD_STREAM, Job
from whoagain.transcripts.result import LabelResult
from whoagain.transcripts.workers import Worker

_LOW_CONFIDENCE = 0.65
_REVIEW_WIDTH = 80


def label_each(worker: Worker, jobs: Sequence[Job], review: int | None) -> list[InputError]:
    """One file after another, each on all cores."""
    failures = []
    for job in jobs:
        name = "stdin" if job.input == STANDARD_STREAM else str(job.input)
        try:
            with progress(name) as advance:
                result = worker.run(job, advance)
            if not job.output:
                _show(result, worker.to, is_one_of_many=len(jobs) > 1)
        except InputError as error:
            failures.append(error)
            continue
        _summarise(name, result, worker.labeller.scope, bool(job.audio or job.diarization))
        if review:
            _list_for_review(result, review)
    return failures


def label_in_parallel(worker: Worker, jobs: Sequence[Job]) -> list[InputError]:
    """In processes, since reading and decoding a file hold Python's lock."""
    cores = worker.labeller.threads or usable_cores()
    processes = min(cores, len(jobs))
    worker = replace(worker, labeller=replace(worker.labeller, threads=cores // processes))
    pool = ProcessPoolExecutor(processes, get_context("spawn"), _start_process)
    failures = []
    try:
        with progress("files") as advance:
            advance(0, len(jobs))
            for done, failure in enumerate(worker.run_all(jobs, pool), 1):
                failures += [failure] if failure else []
                advance(done, len(jobs))
    finally:
        pool.shutdown(cancel_futures=True)
    return failures


def _start_process() -> None:
    signal(SIGINT, SIG_DFL)  # Ctrl-C ends a worker without a traceback
    threadpool_limits(1)
    report_logs()


def _show(result: LabelResult, to: str | None, is_one_of_many: bool) -> None:
    if sys.stdout.isatty() and to is None:
        show_turns(result.transcripts, with_titles=is_one_of_many)
    else:
        text = result.render(to)
        emit(f"{text}\n" if is_one_of_many and not text.endswith("\n") else text)


def _summarise(name: str, result: LabelResult, scope: str, has_sound: bool) -> None:
    if not (estimated := result.estimated):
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
    if confidence < _LOW_CONFIDENCE and scope == "file" and not has_sound:
        report(
            "Words alone do not tell these speakers apart well. Add the recording (--audio), name "
            "a few rows (--review, --known), or ask for less (--scope scene or turn)."
        )


def _list_for_review(result: LabelResult, most: int) -> None:
    rows = result.to_check(most)
    if not rows:
        report("No row is in doubt.")
        return
    report("Check these rows, then label the same input again with --known ROW=NAME for each:")
    for number, row in rows.items():
        words = shorten(row.text, _REVIEW_WIDTH, placeholder="...")
        report(f"{number:>6} {short_clock(row.start_s):>7}  {row.speaker}?  {words}")
