"""`whoagain callers`."""

import shlex
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from whoagain.cli.console import counted, report
from whoagain.cli.listing import columns, emit_json, emit_lines, history_lines, opened, titled, when
from whoagain.cli.options import Caller, Json, Store

if TYPE_CHECKING:
    from whoagain.callers.memory.decisions import Decision
    from whoagain.callers.memory.memory import Memory

app = Typer(help="List, name and correct a store's callers.", no_args_is_help=True)

_CALL_HELP = "A call's id, or its ref, such as @17."
_Call = Annotated[str, Argument(metavar="CALL", help=_CALL_HELP)]


@app.command("list")
def list_callers(store: Store, as_json: Json = False) -> None:
    """List the callers, the most frequent first."""
    with opened(store) as memory:
        found = sorted(memory.callers(), key=lambda each: -each.call_count)
    header = ("caller", "name", "calls", "first", "last")
    rows = [(each.id, each.name, each.call_count, *each.first_and_last) for each in found]
    if as_json:
        emit_json([dict(zip(header, row, strict=True)) for row in rows])
    else:
        emit_lines(columns(header, ((*row[:3], when(row[3]), when(row[4])) for row in rows)))


@app.command()
def show(caller: Caller, store: Store, as_json: Json = False) -> None:
    """Show a caller's calls, and the evidence for each."""
    from whoagain.callers.memory.export import plain_caller

    with opened(store) as memory:
        found = memory.caller(caller)
    if as_json:
        emit_json(plain_caller(found))
        return
    former = f"; formerly also {', '.join(found.former_ids)}" if found.former_ids else ""
    title = f"{titled(found.id, found.name)}: {counted(found.call_count, 'call')}{former}"
    emit_lines([title, "", *history_lines(found.calls)])


@app.command()
def name(
    caller: Caller,
    name: Annotated[str, Argument(metavar="NAME", help="Empty, to take the name away.")],
    store: Store,
) -> None:
    """Give a caller a name."""
    with opened(store) as memory:
        _tell(memory, memory.name(caller, name))


@app.command()
def merge(
    caller: Caller, others: Annotated[list[str], Argument(metavar="CALLER...")], store: Store
) -> None:
    """Say that these callers are one person. The merged ids still resolve."""
    with opened(store) as memory:
        _tell(memory, memory.merge(caller, *others))


@app.command()
def split(
    caller: Caller,
    calls: Annotated[list[str], Argument(metavar="CALL...", help=_CALL_HELP)],
    store: Store,
) -> None:
    """Say that some of a caller's calls are one other person's."""
    with opened(store) as memory:
        _tell(memory, memory.split(caller, *calls))


@app.command()
def same(call: _Call, other: _Call, store: Store) -> None:
    """Say that two calls are by one person."""
    with opened(store) as memory:
        _tell(memory, memory.same(call, other))


@app.command()
def different(call: _Call, other: _Call, store: Store) -> None:
    """Say that two calls are by two people."""
    with opened(store) as memory:
        _tell(memory, memory.different(call, other))


@app.command()
def doubts(
    store: Store, limit: Annotated[int, Option(metavar="N", min=1, help="How many.")] = 20
) -> None:
    """List the most doubtful links, to answer with `same` or `different`.

    `rightly` is the probability that the store has the call in the right place.
    """
    with opened(store) as memory:
        found = memory.doubts(limit)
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
def decisions(store: Store, as_json: Json = False) -> None:
    """List what people have decided."""
    with opened(store) as memory:
        found = memory.decisions()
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
    store: Store, number: Annotated[int | None, Argument(help="Default: the latest.")] = None
) -> None:
    """Take a decision back."""
    with opened(store) as memory:
        undone = memory.undo(number)
    report(f"decision {undone.number} ({undone.kind}) is undone")


def _tell(memory: "Memory", decision: "Decision") -> None:
    refs = (*decision.together[:1], *decision.apart[:1])
    ids = [memory.call(ref).caller for ref in refs] or [decision.caller]
    emit_lines(
        f"{titled(each.id, each.name)}: {counted(each.call_count, 'call')}"
        for each in map(memory.caller, filter(None, ids))
    )
    report(f"this is decision {decision.number}; `whoagain callers undo` takes it back")
