"""Print what a store holds."""

import json
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from typer import confirm

from whoagain.cli.console import emit, inert
from whoagain.errors import UsageError

if TYPE_CHECKING:
    from whoagain.store.queries import StoredCall
    from whoagain.store.store import Store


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
