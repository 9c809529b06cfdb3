"""Messages and progress go to standard error, results to standard output."""

import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from time import monotonic

from whoagain.errors import InputError, WhoagainError

FAILURE = 1
WRONG_USAGE = 2

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LOG_INTERVAL_S = 30


_TRAIN_MODULES = ("torch", "transformers", "onnx", "safetensors")


def inert(text: str) -> str:
    """One line of a user's text, with nothing left that a terminal would act on."""
    return _CONTROL.sub(lambda match: " " if match[0] in "\r\n" else "\ufffd", text)


def report(message: str) -> None:
    print(inert(message), file=sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def emit(text: str) -> None:
    """Write a result to standard output: exactly, as UTF-8, unless a terminal would act on it."""
    if sys.stdout.isatty():
        text = "\n".join(map(inert, text.replace("\r\n", "\n").split("\n")))
    try:
        sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise  # the reader has had enough, and typer exits quietly
    except OSError as error:
        raise InputError("standard output", error.strerror or str(error)) from error


def report_logs() -> None:
    logger = logging.getLogger("whoagain")
    logger.handlers = [_ReportHandler()]
    logger.setLevel(logging.INFO)


class _ReportHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        kind = "warning: " if record.levelno >= logging.WARNING else ""
        report(kind + record.getMessage())


@contextmanager
def progress(title: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal; elsewhere, a line now and then."""
    if not sys.stderr.isatty():
        yield _progress_lines(title)
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
    )
    console = Console(stderr=True)
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(inert(title), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _progress_lines(title: str) -> Callable[[int, int], None]:
    first: tuple[float, int] | None = None
    last_shown = monotonic()

    def show(done: int, total: int) -> None:
        nonlocal first, last_shown
        now = monotonic()
        first = first or (now, done)
        if now - last_shown >= _LOG_INTERVAL_S and done > first[1]:
            left_min = (now - first[0]) / (done - first[1]) * (total - done) / 60
            report(f"{title}: {done:,} of {total:,}, about {left_min:.0f} min left")
            last_shown = now

    return show


def require_train_extra(job: str) -> None:
    if not all(map(find_spec, _TRAIN_MODULES)):
        raise WhoagainError(f'{job} needs the train extra: in a checkout, pip install ".[train]"')
