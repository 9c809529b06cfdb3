"""`whoagain label`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from whoagain.cli import options
from whoagain.cli.console import FAILURE, counted, report
from whoagain.errors import UsageError


def label(
    inputs: Annotated[
        list[Path],
        Argument(
            metavar="INPUT...",
            help="Transcripts, folders, URLs or quoted patterns; - is standard input.",
        ),
    ],
    output: Annotated[
        str | None,
        Option("-o", "--output", metavar="PATH", help="A file, or a folder for several inputs."),
    ] = None,
    to: Annotated[
        str | None,
        Option(
            metavar="FORMAT",
            help="srt, vtt, ass, txt, turns, html, csv, tsv, xlsx, jsonl, whisper, stm, rttm, "
            "seglst, textgrid or convokit. Default: as the input.",
        ),
    ] = None,
    speakers: Annotated[
        str | None, Option(metavar="N|MIN-MAX", help="How many people speak. Default: estimated.")
    ] = None,
    audio: Annotated[
        Path | None,
        Option(metavar="FILE|FOLDER", help="The recording, or a folder of them paired by name."),
    ] = None,
    diarization: Annotated[
        Path | None,
        Option(metavar="FILE|FOLDER", help="Another system's RTTM, for the words to repair."),
    ] = None,
    voice_model: options.VoiceModel = None,
    store: Annotated[
        str | None,
        Option(metavar="FILE|URL", help="Remember the voices there, and name the speakers by it."),
    ] = None,
    review: Annotated[
        int | None, Option(metavar="N", min=1, help="List the N rows most worth checking.")
    ] = None,
    known: Annotated[
        list[str] | None,
        Option(metavar="ROW=NAME", help="A row's true speaker, such as 12=Jane. Repeatable."),
    ] = None,
    relabel: Annotated[
        bool, Option("--relabel", help="Replace the speakers that the input names.")
    ] = False,
    scope: Annotated[
        Literal["file", "scene", "turn"],
        Option(help="How far a name holds. Use scene or turn for long talks among peers."),
    ] = "file",
    no_timing: Annotated[bool, Option("--no-timing", help="Ignore the gaps between rows.")] = False,
    column: Annotated[
        list[str] | None,
        Option(
            metavar="ROLE=HEADING",
            help="A table's text, speaker, start, end or conversation column. Repeatable.",
        ),
    ] = None,
    encoding: options.Encoding = None,
    model: options.Model = None,
    method: options.Method = "default",
    jobs: Annotated[
        int | None, Option(metavar="N", min=1, help="Cores to use. Default: all.")
    ] = None,
    scheduler: options.Scheduler = None,
    device: options.Device = "cpu",
    force: Annotated[
        bool, Option("--force", help="In a batch, redo files whose results are already there.")
    ] = False,
) -> None:
    """Add speakers to subtitles, recogniser output, tables or plain text."""
    from whoagain.batch.planning import STANDARD_STREAM, plan_jobs, with_side_inputs
    from whoagain.batch.workers import Worker
    from whoagain.cli.labelling import label_each, label_in_parallel
    from whoagain.diarization.labeller import Labeller
    from whoagain.diarization.labels import SpeakerRange
    from whoagain.formats.transcripts.registry import output_format
    from whoagain.runtime.paths import local, located
    from whoagain.text.model import load_model

    allowed, known_rows = SpeakerRange.of(speakers), _known_rows(known)
    if store is not None and not (audio and scope == "file"):
        raise UsageError("--store names speakers by voice, so it needs --audio, and --scope file")
    if scheduler is not None and (review or STANDARD_STREAM in inputs):
        raise UsageError("--review and standard input need a run without --scheduler")
    planned = plan_jobs(
        [*map(located, inputs)],
        local(output) if output else None,
        output_format(to) if to else None,
        into_folder=bool(output and output.endswith(("/", "\\"))),
    )
    planned = with_side_inputs(
        planned, audio and located(audio), diarization and located(diarization)
    )
    if store and Path(store).expanduser().resolve() in {
        j.output.resolve() for j in planned if j.output
    }:
        raise UsageError("--store and -o need a file each")
    if (known or review) and len(planned) > 1:
        raise UsageError("--known and --review go by row numbers, so they take one file")
    labeller = Labeller(
        load_model(model, device if scheduler is None else "cpu"),
        allowed,
        known=known_rows,
        relabel=relabel,
        scope=scope,
        timing=not no_timing,
        method=method,
        threads=jobs,
    )
    columns = {
        role.lower(): heading for role, heading in options.pairs("--column", column, "text=Said")
    }
    # A store may have learnt names since a result was written.
    pending = [job for job in planned if force or known or review or store or not job.is_finished]
    if skipped := len(planned) - len(pending):
        report(f"skipped {counted(skipped, 'file')} already labelled; --force redoes them")
    with ExitStack() as opened:
        namer = voices = None
        if store is not None:
            from whoagain.store.naming import Namer
            from whoagain.store.store import Store

            namer = Namer(opened.enter_context(Store(store, create=True)), voice_model)
            voices = namer.model
        elif audio:
            from whoagain.embedding.models import load_voice_model

            voices = load_voice_model(voice_model)
        worker = Worker(labeller, to, encoding, columns, voices, device)
        is_batch = len(pending) > 1 and all(j.output and j.input.name != "-" for j in pending)
        if is_batch or (pending and scheduler is not None):
            failures = label_in_parallel(worker, pending, scheduler, namer)
        else:
            failures = label_each(worker, pending, review, namer)
    for failure in sorted(failures, key=str):
        report(f"error: {failure}")
    if len(pending) > 1:
        report(f"labelled {len(pending) - len(failures):,} of {counted(len(pending), 'file')}")
    if failures:
        raise Exit(FAILURE)


def _known_rows(values: list[str] | None) -> dict[int, str]:
    rows: dict[int, str] = {}
    for number, name in options.pairs("--known", values, "12=Jane"):
        if not number.isdecimal() or len(number) > 9:
            raise UsageError(f"--known needs a row number before the =, not {number!r}")
        if rows.setdefault(int(number), name) != name:
            raise UsageError(f"--known gives row {number} two speakers")
    return rows
