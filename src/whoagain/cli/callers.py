"""`whoagain callers` and `whoagain forget`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from whoagain.cli.console import (
    FAILURE,
    as_json_text,
    columns,
    confirm_erasure,
    counted,
    emit_json,
    emit_lines,
    history_lines,
    open_store,
    output_file,
    report,
    titled,
    watch_line,
    when,
)
from whoagain.cli.options import Caller, Json, StoreLocation

if TYPE_CHECKING:
    from whoagain.store.decisions import Decision
    from whoagain.store.privacy import Receipt
    from whoagain.store.store import Store


app = Typer(help="List, name, flag and correct a store's callers.", no_args_is_help=True)

_CALL_HELP = "A call's id, or its ref, such as @17."
_Call = Annotated[str, Argument(metavar="CALL", help=_CALL_HELP)]


@app.command("list")
def list_callers(store: StoreLocation, as_json: Json = False) -> None:
    """List the callers, the most frequent first."""
    with open_store(store) as opened:
        found = sorted(opened.callers(), key=lambda each: -each.call_count)
    header = ("caller", "name", "calls", "first", "last", "watch")
    rows = [
        (each.id, each.name, each.call_count, *each.first_and_last, each.watch) for each in found
    ]
    if as_json:
        emit_json([dict(zip(header, row, strict=True)) for row in rows])
    else:
        emit_lines(
            columns(header, ((*row[:3], when(row[3]), when(row[4]), row[5]) for row in rows))
        )


@app.command()
def show(caller: Caller, store: StoreLocation, as_json: Json = False) -> None:
    """Show a caller's calls, and the evidence for each."""
    from whoagain.store.exports import plain_caller

    with open_store(store) as opened:
        found = opened.caller(caller)
    if as_json:
        emit_json(plain_caller(found))
        return
    former = f"; formerly also {', '.join(found.former_ids)}" if found.former_ids else ""
    title = f"{titled(found.id, found.name)}: {counted(found.call_count, 'call')}{former}"
    emit_lines(
        [
            title,
            *([watch_line(found.watch)] if found.watch else []),
            "",
            *history_lines(found.calls),
        ]
    )


@app.command()
def name(
    caller: Caller,
    name: Annotated[str, Argument(metavar="NAME", help="Empty, to take the name away.")],
    store: StoreLocation,
) -> None:
    """Give a caller a name."""
    with open_store(store) as opened:
        _tell(opened, opened.name(caller, name))


@app.command()
def watch(
    caller: Caller,
    reason: Annotated[str, Argument(metavar="REASON", help="Shown wherever they may be heard.")],
    store: StoreLocation,
) -> None:
    """Put a caller on the watch list. A match with them is a suggestion for a person to check."""
    with open_store(store) as opened:
        flag = opened.watch(caller, reason)
    report(f"{titled(flag.caller, flag.name)} is on the watch list")


@app.command()
def unwatch(caller: Caller, store: StoreLocation) -> None:
    """Take a caller off the watch list."""
    with open_store(store) as opened:
        was_listed = opened.unwatch(caller)
    report(f"{caller} {'is no longer' if was_listed else 'was not'} on the watch list")


@app.command()
def watched(store: StoreLocation, as_json: Json = False) -> None:
    """Show the watch list, the newest first."""
    with open_store(store) as opened:
        found = opened.flags()
    if as_json:
        emit_json([*map(asdict, found)])
        return
    rows = ((each.caller, each.name, when(each.time), each.actor, each.reason) for each in found)
    emit_lines(columns(("caller", "name", "since", "by", "reason"), rows))


@app.command()
def merge(
    caller: Caller,
    others: Annotated[list[str], Argument(metavar="CALLER...")],
    store: StoreLocation,
) -> None:
    """Say that these callers are one person. The merged ids still resolve."""
    with open_store(store) as opened:
        _tell(opened, opened.merge(caller, *others))


@app.command()
def split(
    caller: Caller,
    calls: Annotated[list[str], Argument(metavar="CALL...", help=_CALL_HELP)],
    store: StoreLocation,
) -> None:
    """Say that some of a caller's calls are one other person's."""
    with open_store(store) as opened:
        _tell(opened, opened.split(caller, *calls))


@app.command()
def same(call: _Call, other: _Call, store: StoreLocation) -> None:
    """Say that two calls are by one person."""
    with open_store(store) as opened:
        _tell(opened, opened.same(call, other))


@app.command()
def different(call: _Call, other: _Call, store: StoreLocation) -> None:
    """Say that two calls are by two people."""
    with open_store(store) as opened:
        _tell(opened, opened.different(call, other))


