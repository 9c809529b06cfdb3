"""`whoagain link`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from whoagain.cli import options
from whoagain.cli.console import FAILURE, counted, emit, progress, report
from whoagain.errors import InputError, UsageError

if TYPE_CHECKING:
    from whoagain.callers.api import LinkResult


def link(
    source: Annotated[
        Path,
        Argument(metavar="FOLDER|TABLE", help="Recordings, or a CSV or XLSX with a path column."),
    ],
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", help="The CSV. Default: standard output."),
    ] = None,
    voice_model: options.VoiceModel = None,
    jobs: Annotated[
        int | None, Option(metavar="N", min=1, help="Calls at once. Default: one for each core.")
    ] = None,
    encoding: options.Encoding = None,
) -> None:
    """Group call recordings by the caller's voice."""
    from whoagain.callers.api import link_archive, open_archive
    from whoagain.formats.files import check_writable, refuse_to_overwrite

    archive = open_archive(source, encoding)
    output = None if output == Path("-") else output
    if output:
        refuse_to_overwrite(archive.files, [output])
        if output.suffix.lower() in (".xlsx", ".xls", ".json", ".jsonl", ".tsv"):
            raise UsageError(f"the result is CSV, so it cannot be saved as {output}")
        check_writable(output)
    with progress("calls") as advance:
        result = link_archive(archive, voice_model, jobs, advance)
    if output:
        result.save(output)
    else:
        emit(result.render())

    failed = [row for row in result.calls if row.failed]
    for row in failed:
        report(f"error: {row.call.path}: {row.note}")
    if not result.callers and len(failed) < len(result.calls):
        raise InputError(source, f"no call has a usable voice ({_reasons(result)})")
    report(_summary(result))
    if failed:
        raise Exit(FAILURE)


def _summary(result: "LinkResult") -> str:
    repeats = [len(calls) for calls in result.callers.values() if len(calls) > 1]
    skipped = sum(row.caller is None for row in result.calls)
    parts = [
        counted(len(result.calls), "call"),
        counted(len(result.callers), "caller"),
        counted(len(repeats), "repeat caller")
        + (f" with {sum(repeats):,} calls" if repeats else ""),
        f"{skipped:,} skipped" + (f" ({_reasons(result)})" if skipped else ""),
    ]
    return ", ".join(parts)


def _reasons(result: "LinkResult") -> str:
    notes = ("unreadable" if row.failed else row.note for row in result.calls if not row.caller)
    return "; ".join(f"{note}: {number:,}" for note, number in Counter(notes).most_common())
