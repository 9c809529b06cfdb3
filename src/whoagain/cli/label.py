"""`whoagain label`."""

import sys
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from whoagain.cli import options
from whoagain.cli.console import FAILURE, counted, emit, progress, report
from whoagain.errors import InputError
from whoagain.records import Transcript

if TYPE_CHECKING:
    from whoagain.formats.transcripts import TranscriptFile
    from whoagain.transcripts.batch import Job

_LOW_CONFIDENCE = 0.65


def label(
    inputs: Annotated[
        list[Path],
        Argument(metavar="INPUT...", help="Transcripts or folders of them; - is standard input."),
    ],
    output: Annotated[
        str | None,
        Option("-o", "--output", metavar="PATH", help="A file, or a folder for several inputs."),
    ] = None,
    to: Annotated[
        str | None, Option(metavar="FORMAT", help="srt, vtt, txt or jsonl. Default: as the input.")
    ] = None,
    speakers: Annotated[
        str | None, Option(metavar="N|MIN-MAX", help="How many people speak. Default: estimated.")
    ] = None,
    relabel: Annotated[
        bool, Option("--relabel", help="Replace the speakers that the input names.")
    ] = False,
    model: options.Model = None,
    method: options.Method = "default",
    encoding: options.Encoding = None,
) -> None:
    """Add speakers to SRT, WebVTT, plain text or JSON Lines."""
    from whoagain.formats.transcripts import format_named
    from whoagain.signals.words.model import SHIPPED_MODEL, TextModel
    from whoagain.transcripts.batch import plan_jobs
    from whoagain.transcripts.labeller import Labeller
    from whoagain.transcripts.speaker_range import SpeakerRange

    allowed = SpeakerRange.of(speakers)
    jobs = plan_jobs(
        inputs,
        Path(output) if output else None,
        format_named(to) if to else None,
        into_folder=bool(output and output.endswith(("/", "\\"))),
    )
    labeller = Labeller(TextModel(model or SHIPPED_MODEL), method, relabel)
    failures = 0
    for job in jobs:
        try:
            file = _read(job.input, encoding)
            if job.to:
                file.render(file.document.transcripts, job.to)  # fail before the slow part
            with progress(job.input.name) as advance:
                labelled = labeller.label(file.document.transcripts, allowed, file.source, advance)
            _deliver(job, file, labelled, is_one_of_many=len(jobs) > 1)
            report(f"{file.source}: {_summary(file.document.transcripts, labelled, relabel)}")
        except InputError as error:
            report(f"error: {error}")
            failures += 1
    if failures:
        if len(jobs) > 1:
            report(f"{failures:,} of {counted(len(jobs), 'input')} failed")
        raise Exit(FAILURE)


def _read(path: Path, encoding: str | None) -> "TranscriptFile":
    from whoagain.formats.files import MAX_TEXT_BYTES, decode_text
    from whoagain.formats.transcripts import parse_transcripts, read_transcripts
    from whoagain.transcripts.batch import STANDARD_STREAM

    if path.is_dir():
        raise InputError(path, "it holds no transcripts (.srt, .vtt, .txt or .jsonl)")
    if path != STANDARD_STREAM:
        return read_transcripts(path, encoding)
    content = sys.stdin.buffer.read(MAX_TEXT_BYTES + 1)
    return parse_transcripts(decode_text(content, "stdin", encoding), Path("stdin"))


def _deliver(
    job: "Job", file: "TranscriptFile", labelled: tuple[Transcript, ...], is_one_of_many: bool
) -> None:
    from whoagain.cli.turns import show_turns
    from whoagain.formats.files import write_text

    if job.output:
        write_text(job.output, file.render(labelled, job.to))
    elif sys.stdout.isatty() and job.to is None:
        show_turns(labelled, with_titles=is_one_of_many)
    else:
        text = file.render(labelled, job.to).text
        emit(f"{text}\n" if is_one_of_many and not text.endswith("\n") else text)


def _summary(read: tuple[Transcript, ...], labelled: tuple[Transcript, ...], relabel: bool) -> str:
    new = [
        after.confidence or 0.0
        for transcripts in zip(read, labelled, strict=True)
        for before, after in zip(*(each.utterances for each in transcripts), strict=True)
        if before.spoken and (relabel or before.speaker is None)
    ]
    if not new:
        return "every utterance already has a speaker; use --relabel to replace them"
    if len(labelled) == 1:
        among = counted(len(labelled[0].speakers), "speaker")
    else:
        among = counted(len(labelled), "conversation")
    summary = f"labelled {counted(len(new), 'utterance')}, {among}, confidence {fmean(new):.0%}"
    if fmean(new) < _LOW_CONFIDENCE:
        summary += " (trust the changes of speaker more than who is who)"
    return summary
