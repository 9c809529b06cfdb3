"""Progress with the time left: a bar on a terminal, and elsewhere a log line now and then."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from multiprocessing import parent_process
from threading import Lock
from time import monotonic
from typing import TYPE_CHECKING

from whoagain.records import Progress

if TYPE_CHECKING:
    from rich.progress import Progress as Bars

_LOG_INTERVAL_S = 30

_logger = logging.getLogger(__name__)
_lock = Lock()
_watcher = ContextVar[Callable[[str, int, int], None] | None]("watcher", default=None)


@contextmanager
def watching(watcher: Callable[[str, int, int], None]) -> Iterator[None]:
    """This thread's progress goes to `watcher`, with its title, and is not shown."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


@contextmanager
def progress(title: str, unit: str = "") -> Iterator[Progress]:
    """Bars may nest. A worker process draws none, since its parent has the terminal."""
    if watcher := _watcher.get():
        yield partial(watcher, title)
        return
    title = "".join(each if each.isprintable() else "\ufffd" for each in title)
    unit = unit and f" {unit}"
    stream = getattr(sys.stderr, "rich_proxied_file", sys.stderr)  # as it is under another bar
    if parent_process() or not (stream and stream.isatty()):
        yield _log_lines(title, unit)
        return
    with _lock:
        bars = _bars()
        task = bars.add_task(title, total=None, unit=unit)
        bars.start()
    try:
        yield lambda done, total: bars.update(task, completed=done, total=total or None)
    finally:
        with _lock:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()
                _bars.cache_clear()


@cache
def _bars() -> "Bars":
    from rich import progress as bars
    from rich.console import Console

    return bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TextColumn("{task.fields[unit]}"),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=600,  # a step of speech recognition can outlast the usual 30 s
    )


def _log_lines(title: str, unit: str) -> Progress:
    first: tuple[float, int] | None = None
    last_shown = monotonic()

    def show(done: int, total: int) -> None:
        nonlocal first, last_shown
        now = monotonic()
        first = first or (now, done)
        if now - last_shown >= _LOG_INTERVAL_S and first[1] < done <= total:
            left_min = (now - first[0]) / (done - first[1]) * (total - done) / 60
            left = f"about {left_min:.0f} min" if left_min >= 1 else "under a minute"
            _logger.info(f"{title}: {done:,} of {total:,}{unit}, {left} left")
            last_shown = now

    return show
