"""Find the recording or the RTTM file that goes with each transcript of a batch."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from whoagain.errors import InputError, UsageError
from whoagain.formats.files import files_under, refuse_to_overwrite
from whoagain.transcripts.aids import turns_by_recording
from whoagain.transcripts.batch import Job


def with_companions(jobs: list[Job], audio: Path | None, diarization: Path | None) -> list[Job]:
    """Each is one file, or a folder in which files are paired by name."""
    if audio:
        from whoagain.formats.codecs import AUDIO_SUFFIXES

        if len(jobs) > 1 and not audio.is_dir():
            raise UsageError("for several inputs, --audio must name the folder of their recordings")
        found = _matches(jobs, audio, AUDIO_SUFFIXES)
        jobs = [replace(job, audio=own) for job, own in zip(jobs, found, strict=True)]
    if diarization:
        if len(jobs) > 1 and not diarization.is_dir() and len(turns_by_recording(diarization)) == 1:
            raise UsageError(
                "for several inputs, --diarization must name a folder, or a file that has them all"
            )
        found = _matches(jobs, diarization, (".rttm",))
        jobs = [replace(job, diarization=own) for job, own in zip(jobs, found, strict=True)]
    refuse_to_overwrite(
        (file for job in jobs for file in (*(job.audio or ()), *(job.diarization or ()))),
        [job.output for job in jobs if job.output],
    )
    return jobs


def only_companion(transcript: Path, found: Sequence[Path] | None, kind: str) -> Path | None:
    if found is None:
        return None
    if not found:
        raise InputError(transcript, f"no {kind} in the folder has its name")
    if len(found) > 1:
        raise InputError(transcript, f"its {kind} could be {' or '.join(map(str, found))}")
    return found[0]


def _matches(jobs: list[Job], given: Path, suffixes: Collection[str]) -> Iterator[tuple[Path, ...]]:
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
