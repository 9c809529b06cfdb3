"""Which recordings may be listened to."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from whoagain.formats.urls import real_name
from whoagain.records import Call

Progress = Callable[[int, int], None]

SPEAKER_ID = re.compile(r"#(?P<digest>[0-9a-f]{12})@(?P<moment>\d+\.\d)s$")
"""Ends the id of a call that stands for one speaker of a transcript."""


@dataclass(frozen=True)
class Skipped:
    """Why a call has no voice. `failed` means that its file could not be read."""

    note: str
    failed: bool = False


@dataclass(frozen=True)
class Recording:
    """A file, which is one under all its names, and the caller's channel if that is known."""

    path: Path = field(compare=False)
    channel: int | None
    real_path: str

    @classmethod
    def at(cls, path: Path, channel: int | None = None) -> "Recording":
        return cls(path, channel, real_name(path))


def speaker_id(recording: Path, digest: str, moment_s: float) -> str:
    return f"{recording.stem}#{digest}@{moment_s:.1f}s"


def recordings_of(calls: Sequence[Call], channel: int | None) -> list[Recording | Skipped]:
    """One for each call. Consent that one row refuses is refused for every row of that file."""
    refused = {real_name(call.path) for call in calls if call.path and not call.consent}

    def recording(call: Call) -> Recording | Skipped:
        if call.path is None:
            return Skipped("no recording")
        if SPEAKER_ID.search(call.id):  # the whole recording would blend them with the others
            return Skipped("a transcript's speaker cannot be heard without the transcript")
        found = Recording.at(call.path, call.channel or channel)
        return Skipped("no consent") if found.real_path in refused else found

    return [*map(recording, calls)]


def distinct(recordings: Sequence[Recording | Skipped]) -> list[Recording]:
    """In an order that does not depend on that of the input."""
    found = {each for each in recordings if isinstance(each, Recording)}
    return sorted(found, key=lambda each: (each.real_path, str(each.channel)))
