"""Plan a batch: each input's output, and its recording or RTTM file, before any work is done."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from whoagain.errors import InputError, UsageError
from whoagain.formats.transcripts.document import Format
from whoagain.formats.transcripts.file import turns_by_recording
from whoagain.formats.transcripts.recognised import RECORDING, has_recording_name, is_recording
from whoagain.formats.transcripts.registry import format_of, is_transcript
from whoagain.records import Transcript, Utterance
from whoagain.runtime.files import files_matching, files_under, refuse_to_overwrite

STANDARD_STREAM = Path("-")

_WILDCARD = re.compile(r"[*?\[]")

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """No `output` means standard output. A `mirrored` one is named after the input.

    `audio` and `diarization`, if asked for, have the files that could go with the input.
    An input that `is_recording` is transcribed first, and is its own `audio`.
    """

    input: Path
    output: Path | None = None
    mirrored: bool = False
    audio: tuple[Path, ...] | None = None
    diarization: tuple[Path, ...] | None = None
    is_recording: bool = False

    def from_anywhere(self) -> "Job":
        """For a worker that has a working folder of its own."""
        audio, diarization = (
            files and tuple(file.absolute() for file in files)
            for files in (self.audio, self.diarization)
        )
        return replace(self, input=self.input.absolute(), audio=audio, diarization=diarization)

    @property
    def is_finished(self) -> bool:
        """Outputs appear whole or not at all, so one that is newer than its input is complete."""
        if not (self.mirrored and self.output and self.output.is_file() and self.input.is_file()):
            return False
        return self.output.stat().st_mtime_ns >= self.input.stat().st_mtime_ns


def plan_jobs(
    inputs: Sequence[Path],
    output: Path | None,
    to: Format | None,
    into_folder: bool = False,
    only_audio: bool = False,
) -> list[Job]:
    """With several inputs, a folder or a pattern, `output` is a folder that mirrors them."""
    names = {file: name for path in inputs for file, name in _expand(path, output, to, only_audio)}
    jobs = [
        Job(file, audio=(file,), is_recording=True)
        if only_audio or is_recording(file)
        else Job(file)
        for file in names
    ]
    if output is None or output == STANDARD_STREAM:
        if to and any(job.is_recording for job in jobs) and not _is_text(to):
            raise UsageError(f"{to.name} is not text, so it needs -o")  # before the slow part
        return jobs

    is_own_folder = to is not None and to.is_folder
    if (
        list(names) == list(inputs[:1])
        and not inputs[0].is_dir()
        and (is_own_folder or not (into_folder or output.is_dir()))
    ):
        own_suffix = "" if jobs[0].is_recording else inputs[0].suffix
        if not (to or format_of(output)) and output.suffix not in ("", own_suffix):
            raise UsageError(f"cannot tell a format from the name {output}; choose one with --to")
        if jobs[0].is_recording and (named := to or format_of(output)) and not named.write:
            raise UsageError(f"{named.name} cannot be written; choose another format than {output}")
        jobs = [replace(jobs[0], output=output)]
    elif output.is_file() or (format_of(output) and not output.is_dir()):
        raise UsageError(f"for several inputs, -o must name a folder, not the file {output}")
    else:
        formats = [RECORDING if job.is_recording else format_of(job.input) for job in jobs]
        outputs = _output_names(list(zip(names.values(), formats, strict=True)), to)
        jobs = [
            replace(job, output=output / name, mirrored=True)
            for job, name in zip(jobs, outputs, strict=True)
        ]
    _check_outputs(jobs)
    return jobs


def _is_text(to: Format) -> bool:
    assert to.write
    return isinstance(to.write([Transcript((Utterance("Hello.", "Ann", 0, 1),), "trial")]), str)


def _expand(
    path: Path, output: Path | None, to: Format | None, only_audio: bool
) -> list[tuple[Path, Path]]:
    """Each transcript or recording that `path` stands for, with its name from there."""
    if is_folder := path.is_dir():
        root, files = path, files_under(path)
    elif _WILDCARD.search(str(path)) and not path.exists():
        root = type(path)(*takewhile(lambda part: not _WILDCARD.search(part), path.parts))
        files = _matches(root, path.relative_to(root))
    else:
        return [(path, Path("stdin" if path == STANDARD_STREAM else path.name))]
    if output is not None and root.resolve() in output.resolve().parents:
        # The results of an earlier run are not inputs.
        files = [file for file in files if output.resolve() not in file.resolve().parents]
    if is_folder and only_audio:
        files = [file for file in files if has_recording_name(file)]
    elif is_folder:
        is_in_place = output is not None and output.resolve() == root.resolve()
        files = _inputs_among(files, root, to if is_in_place else None)
    return [(file, file.relative_to(root)) for file in files] or [(path, Path(path.name))]


def _inputs_among(files: list[Path], folder: Path, written_there: Format | None) -> list[Path]:
    """A folder stands for its transcripts or, if it has none, for its recordings."""
    recordings = [file for file in files if has_recording_name(file)]
    own_results = written_there and _output_names(
        [(r, RECORDING) for r in recordings], written_there
    )
    transcripts = sorted({*filter(is_transcript, files)} - {*(own_results or ())})
    stems = {stem for file in transcripts for stem in _stems(file.name.casefold())}
    left = [file for file in recordings if file.stem.casefold() not in stems]
    if 0 < len(transcripts) <= len(left):  # the user may well have meant the recordings
        _logger.info(
            '%s holds transcripts, so its recordings are left out; to transcribe them, give "%s"',
            folder,
            folder / "**" / f"*{left[0].suffix}",
        )
    return transcripts or recordings


def _matches(root: Path, pattern: Path) -> list[Path]:
    try:
        return files_matching(root, str(pattern))
    except OSError:
        return []
    except ValueError as error:
        raise UsageError(f"{root / pattern}: ** must stand alone between slashes") from error


def _output_names(inputs: Sequence[tuple[Path, Format | None]], to: Format | None) -> list[Path]:
    """A converted file loses its old suffix, unless `talk.srt` and `talk.vtt` would then clash."""

    def renamed(name: Path, own: Format | None, keep_suffix: bool) -> Path:
        new = to or (own and own.answers_in)
        if not new or new is own:
            return name
        plain = Path(name.name.removesuffix(".gz"))
        return name.with_name((plain.name if keep_suffix else plain.stem) + new.suffixes[0])

    uses = Counter(renamed(*each, False) for each in inputs)
    return [renamed(*each, uses[renamed(*each, False)] > 1) for each in inputs]


def _check_outputs(jobs: list[Job]) -> None:
    sources: dict[Path, Path] = {}
    for job in jobs:
        if job.output and sources.setdefault(job.output, job.input) != job.input:
            raise UsageError(
                f"{sources[job.output]} and {job.input} would both go to {job.output}; "
                "give the folder that holds both"
            )
    refuse_to_overwrite(sources.values(), sources)


def with_side_inputs(jobs: list[Job], audio: Path | None, diarization: Path | None) -> list[Job]:
    """Each is one file, or a folder in which files are paired by name."""
    if audio:
        from whoagain.audio.decoding import AUDIO_SUFFIXES

        if all(job.is_recording for job in jobs):
            raise UsageError(f"--audio goes with a transcript, and {jobs[0].input} is a recording")
        if len(jobs) > 1 and not audio.is_dir():
            raise UsageError("for several inputs, --audio must name the folder of their recordings")
        found = _paired(jobs, audio, AUDIO_SUFFIXES)
        jobs = [replace(job, audio=job.audio or own) for job, own in zip(jobs, found, strict=True)]
    if diarization:
        if len(jobs) > 1 and not diarization.is_dir() and len(turns_by_recording(diarization)) == 1:
            raise UsageError(
                "for several inputs, --diarization must name a folder, or a file that has them all"
            )
        found = _paired(jobs, diarization, (".rttm",))
        jobs = [replace(job, diarization=own) for job, own in zip(jobs, found, strict=True)]
    refuse_to_overwrite(
        (file for job in jobs for file in (*(job.audio or ()), *(job.diarization or ()))),
        [job.output for job in jobs if job.output],
    )
    return jobs


def only_match(transcript: Path, found: Sequence[Path] | None, kind: str) -> Path | None:
    if found is None:
        return None
    if not found:
        raise InputError(transcript, f"no {kind} in the folder has its name")
    if len(found) > 1:
        raise InputError(transcript, f"its {kind} could be {' or '.join(map(str, found))}")
    return found[0]


def _paired(jobs: list[Job], given: Path, suffixes: Collection[str]) -> Iterator[tuple[Path, ...]]:
    """`talk.en.srt` and `talk.mp4.json` both go with `talk.mp4`."""
    if not given.is_dir():
        yield from [(given,)] * len(jobs)
        return
    by_name = defaultdict(list)
    for file in files_under(given):
        for name in (file.name, file.stem) if file.suffix.lower() in suffixes else ():
            by_name[name.casefold()].append(file)
    for job in jobs:
        named = next(filter(None, map(by_name.get, _stems(job.input.name.casefold()))), [])
        nearness = {file: _nearness(file, job.input) for file in named}
        nearest = max(nearness.values(), default=None)
        yield tuple(file for file in named if nearness[file] == nearest)


def _stems(name: str) -> Iterator[str]:
    while name := name.rpartition(".")[0]:
        yield name


def _nearness(first: Path, second: Path) -> tuple[bool, int]:
    """Whether they share a folder, or else how many of their innermost folders have one name."""
    folders = [path.absolute().parent.parts[::-1] for path in (first, second)]
    alike = takewhile(lambda names: names[0] == names[1], zip(*folders, strict=False))
    return folders[0] == folders[1], len(list(alike))
