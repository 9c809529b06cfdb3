"""Which recordings may be listened to, and the threads that do it."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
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
    """A file under its one true name, and the caller's channel if that is known."""

    path: Path
    channel: int | None


def recordings_of(calls: Sequence[Call], channel: int | None) -> list[Recording | Skipped]:
    """One for each call. Consent that one row refuses is refused for every row of that file."""
    paths = [call.path and Path(os.path.realpath(call.path)) for call in calls]
    refused = {path for call, path in zip(calls, paths, strict=True) if not call.consent}

    def recording(call: Call, path: Path | None) -> Recording | Skipped:
        if path is None:
            return Skipped("no recording")
        if path in refused:
            return Skipped("no consent")
        return Recording(path, call.channel or channel)

    return [*map(recording, calls, paths)]


def distinct(recordings: Sequence[Recording | Skipped]) -> list[Recording]:
    """In an order that does not depend on that of the input."""
    found = {each for each in recordings if isinstance(each, Recording)}
    return sorted(found, key=lambda each: (each.path, str(each.channel)))


@contextmanager
def threads(jobs: int | None) -> Iterator[Executor]:
    pool = ThreadPoolExecutor(jobs or usable_cores())
    try:
        with threadpool_limits(1):  # the calls are the parallel work
            yield pool
    finally:
        pool.shutdown(cancel_futures=True)
