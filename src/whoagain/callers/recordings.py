"""Which recordings may be listened to, and the threads that do it."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from threadpoolctl import threadpool_limits

from whoagain.records import Call
from whoagain.signals.runtime import usable_cores

Progress = Callable[[int, int], None]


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
        return cls(path, channel, os.path.realpath(path))


def recordings_of(calls: Sequence[Call], channel: int | None) -> list[Recording | Skipped]:
    """One for each call. Consent that one row refuses is refused for every row of that file."""
    refused = {os.path.realpath(call.path) for call in calls if call.path and not call.consent}

    def recording(call: Call) -> Recording | Skipped:
        if call.path is None:
            return Skipped("no recording")
        found = Recording.at(call.path, call.channel or channel)
        return Skipped("no consent") if found.real_path in refused else found

    return [*map(recording, calls)]


def distinct(recordings: Sequence[Recording | Skipped]) -> list[Recording]:
    """In an order that does not depend on that of the input."""
    found = {each for each in recordings if isinstance(each, Recording)}
    return sorted(found, key=lambda each: (each.real_path, str(each.channel)))


@contextmanager
def threads(jobs: int | None) -> Iterator[Executor]:
    pool = ThreadPoolExecutor(jobs or usable_cores())
    try:
        with threadpool_limits(1):  # the calls are the parallel work
            yield pool
    finally:
        pool.shutdown(cancel_futures=True)
