"""`whoagain diarize`."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from whoagain.cli import options
from whoagain.cli.console import FAILURE, counted, emit, progress, report
from whoagain.errors import InputError, UsageError


def diarize(
    recordings: Annotated[
        list[Path],
        Argument(metavar="RECORDING...", help="Audio or video, folders, URLs or quoted patterns."),
    ],
    output: Annotated[
        str | None,
        Option(
            "-o", "--output", metavar="PATH", help="One RTTM file for all, or a folder of them."
        ),
    ] = None,
    speakers: options.Speakers = None,
    exclusive: Annotated[
        bool, Option("--exclusive", help="Give each moment to one speaker, with no overlap.")
    ] = False,
    voice_model: options.VoiceModel = None,
    jobs: options.Cores = None,
    device: options.Device = "cpu",
    force: options.Force = False,
) -> None:
    """Say who spoke when, as RTTM. No words are needed."""
    from whoagain.batch.planning import plan_jobs
    from whoagain.diarization.labels import SpeakerRange
    from whoagain.diarization.turns import TurnFinder
    from whoagain.formats.transcripts.nist import RTTM
    from whoagain.formats.transcripts.registry import format_of
    from whoagain.runtime.files import check_writable, refuse_to_overwrite, write_bytes
    from whoagain.runtime.paths import local, located

    finder = TurnFinder(SpeakerRange.of(speakers), voice_model, device, jobs)
    target = local(output) if output else None
    into_folder = bool(output and output.endswith(("/", "\\")))
    named = format_of(target) if target and not (into_folder or target.is_dir()) else None
    if named not in (None, RTTM):
        raise UsageError(f"diarize writes RTTM; for {target}, with the words, use `whoagain label`")
    joint = target if named else None
    planned = plan_jobs(
        [*map(located, recordings)], None if joint else target, RTTM, into_folder, only_audio=True
    )
    if joint:
        refuse_to_overwrite([job.input for job in planned], [joint])
        check_writable(joint)
    pending = [job for job in planned if force or not job.is_finished]
    if skipped := len(planned) - len(pending):
        report(f"skipped {counted(skipped, 'file')} already diarized; --force redoes them")

    ids, texts, failures = _recording_ids([job.input for job in pending]), list[str](), 0
    collect = texts.append if joint else emit
    for job in pending:
        try:
            if job.output:
                check_writable(job.output)
            with progress(str(job.input)) as advance:
                result = finder.of_recording(job.input, advance)
            if job.output:
                result.save(job.output, exclusive)
            else:
                collect(replace(result, id=ids[job.input]).render(exclusive))
            report(f"{job.input}: {_summary(result.talk_time_s)}")
        except InputError as error:
            if error.source not in map(str, (job.input, job.output)):
                raise  # a model's failure is that of every file
            report(f"error: {error}")
            failures += 1
    if joint and texts:
        write_bytes(joint, "".join(texts).encode(errors="replace"))
    if len(pending) > 1:
        report(f"diarized {len(pending) - failures:,} of {counted(len(pending), 'file')}")
    if failures:
        raise Exit(FAILURE)


def _recording_ids(paths: list[Path]) -> dict[Path, str]:
    """In one RTTM: each file's stem or, where two share one, its whole path."""
    uses = Counter(path.stem for path in paths)
    return {path: path.stem if uses[path.stem] == 1 else path.as_posix() for path in paths}


def _summary(talk_time_s: dict[str, float]) -> str:
    from whoagain.formats.transcripts.syntax import short_clock

    times = ", ".join(short_clock(seconds) for seconds in talk_time_s.values())
    return f"{counted(len(talk_time_s), 'speaker')}, talking for {times}"
