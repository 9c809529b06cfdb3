"""`whoagain label`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from whoagain.cli import options
from whoagain.cli.console import FAILURE, counted, report
from whoagain.errors import InputError, UsageError


def label(
    inputs: Annotated[
        list[Path],
        Argument(
            metavar="INPUT...",
            help="Recordings, transcripts, folders, URLs or quoted patterns; - is standard input.",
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
            help="docx, srt, vtt, ass, txt, turns, html, csv, tsv, xlsx, jsonl, whisper, stm, "
            "rttm, seglst, textgrid or convokit. Default: as the name of -o, or else as the input; "
            "turns for a recording.",
        ),
    ] = None,
    speakers: options.Speakers = None,
    name: Annotated[
        list[str] | None,
        Option(metavar="OLD=NEW", help='Rename a speaker, as in "Speaker 1=Jane". Repeatable.'),
    ] = None,
    apply_names: Annotated[
        bool, Option("--apply-names", help="Use the names and roles that the words suggest.")
    ] = False,
    roster: Annotated[
        list[str] | None,
        Option(metavar="NAMES", help='The people present, as in "Jane Lee, Andy". Repeatable.'),
    ] = None,
    language: Annotated[
        str | None,
        Option(metavar="CODE", help="A recording's language, as fr or French. Default: detected."),
    ] = None,
    asr_model: options.AsrModel = None,
    no_cache: Annotated[
        bool, Option("--no-cache", help="Keep no transcription for the next run, and use none.")
    ] = False,
    audio: Annotated[
        Path | None,
        Option(metavar="FILE|FOLDER", help="A transcript's recording, or a folder paired by name."),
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
    jobs: options.Cores = None,
    scheduler: options.Scheduler = None,
    device: options.Device = "cpu",
    force: options.Force = False,
) -> None:
    """Say who said what: in a recording, or in subtitles, recogniser output, tables or text."""
    from whoagain.batch.planning import STANDARD_STREAM, plan_jobs, with_side_inputs
    from whoagain.batch.workers import Worker
    from whoagain.cli.labelling import label_each, label_in_parallel, process_count, speechless
    from whoagain.diarization.labeller import Labeller
    from whoagain.diarization.labels import SpeakerRange
    from whoagain.diarization.renaming import Renaming
    from whoagain.formats.transcripts.registry import output_format
    from whoagain.runtime.paths import local, located
    from whoagain.text.model import load_model

    allowed, known_rows = SpeakerRange.of(speakers), _known_rows(known)
    renaming = Renaming.of(
        options.pairs("--name", name, '"Speaker 1=Jane"'), _people(roster or []), apply_names
    )
    if apply_names and scope != "file":
        raise UsageError("--apply-names needs --scope file")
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
    if store is not None and (scope != "file" or any(job.audio is None for job in planned)):
        raise UsageError("--store names speakers by voice, so it needs --audio, and --scope file")
    if store and Path(store).expanduser().resolve() in {
        j.output.resolve() for j in planned if j.output
    }:
        raise UsageError("--store and -o need a file each")
    if (known or review) and len(planned) > 1:
        raise UsageError("--known and --review go by row numbers, so they take one file")
    recogniser = None
    if any(job.is_recording for job in planned):
        from whoagain.asr.recogniser import Recogniser

        if scope == "scene" or method == "paper":
            raise UsageError(
                "--scope scene and --method paper go by words alone, not by a recording"
            )
        recogniser = Recogniser.of(asr_model, language, cache=not no_cache)
    elif language or asr_model:
        report("warning: --language and --asr-model are for recordings, and no input is one")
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
    redo = force or known or review or store or name or apply_names
    pending = [job for job in planned if redo or not job.is_finished]
    if skipped := len(planned) - len(pending):
        report(f"skipped {counted(skipped, 'file')} already labelled; --force redoes them")
    failures = speechless(pending) if recogniser and scheduler is None else []
    if not (jobs_left := pending[len(failures) :]) and recogniser:
        return _conclude(failures, len(pending))
    with ExitStack() as opened:
        namer = voices = None
        if store is not None:
            from whoagain.store.naming import Namer
            from whoagain.store.store import Store

            namer = Namer(opened.enter_context(Store(store, create=True)), voice_model)
            voices = namer.model
        elif audio or recogniser:
            from whoagain.embedding.models import load_voice_model

            voices = load_voice_model(voice_model)
        worker = Worker(labeller, to, encoding, columns, voices, device, recogniser, renaming)
        is_batch = len(jobs_left) > 1 and all(j.output and j.input.name != "-" for j in jobs_left)
        if recogniser and scheduler is None:
            # Here, so that the download shows its progress, and fails once and not for each file.
            recogniser.model.fetch()
            is_batch = is_batch and device == "cpu" and process_count(jobs_left, jobs) > 1
        if is_batch or (jobs_left and scheduler is not None):
            failures += label_in_parallel(worker, jobs_left, scheduler, namer)
        else:
            failures += label_each(worker, jobs_left, review, namer)
    return _conclude(failures, len(pending))


def _conclude(failures: list[InputError], tried: int) -> None:
    for failure in sorted(failures, key=str):
        report(f"error: {failure}")
    if tried > 1:
        report(f"labelled {tried - len(failures):,} of {counted(tried, 'file')}")
    if failures:
        raise Exit(FAILURE)


def _people(values: list[str]) -> list[str]:
    """With semicolons between them, names may have commas: "Lee, Jane; Rao, Priya"."""
    names = (name for each in values for name in each.split(";" if ";" in each else ","))
    return [name for name in names if name.strip()]


def _known_rows(values: list[str] | None) -> dict[int, str]:
    rows: dict[int, str] = {}
    for number, name in options.pairs("--known", values, "12=Jane"):
        if not number.isdecimal() or len(number) > 9:
            raise UsageError(f"--known needs a row number before the =, not {number!r}")
        if rows.setdefault(int(number), name) != name:
            raise UsageError(f"--known gives row {number} two speakers")
    return rows