@app.command()
def doubts(
    store: StoreLocation, limit: Annotated[int, Option(metavar="N", min=1, help="How many.")] = 20
) -> None:
    """List the least certain matches, to answer with `same` or `different`.

    `rightly` is the probability that the store has the call in the right place.
    """
    with open_store(store) as opened:
        found = opened.doubts(limit)
    rows = (
        (
            *(f"{side.ref} {side.call.id}" for side in (each.call, each.other)),
            each.other.caller,
            "same" if each.linked else "different",
            f"{each.probability:.3f}",
            shlex.join(str(side.call.path) for side in (each.call, each.other) if side.call.path),
        )
        for each in found
    )
    header = ("call", "other", "other's caller", "taken as", "rightly", "recordings")
    emit_lines(columns(header, rows))


@app.command()
def decisions(store: StoreLocation, as_json: Json = False) -> None:
    """List what people have decided."""
    with open_store(store) as opened:
        found = opened.decisions()
    if as_json:
        emit_json([*map(asdict, found)])
        return
    rows = (
        (
            *(each.number, when(each.time), each.actor, each.kind + " (undone)" * each.undone),
            *(each.caller, each.name, " ".join(each.together), " ".join(each.apart)),
        )
        for each in found
    )
    header = ("number", "time", "by", "decision", "caller", "name", "together", "apart from")
    emit_lines(columns(header, rows))


@app.command()
def undo(
    store: StoreLocation,
    number: Annotated[int | None, Argument(help="Default: the latest.")] = None,
) -> None:
    """Take a decision back."""
    with open_store(store) as opened:
        undone = opened.undo(number)
    report(f"decision {undone.number} ({undone.kind}) is undone")


def _tell(store: "Store", decision: "Decision") -> None:
    refs = (*decision.together[:1], *decision.apart[:1])
    ids = [store.call(ref).caller for ref in refs] or [decision.caller]
    emit_lines(
        f"{titled(each.id, each.name)}: {counted(each.call_count, 'call')}"
        for each in map(store.caller, filter(None, ids))
    )
    report(f"this is decision {decision.number}; `whoagain callers undo` takes it back")


def forget(
    caller: Caller,
    store: StoreLocation,
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
    as_json: Json = False,
) -> None:
    """Erase a caller and their calls from the store, for good.

    It exits with 1 if the erased bytes could not yet be removed from the database's files.
    """
    with open_store(store) as opened:
        opened.relink()  # so that the question counts all that will be erased
        found = opened.caller(caller)
        if not yes:
            calls = counted(found.call_count, "call")
            confirm_erasure(f"{titled(found.id, found.name)}, with {calls}")
        receipt = opened.forget(found.id)
    if as_json:
        emit_json(asdict(receipt))
    else:
        emit_lines(_receipt_lines(receipt))
    if receipt.pending:
        raise Exit(FAILURE)


def _receipt_lines(receipt: "Receipt") -> list[str]:
    lines = [
        f"receipt {receipt.number}: {receipt.caller} was forgotten at {when(receipt.time)}",
        f"erased: {counted(receipt.calls, 'call')}, {counted(receipt.voiceprints, 'voiceprint')}, "
        f"{counted(receipt.decisions, 'decision')}",
        "these calls will be refused if they are imported again",
    ]
    if receipt.pending:
        lines += [
            f"pending: {receipt.pending}",
            "later commands try again; `whoagain store check` says when it is done",
        ]
    if receipt.maybe_theirs:
        lines.append(f"kept, but may be theirs: {' '.join(receipt.maybe_theirs)}")
    if receipt.recordings:
        lines += ["recordings, which are not deleted:", *(f"  {p}" for p in receipt.recordings)]
    return lines


@app.command()
def export(
    caller: Caller,
    store: StoreLocation,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="Default: standard output.")
    ] = None,
    vectors: Annotated[bool, Option("--vectors", help="Include the voiceprints.")] = False,
) -> None:
    """Write as JSON all that the store holds about one person."""
    from whoagain.runtime.files import refuse_to_overwrite, write_bytes

    output = output_file(output)
    with open_store(store) as opened:
        if output:
            recordings = [row.call.path for row in opened.caller(caller).calls]
            refuse_to_overwrite(filter(None, [opened.database.file, *recordings]), [output])
        held = opened.export(caller, vectors)
    if output:
        write_bytes(output, as_json_text(held).encode(), private=True)
    else:
        emit_json(held)
