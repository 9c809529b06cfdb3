"""Messages and progress go to standard error, results to standard output."""

import json
import logging
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from typer import confirm

from whoagain.errors import InputError, UsageError, WhoagainError
from whoagain.runtime.files import TextFile
from whoagain.runtime.paths import local
from whoagain.runtime.progress import progress as progress

if TYPE_CHECKING:
    from whoagain.store.queries import StoredCall
    from whoagain.store.store import Store


FAILURE = 1
WRONG_USAGE = 2

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_TRAIN_MODULES = ("torch", "transformers", "safetensors", "matplotlib")


def inert(text: str) -> str:
    """One line of a user's text, with nothing left that a terminal would act on."""
    return _CONTROL.sub(lambda match: " " if match[0] in "\r\n" else "\ufffd", text)


def report(message: str) -> None:
    print(inert(message), file=sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def output_file(given: Path | None) -> Path | None:
    """What `-o` names. None, as for `-`, means standard output."""
    return local(given) if given and given != Path("-") else None


def emit(text: str) -> None:
    """Write a result to standard output: exactly, as UTF-8, unless a terminal would act on it."""
    if sys.stdout.isatty():
        text = "\n".join(map(inert, text.replace("\r\n", "\n").split("\n")))
    try:
        sys.stdout.buffer.write(TextFile(text).content)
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


def require_train_extra(job: str) -> None:
    if not all(map(find_spec, _TRAIN_MODULES)):
        raise WhoagainError(f'{job} needs the train extra: in a checkout, pip install ".[train]"')


def open_store(store: str, create: bool = False) -> "Store":
    from whoagain.store.store import Store

    return Store(store, create=create)


def confirm_erasure(what: str) -> None:
    if not sys.stdin.isatty():
        raise UsageError(f"this would erase {what}, and cannot be undone; add --yes")
    confirm(inert(f"Erase {what}? It cannot be undone."), abort=True, err=True)


def emit_json(value: object) -> None:
    emit(as_json_text(value))


def as_json_text(value: object) -> str:
    return json.dumps(value, indent=2, default=datetime.isoformat) + "\n"


def emit_lines(lines: Iterable[str]) -> None:
    emit("".join(f"{inert(line)}\n" for line in lines))


def columns(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Aligned, less the columns that are empty throughout."""
    body = [["" if cell is None else str(cell) for cell in row] for row in rows]
    used = [n for n in range(len(header)) if not body or any(row[n] for row in body)]
    table = [header, *body]
    widths = {n: max(len(row[n]) for row in table) for n in used}
    return ["  ".join(row[n].ljust(widths[n]) for n in used).rstrip() for row in table]


def titled(caller: str, name: str | None) -> str:
    return f"{caller} ({name})" if name else caller


def watch_line(reason: str) -> str:
    return f"on the watch list: {reason} (a suggestion; check before you act)"


def when(time: datetime | None) -> str:
    return time.isoformat(" ", "minutes") if time else ""


def history_lines(calls: Sequence["StoredCall"]) -> list[str]:
    from whoagain.linking.result import as_sum

    def note(row: "StoredCall") -> str:
        parts = (
            row.note,
            row.maybe_caller and f"may be {row.maybe_caller}",
            row.callback_of and f"calls back after {row.callback_of}",
            row.provisional and "provisional",
        )
        return ", ".join(part for part in parts if part)

    return columns(
        ("ref", "call_id", "time", "success", "probability", "evidence", "note"),
        (
            (
                *(row.ref, row.call.id, when(row.call.time)),
                {True: "yes", False: "no", None: ""}[row.call.success],
                "" if row.probability is None else f"{row.probability:.3f}",
                as_sum(row.evidence),
                note(row),
            )
            for row in calls
        ),
    )
