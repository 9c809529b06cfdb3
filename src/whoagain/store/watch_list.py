"""The watch list: callers whom somebody has flagged, with the reason.

A flag is a suggestion for a person to check. It changes no link and no probability. It stays with
the id that it was put on, so it counts for whoever that is merged into, until the merge is undone.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from time import time
from typing import TypeVar

from sqlalchemy import Connection, delete, func, insert, select

from whoagain.errors import UsageError, WhoagainError
from whoagain.linking.result import LinkedCall, caller_id
from whoagain.store.db import audit
from whoagain.store.db.rows import batches, mark_changed, read_settings
from whoagain.store.db.schema import callers, watch_list, with_aliases

MAX_REASON_CHARACTERS = 500

_Row = TypeVar("_Row", bound=LinkedCall)
_PRESENT = func.coalesce(callers.c.merged_into, callers.c.id)


@dataclass(frozen=True)
class Flag:
    """`caller` is the present id of whoever was flagged, and `actor` is who flagged them."""

    caller: str
    name: str | None
    reason: str
    time: datetime
    actor: str


def watch(db: Connection, actor: str, caller: int, reason: str) -> Flag:
    """It replaces their earlier reasons. The audit log outlives erasure, so it gets no reason."""
    reason = " ".join(reason.split())
    if not 0 < len(reason) <= MAX_REASON_CHARACTERS:
        raise UsageError(
            f"the watch list needs a reason, of up to {MAX_REASON_CHARACTERS} characters"
        )
    _remove(db, caller)
    db.execute(insert(watch_list).values(caller=caller, reason=reason, made_s=time(), actor=actor))
    mark_changed(db, [caller])
    audit.log(db, actor, "watch", caller=caller_id(caller))
    return flags(db, caller)[0]


def unwatch(db: Connection, actor: str, caller: int) -> bool:
    """Whether they were on the list."""
    if was_listed := _remove(db, caller):
        audit.log(db, actor, "unwatch", caller=caller_id(caller))
    return was_listed


def _remove(db: Connection, caller: int) -> bool:
    own = select(callers.c.id).where(with_aliases([caller]))
    if not db.execute(delete(watch_list).where(watch_list.c.caller.in_(own))).rowcount:
        return False
    if read_settings(db).legal_hold:
        raise WhoagainError(
            "the store is under a legal hold, so a reason may not be changed or removed; "
            "`whoagain store policy --no-hold` lifts it"
        )
    mark_changed(db, [caller])
    return True


def flags(db: Connection, caller: int | None = None) -> list[Flag]:
    """The newest first. A caller has several if flagged callers were merged."""
    query = select(watch_list, _PRESENT.label("present")).join(callers)
    if caller:
        query = query.where(with_aliases([caller]))
    rows = db.execute(query.order_by(watch_list.c.made_s.desc())).all()
    names = _names(db, (row.present for row in rows))
    return [
        Flag(id_, names.get(id_), row.reason, audit.moment(row.made_s), row.actor)
        for row in rows
        if (id_ := caller_id(row.present))
    ]


def reasons(db: Connection, among: Iterable[str | None]) -> dict[str, str]:
    """For each of these callers who is on the list."""
    found = defaultdict[str, list[str]](list)
    query = select(_PRESENT, watch_list.c.reason).join(callers).order_by(watch_list.c.made_s)
    for batch in batches(_numbers(among)):
        for caller, reason in db.execute(query.where(with_aliases(batch))):
            found[caller_id(caller)].append(reason)
    return {caller: "; ".join(dict.fromkeys(own)) for caller, own in found.items()}


def described(db: Connection, rows: Sequence[_Row]) -> list[_Row]:
    """With their callers' names, and the flag of the caller whom each is or may be by."""
    names = _names(db, _numbers(row.caller for row in rows))
    flagged = reasons(db, (each for row in rows for each in (row.caller, row.maybe_caller)))

    def own(row: _Row) -> _Row:
        name = names.get(row.caller or "")
        reason = flagged.get(row.caller or "") or flagged.get(row.maybe_caller or "")
        return replace(row, name=name, watch=reason) if name or reason else row

    return [*map(own, rows)]


def _numbers(ids: Iterable[str | None]) -> set[int]:
    return {int(each.rpartition("-")[2]) for each in set(ids) if each}


def _names(db: Connection, numbers: Iterable[int]) -> dict[str, str]:
    named = select(callers.c.id, callers.c.name).where(callers.c.name.is_not(None))
    return {
        caller_id(number): name
        for batch in batches(numbers)
        for number, name in db.execute(named.where(callers.c.id.in_(batch)))
    }
