"""One page of a store's callers, found without reading the others' calls."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, func, or_, select

from whoagain.callers.memory.keeper import Keeper
from whoagain.callers.memory.views import Caller, call_ref, is_caller_id, read_callers
from whoagain.callers.rows import caller_id
from whoagain.store.calls import batches
from whoagain.store.schema import callers, calls

Order = Literal["calls", "recent", "id"]

_FIRST_BY: dict[Order, ColumnElement[Any]] = {
    "calls": func.count(calls.c.whole.distinct()).desc(),
    "recent": func.max(calls.c.date_s).desc(),
    "id": calls.c.caller.asc(),
}


@dataclass(frozen=True)
class Roster:
    """`total` counts the callers that match, on every page."""

    callers: tuple[Caller, ...]
    total: int


def roster(
    keeper: Keeper, search: str = "", order: Order = "calls", offset: int = 0, limit: int = 50
) -> Roster:
    """`search` is part of a caller's name or id, or of a call's id or telephone number."""
    keeper.tidy()
    with keeper.store.reading() as db:
        query = select(calls.c.caller).where(calls.c.caller.is_not(None)).group_by(calls.c.caller)
        ids = db.scalars(query.order_by(_FIRST_BY[order], calls.c.caller)).all()
        if wanted := search.strip():
            matching = _by_identity(db, wanted.casefold()) | _by_call(db, wanted)
            ids = [id_ for id_ in ids if id_ in matching]
        page = (read_callers(db, id_)[0] for id_ in ids[offset : offset + limit])
        return Roster(tuple(page), len(ids))


def call_ids(keeper: Keeper, refs: Iterable[str]) -> dict[str, str]:
    """Decisions hold refs, but people know calls by their own ids."""
    query = select(calls.c.id, calls.c.call_id)
    with keeper.store.reading() as db:
        return {
            call_ref(row): call_id
            for batch in batches({int(ref.removeprefix("@")) for ref in refs})
            for row, call_id in db.execute(query.where(calls.c.id.in_(batch)))
        }


def _by_identity(db: Connection, wanted: str) -> set[int]:
    """Not in SQL, since SQLite folds the case of ASCII letters only."""

    def matches(number: int, name: str | None) -> bool:
        if is_caller_id(wanted):
            return number == int(wanted.partition("-")[2])
        return wanted in (name or "").casefold() or (
            wanted.isdecimal() and wanted in caller_id(number)
        )

    known = db.execute(select(callers.c.id, callers.c.name, callers.c.merged_into))
    return {merged_into or id_ for id_, name, merged_into in known if matches(id_, name)}


def _by_call(db: Connection, wanted: str) -> set[int | None]:
    conditions = [calls.c.call_id.icontains(wanted, autoescape=True)]
    # Numbers are stored as digits, with no trunk 0, however they were typed.
    digits = "".join(each for each in wanted if each not in "+-(). ").lstrip("0")
    if digits.isdecimal():
        conditions.append(calls.c.number.contains(digits))
    return set(db.scalars(select(calls.c.caller).where(or_(*conditions))))
