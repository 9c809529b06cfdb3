"""What a caller may ask for: `whoagain forget` and `whoagain callers export`."""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option, confirm

from whoagain.cli.console import counted, inert
from whoagain.cli.listing import as_json_text, emit_json, emit_lines, opened, titled, when
from whoagain.cli.options import Caller, Json, Store
from whoagain.errors import UsageError


def forget(
    caller: Caller,
    store: Store,
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
    as_json: Json = False,
) -> None:
    """Erase a caller and their calls from the store, for good."""
    with opened(store) as memory:
        found = memory.caller(caller)
        what = f"{titled(found.id, found.name)}, with {counted(found.call_count, 'call')}"
        if not (yes or sys.stdin.isatty()):
            raise UsageError(f"this would erase {what}, and cannot be undone; add --yes")
        if not yes:
            confirm(inert(f"Erase {what}? It cannot be undone."), abort=True, err=True)
        receipt = memory.forget(found.id)
    if as_json:
        emit_json(asdict(receipt))
        return
    lines = [
        f"receipt {receipt.number}: {receipt.caller} was forgotten at {when(receipt.time)}",
        f"erased: {counted(receipt.calls, 'call')}, {counted(receipt.voiceprints, 'voiceprint')}, "
        f"{counted(receipt.decisions, 'decision')}",
        "these calls will be refused if they are imported again",
    ]
    if receipt.maybe_theirs:
        lines.append(f"kept, but may be theirs: {' '.join(receipt.maybe_theirs)}")
    if receipt.recordings:
        lines += ["recordings, which are not deleted:", *(f"  {p}" for p in receipt.recordings)]
    emit_lines(lines)


def export(
    caller: Caller,
    store: Store,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="Default: standard output.")
    ] = None,
    vectors: Annotated[bool, Option("--vectors", help="Include the voiceprints.")] = False,
) -> None:
    """Write as JSON all that the store holds about one person."""
    from whoagain.formats.files import refuse_to_overwrite, write_bytes

    output = None if output == Path("-") else output
    with opened(store) as memory:
        if output:
            recordings = [row.call.path for row in memory.caller(caller).calls]
            refuse_to_overwrite(filter(None, [memory.store.file, *recordings]), [output])
        held = memory.export(caller, vectors)
    if not output:
        emit_json(held)
        return
    usual = os.umask(0o077)
    try:
        write_bytes(output, as_json_text(held).encode())
    finally:
        os.umask(usual)
