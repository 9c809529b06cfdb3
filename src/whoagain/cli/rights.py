"""What a caller may ask for: `whoagain forget` and `whoagain callers export`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from whoagain.cli.console import counted
from whoagain.cli.listing import (
    as_json_text,
    confirm_erasure,
    emit_json,
    emit_lines,
    opened,
    titled,
    when,
)
from whoagain.cli.options import Caller, Json, Store


def forget(
    caller: Caller,
    store: Store,
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
    as_json: Json = False,
) -> None:
    """Erase a caller and their calls from the store, for good."""
    with opened(store) as memory:
        memory.relink()  # so that the question counts all that will be erased
        found = memory.caller(caller)
        if not yes:
            calls = counted(found.call_count, "call")
            confirm_erasure(f"{titled(found.id, found.name)}, with {calls}")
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
    from whoagain.formats.urls import local

    output = local(output) if output and output != Path("-") else None
    with opened(store) as memory:
        if output:
            recordings = [row.call.path for row in memory.caller(caller).calls]
            refuse_to_overwrite(filter(None, [memory.store.file, *recordings]), [output])
        held = memory.export(caller, vectors)
    if output:
        write_bytes(output, as_json_text(held).encode(), private=True)
    else:
        emit_json(held)
