"""Erasure: of a caller who asks, of calls without consent, and of those that have expired."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from time import time
from typing import Any

from sqlalchemy import Connection, delete, exists, func, or_, select, update

from whoagain.errors import WhoagainError
from whoagain.linking.calls import paths_of
from whoagain.linking.result import caller_id
from whoagain.store.db import audit
from whoagain.store.db.hashes import as_stored, hashes_of, periods_of, suppress
from whoagain.store.db.rows import (
    CallRow,
    Settings,
    batches,
    calls_with,
    delete_embeddings,
    mark_changed,
    read_calls,
    read_settings,
    update_rows,
)
from whoagain.store.db.schema import (
    callers,
    calls,
    decided_calls,
    decisions,
    watch_list,
    with_aliases,
)
from whoagain.store.queries import call_ref, rows_of_caller

FORGOTTEN = "forgotten"
NO_CONSENT = "no consent"
EXPIRED = "past the retention period"
EXPIRED_AT_A_TIME = 2000


@dataclass(frozen=True)
class Receipt:
    """What `forget` erased. `number` is its entry in the audit log.

    `recordings` are the user's own files, which are left as they are.
    `maybe_theirs` are unsure calls that were kept, and that somebody should listen to.
    `pending` says why the database's files still hold the erased bytes. A later run removes them.
    """

    number: int
    time: datetime
    caller: str
    calls: int
    voiceprints: int
    decisions: int
    recordings: tuple[str, ...]
    maybe_theirs: tuple[str, ...]
    pending: str | None = None


def forget(db: Connection, caller: int, actor: str) -> Receipt:
    rows = rows_of_caller(db, caller)
    doubted = read_calls(db, calls.c.maybe_caller == caller, calls.c.caller != caller)
    secret = read_settings(db).secret
    whole = [as_stored(secret, row.call, row.recording) or row.call for row in rows]
    counts = erase(db, rows, FORGOTTEN, {caller})
    entry = audit.log(db, actor, "forget", caller=caller_id(caller), **counts)
    return Receipt(
        entry.number,
        entry.time,
        caller_id(caller),
        **counts,
        recordings=tuple(dict.fromkeys(str(path) for call in whole for path in paths_of(call))),
        maybe_theirs=tuple(call_ref(row.id) for row in doubted),
        pending=None,
    )


def count_expired(db: Connection, settings: Settings) -> int:
    oldest_s = settings.oldest_allowed_s
    if oldest_s is None or settings.legal_hold:
        return 0
    return db.scalar(select(func.count()).where(calls.c.date_s < oldest_s)) or 0


def expired(db: Connection, settings: Settings) -> Sequence[int]:
    """The oldest rows that are due to go, no more than one short transaction can erase."""
    oldest_s = settings.oldest_allowed_s
    if oldest_s is None or settings.legal_hold:
        return []
    due = select(calls.c.id).where(calls.c.date_s < oldest_s).order_by(calls.c.date_s)
    return db.scalars(due.limit(EXPIRED_AT_A_TIME)).all()


def expire(db: Connection, actor: str) -> bool:
    """Whether more may be due."""
    if ids := expired(db, read_settings(db)):
        audit.log(db, actor, "expire", **erase(db, calls_with(db, "id", ids), EXPIRED))
    return len(ids) == EXPIRED_AT_A_TIME


def erase(
    db: Connection, rows: Sequence[CallRow], reason: str, owners: set[int] | None = None
) -> dict[str, int]:
    """Counts of what went. A caller who has no call left goes too, with their names."""
    settings = read_settings(db)
    if settings.legal_hold:
        raise WhoagainError(
            "the store is under a legal hold, so nothing may be erased; "
            "`whoagain store policy --no-hold` lifts it"
        )
    if reason == EXPIRED:  # by content alone, as a later call may take the file's name
        barred = {row.recording for row in rows if row.recording}
    else:
        secret = settings.secret
        barred = {m for row in rows for m in hashes_of(secret, row.call, row.key, row.recording)}
        barred |= {m for row in rows for m in periods_of(secret, row.call)}
    suppress(db, barred, reason)
    ids = [row.id for row in rows]
    embeddings, decided = delete_embeddings(db, ids), _undecide(db, ids)
    for batch in batches(ids):
        db.execute(delete(calls).where(calls.c.id.in_(batch)))
    dropped = _leave_callers(db, {row.caller for row in rows} | (owners or set()), decided)
    return {"calls": len(rows), "voiceprints": embeddings, "decisions": dropped}


def disown(db: Connection, rows: Sequence[CallRow]) -> int:
    """For calls that were stored with somebody else's voice. The count of decisions that went.

    Their callers' ids and names must not pass to the voice that takes its place.
    """
    unlinked: dict[str, Any] = {
        "caller": None,
        "maybe_caller": None,
        "probability": None,
        "evidence": {},
    }
    update_rows(db, calls, dict.fromkeys((row.id for row in rows), unlinked))
    decided = _undecide(db, [row.id for row in rows])
    return _leave_callers(db, {row.caller for row in rows}, decided)


def _undecide(db: Connection, rows: Sequence[int]) -> set[int]:
    """Take the calls out of the decisions about them, which are returned."""
    taken = delete(decided_calls).returning(decided_calls.c.decision)
    return {
        decision
        for batch in batches(rows)
        for decision in db.scalars(taken.where(decided_calls.c.call.in_(batch)))
    }


def _leave_callers(db: Connection, owners: Iterable[int | None], decided: set[int]) -> int:
    """After the `owners` and the `decided` have lost calls. The count of decisions that went."""
    changed = set(filter(None, owners))
    dropped, gone = 0, set[int]()
    for batch in batches(changed):
        left = db.scalars(select(calls.c.caller).where(calls.c.caller.in_(batch)).distinct())
        empty = set(batch) - set(left)
        changed.update(db.scalars(select(calls.c.caller).where(calls.c.maybe_caller.in_(empty))))
        gone.update(db.scalars(select(callers.c.id).where(callers.c.merged_into.in_(empty))), empty)
        dropped += _erase_callers(db, empty)
    dropped += _erase_decisions(db, decided, gone)
    mark_changed(db, changed, new_era=True, scrub_due=True)
    return dropped


def _erase_callers(db: Connection, gone: set[int]) -> int:
    """Only the bare id stays, so that it is never somebody else's."""
    ids = select(callers.c.id).where(with_aliases(gone))
    theirs = decisions.c.caller.in_(ids)
    dropped = db.execute(delete(decisions).where(decisions.c.kind == "name", theirs)).rowcount
    db.execute(delete(watch_list).where(watch_list.c.caller.in_(ids)))
    db.execute(update(callers).where(with_aliases(gone)).values(name=None, forgotten_s=time()))
    doubts = update(calls).where(calls.c.maybe_caller.in_(gone))
    db.execute(doubts.values(maybe_caller=None, probability=None, evidence={}))
    return dropped


def _erase_decisions(db: Connection, decided: set[int], gone: set[int]) -> int:
    """A decision stays only for what it still says about the calls that are left.

    `decided` are the decisions that have lost a call, and `gone` the callers just erased.
    """
    for batch in batches(gone):
        decided.update(db.scalars(select(decisions.c.id).where(decisions.c.caller.in_(batch))))
    is_gone = exists().where(callers.c.id == decisions.c.caller, callers.c.forgotten_s.is_not(None))
    own = decided_calls.c.decision == decisions.c.id
    is_about_one_call = select(func.count()).where(own).scalar_subquery() < 2
    is_void = or_(
        ~exists().where(own, decided_calls.c.side == 0),
        # Undoing a merge still gives one call its former id back.
        is_about_one_call & (decisions.c.kind != "merge"),
        is_gone & (is_about_one_call | decisions.c.undone_s.is_not(None)),
    )
    void = delete(decisions).where(decisions.c.kind != "name", is_void)
    dropped = sum(
        db.execute(void.where(decisions.c.id.in_(batch))).rowcount for batch in batches(decided)
    )
    for table, batch in product((decisions, decided_calls), batches(gone)):
        db.execute(update(table).where(table.c.caller.in_(batch)).values(caller=None))
    return dropped
