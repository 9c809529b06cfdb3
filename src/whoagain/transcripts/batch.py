"""Decide where each input's result goes, before any work is done."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from whoagain.errors import UsageError
from whoagain.formats.files import files_under, refuse_to_overwrite
from whoagain.formats.transcripts import format_of
from whoagain.formats.transcripts.document import Format

STANDARD_STREAM = Path("-")


@dataclass(frozen=True)
class Job:
    """No `output` means standard output, and no `to` means the input's format."""

    input: Path
    output: Path | None
    to: Format | None


def plan_jobs(
    inputs: Sequence[Path], output: Path | None, to: Format | None, into_folder: bool = False
) -> list[Job]:
    """With several inputs or a folder, `output` is a folder that mirrors them."""
    found = [pair for path in dict.fromkeys(inputs) for pair in _expand(path, output)]
    if output is None or output == STANDARD_STREAM:
        return [Job(path, None, to) for path, _ in found]

    if into_folder or output.is_dir() or len(inputs) > 1 or inputs[0].is_dir():
        if output.is_file() or (format_of(output) and not output.is_dir()):
            raise UsageError(f"for several inputs, -o must name a folder, not the file {output}")
        jobs = [Job(path, output / _renamed(name, to), to) for path, name in found]
    else:
        if (
            to is None
            and output.suffix
            and not format_of(output)
            and output.suffix != inputs[0].suffix
        ):
            raise UsageError(f"cannot tell a format from the name {output}; choose one with --to")
        same_suffix = output.suffixes[-2:] == inputs[0].suffixes[-2:]
        jobs = [Job(inputs[0], output, to or (None if same_suffix else format_of(output)))]
    _check_outputs(jobs)
    return jobs


def _expand(path: Path, output: Path | None) -> list[tuple[Path, Path]]:
    """Each transcript under `path`, with its name from there."""
    if not path.is_dir():
        return [(path, Path("stdin.txt" if path == STANDARD_STREAM else path.name))]
    files = [file for file in files_under(path) if format_of(file)]
    if output is not None and path.resolve() in output.resolve().parents:
        # The results of an earlier run are not inputs.
        files = [file for file in files if output.resolve() not in file.resolve().parents]
    return [(file, file.relative_to(path)) for file in files] or [(path, Path(path.name))]


def _renamed(name: Path, to: Format | None) -> Path:
    if to is None:
        return name
    return name.with_name(name.name.removesuffix(".gz")).with_suffix(to.suffixes[0])


def _check_outputs(jobs: list[Job]) -> None:
    sources: dict[Path, Path] = {}
    for job in jobs:
        if job.output and sources.setdefault(job.output, job.input) != job.input:
            raise UsageError(f"{sources[job.output]} and {job.input} would both go to {job.output}")
    refuse_to_overwrite(sources.values(), sources)
