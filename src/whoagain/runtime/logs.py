"""Collect what one task logs, for a user who does not see this process's log."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import get_ident

Logged = list[tuple[int, str]]
"""The level and the text of each message."""


@contextmanager
def collecting_logs() -> Iterator[Logged]:
    """Those of this thread, since other threads run other tasks."""
    logger, collector = logging.getLogger("whoagain"), _Collector()
    logger.addHandler(collector)
    try:
        yield collector.logged
    finally:
        logger.removeHandler(collector)


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._thread = get_ident()
        self.logged: Logged = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.logged.append((record.levelno, record.getMessage()))
