"""Take calls and callers out of a store, for good."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from time import time

from sqlalchemy import Connection, delete, exists, func, or_, select, update

from whoagain.callers.memory.views import call_ref, rows_of_caller
from whoagain.callers.rows import caller_id
from whoagain.errors import WhoagainError
from whoagain.store import audit
from whoagain.store.calls import CallRow, batches, delete_prints, read_calls
from whoagain.store.marks import marks_of, suppress
from whoagain.store.schema import callers, calls, decided_calls, decisions
from whoagain.store.settings import Settings, mark_changed, read_settings

FORGOTTEN = "forgotten"
NO_CONSENT = "no consent"
EXPIRED = "past the retention period"


@dataclass(frozen=True)
class Receipt:
    """What `forget` erased. `number` is its entry in the audit log.

    `recordings` are the user's own files, which are left as they are.
    `maybe_theirs` are unsure calls that were kept, and that somebody should listen to.
    """

    number: int
    time: datetime
    caller: str
    calls: int
    voiceprints: int
    decisions: int
    recordings: tuple[str, ...]
    maybe_theirs: tuple[str, ...]


def forget(db: Connection, caller: int, actor: str) -> Receipt:
    rows = rows_of_caller(db, caller)
    doubted = read_calls(db, calls.c.maybe_caller == caller, calls.c.caller != caller)
    counts = erase(db, rows, FORGOTTEN, {caller})
    entry = audit.log(db, actor, "forget", caller=caller_id(caller), **counts)
    return Receipt(
        entry.number,
        entry.time,
        caller_id(caller),
        **counts,
        recordings=tuple(dict.fromkeys(str(row.call.path) for row in rows if row.call.path)),
        maybe_theirs=tuple(call_ref(row.id) for row in doubted),
    )


def count_expired(db: Connection, settings: Settings) -> int:
    oldest_s = settings.oldest_allowed_s
    if oldest_s is None or settings.legal_hold:
        return 0
    return db.scalar(select(func.count()).where(calls.c.date_s < oldest_s)) or 0


def expire(db: Connection, actor: str) -> None:
    settings = read_settings(db)
    if count_expired(db, settings):
        rows = read_calls(db, calls.c.date_s < settings.oldest_allowed_s)
        audit.log(db, actor, "expire", **erase(db, rows, EXPIRED))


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
        barred = {m for row in rows for m in marks_of(secret, row.call, row.key, row.recording)}
    suppress(db, barred, reason)
    ids = [row.id for row in rows]
    prints = delete_prints(db, ids)
    for batch in batches(ids):
        db.execute(delete(calls).where(calls.c.id.in_(batch)))
    decided = exists().where(decided_calls.c.decision == decisions.c.id)
    dropped = db.execute(delete(decisions).where(decisions.c.kind != "name", ~decided)).rowcount
    for batch in batches({row.caller for row in rows if row.caller} | (owners or set())):
        left = db.scalars(select(calls.c.caller).where(calls.c.caller.in_(batch)))
        dropped += _erase_callers(db, set(batch) - set(left))
    mark_changed(db, new_era=True, scrub_due=True)
    return {"calls": len(rows), "voiceprints": prints, "decisions": dropped}


def _erase_callers(db: Connection, gone: set[int]) -> int:
    """Only the bare id stays, so that it is never somebody else's."""
    with_aliases = or_(callers.c.id.in_(gone), callers.c.merged_into.in_(gone))
    theirs = decisions.c.caller.in_(select(callers.c.id).where(with_aliases))
    dropped = db.execute(delete(decisions).where(decisions.c.kind == "name", theirs)).rowcount
    db.execute(update(callers).where(with_aliases).values(name=None, forgotten_s=time()))
    doubts = update(calls).where(calls.c.maybe_caller.in_(gone))
    db.execute(doubts.values(maybe_caller=None, probability=None, evidence={}))
    return dropped
