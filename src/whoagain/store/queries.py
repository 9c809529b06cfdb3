"""Stored calls and callers, as people see and search them. Nothing here holds an embedding."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from datetime import datetime
from math import inf
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, bindparam, func, or_, select

from whoagain.errors import WhoagainError
from whoagain.formats.phones import spellings
from whoagain.linking.calls import audio_of, start_s
from whoagain.linking.result import LinkedCall, caller_id, rows_of
from whoagain.linking.verdicts import Verdict
from whoagain.records import MIX
from whoagain.store.db.hashes import as_stored
from whoagain.store.db.rows import DAY_S, CallRow, batches, calls_with, read_calls, read_settings
from whoagain.store.db.schema import audit, callers, calls, with_aliases
from whoagain.store.watch_list import described, reasons

_CALLER_ID = re.compile(r"caller-(\d{1,9})", re.IGNORECASE)
_CALL_REF = re.compile(r"@(\d{1,9})")


Order = Literal["calls", "recent", "id"]

_FIRST_BY: dict[Order, ColumnElement[Any]] = {
    "calls": callers.c.call_count.desc(),
    "recent": callers.c.last_s.desc(),
    "id": callers.c.id.asc(),
}


class NotStoredError(WhoagainError, LookupError):
    """The store has no such caller, call or decision, or has several by that name."""


@dataclass(frozen=True)
class StoredCall(LinkedCall):
    """`ref`, such as `@17`, is unique in the store, which a call's own id need not be.

    `provisional` marks a call that was identified alone and has not been linked yet.
    """

    _: KW_ONLY
    ref: str
    provisional: bool = False


@dataclass(frozen=True)
class Caller:
    """`calls` has every leg, in order of time. `former_ids` were merged into this one.

    `watch` is why they are on the watch list, if they are.
    """

    id: str
    name: str | None
    calls: tuple[StoredCall, ...]
    former_ids: tuple[str, ...] = ()
    watch: str | None = None

    @property
    def call_count(self) -> int:
        return sum(row.leg_of is None for row in self.calls)

    @property
    def times(self) -> list[datetime]:
        return [row.call.time for row in self.calls if row.call.time]

    @property
    def first_and_last(self) -> tuple[datetime | None, datetime | None]:
        times = self.times
        return (times[0], times[-1]) if times else (None, None)


def call_ref(row: int) -> str:
    return f"@{row}"


def is_caller_id(text: str) -> bool:
    return bool(_CALLER_ID.fullmatch(text))


def find_caller(db: Connection, wanted: str) -> int:
    """By an id, present or merged, or else by name."""
    wanted = wanted.strip()
    if match := _CALLER_ID.fullmatch(wanted):
        rows = db.execute(select(callers).where(callers.c.id == int(match[1]))).all()
        if rows and rows[0].forgotten_s:
            raise NotStoredError(f"{caller_id(rows[0].id)} has been erased from the store")
    else:
        named = db.execute(select(callers).where(callers.c.name > ""))
        rows = [row for row in named if row.name.casefold() == wanted.casefold()]
    found = sorted({int(row.merged_into or row.id) for row in rows})
    if not found:
        hint = "" if match else f"; give a whole name, or an id such as {caller_id(7)}"
        raise NotStoredError(f"the store has no caller {wanted!r}{hint}")
    if len(found) > 1:
        raise NotStoredError(f"{wanted!r} may be {' or '.join(map(caller_id, found))}")
    return found[0]


def find_call(db: Connection, wanted: str) -> CallRow:
    """By its ref, or by its own id if no other call has that."""
    match = _CALL_REF.fullmatch(wanted.strip())
    rows = read_calls(db, calls.c.id == int(match[1]) if match else calls.c.call_id == wanted)
    if not rows:
        raise NotStoredError(f"the store has no call {wanted!r}")
    if len({row.whole for row in rows}) > 1:
        refs = ", ".join(call_ref(row.id) for row in rows[:10])
        raise NotStoredError(f"several calls have the id {wanted!r}; give one of {refs}")
    return next((row for row in rows if row.caller), rows[0])


def with_legs(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    return calls.c.whole.in_(select(calls.c.whole).where(condition))


def rows_of_caller(db: Connection, caller: int) -> list[CallRow]:
    return read_calls(db, with_legs(calls.c.caller == caller))


def with_callers(db: Connection, rows: Sequence[CallRow]) -> list[CallRow]:
    """These rows with their other legs, and all the calls of their callers."""
    legs = calls_with(db, "whole", (row.whole for row in rows))
    theirs = calls_with(db, "caller", (row.caller for row in legs))
    return calls_with(db, "whole", (row.whole for row in (*legs, *theirs)))


def legs_of(rows: Sequence[CallRow]) -> list[list[int]]:
    """The places of each whole call's rows, in order of time."""
    wholes = defaultdict[str, list[int]](list)
    for place in sorted(range(len(rows)), key=lambda place: start_s(rows[place].call)):
        wholes[rows[place].whole].append(place)
    return [*wholes.values()]


def stored_calls(rows: Sequence[CallRow], by_ref: bool = False) -> list[StoredCall]:
    """Call-backs and transfers are found among `rows`. `by_ref` gives their refs, not their ids."""
    verdicts = {
        place: Verdict(row.caller, row.probability, row.maybe_caller, row.evidence)
        for place, row in enumerate(rows)
        if row.caller
    }

    def unlinked(row: CallRow) -> LinkedCall:
        call = replace(row.call, id=call_ref(row.id)) if by_ref else row.call
        if not (row.speech_s and row.caller):
            return LinkedCall(call, note=row.note or "not linked yet", failed=row.failed)
        channel = row.heard_channel or None
        return LinkedCall(call, speech_s=row.speech_s, channel=channel, agent=row.agent)

    linked = rows_of(
        [*map(unlinked, rows)],
        legs_of(rows),
        verdicts,
        {id_: caller_id(id_) for row in rows for id_ in (row.caller, row.maybe_caller) if id_},
    )
    return [
        StoredCall(
            **vars(replace(each, call=row.call)), ref=call_ref(row.id), provisional=row.provisional
        )
        for row, each in zip(rows, linked, strict=True)
    ]


def shown_calls(db: Connection, rows: Sequence[CallRow]) -> dict[int, StoredCall]:
    """By row id, with the call-backs and transfers that their callers' day before shows."""
    wholes = {row.whole for row in rows}
    earlier = select(calls.c.whole).where(
        calls.c.caller == bindparam("caller"),
        calls.c.time.is_not(None),
        (calls.c.date_s - bindparam("date_s")).between(-DAY_S, 0),
    )
    for row in rows:
        if row.call.time:
            wholes.update(db.scalars(earlier, {"caller": row.caller, "date_s": row.date_s}))
    related = calls_with(db, "whole", wholes)
    shown = described(db, stored_calls(related))
    return {row.id: each for row, each in zip(related, shown, strict=True)}


def read_callers(db: Connection, only: int | None = None) -> list[Caller]:
    rows = read_calls(db) if only is None else rows_of_caller(db, only)
    owners = {row.whole: row.caller for row in rows if row.caller}
    own = defaultdict[int | None, list[StoredCall]](list)
    for row, shown in zip(rows, described(db, stored_calls(rows)), strict=True):
        own[owners.get(row.whole) if only is None else only].append(shown)
    query = select(callers).order_by(callers.c.id)
    known = db.execute(query.where(with_aliases([only])) if only else query).all()
    former = defaultdict[int, list[str]](list)
    for each in known:
        former[each.merged_into].append(caller_id(each.id))
    flagged = reasons(db, (caller_id(each.id) for each in known))
    return [
        Caller(
            caller_id(each.id),
            each.name,
            tuple(sorted(own[each.id], key=lambda row: start_s(row.call))),
            tuple(former[each.id]),
            flagged.get(caller_id(each.id)),
        )
        for each in known
        if each.id in own or each.id == only
    ]


@dataclass(frozen=True)
class Roster:
    """`total` counts the callers that match, on every page."""

    callers: tuple[Caller, ...]
    total: int


def roster(db: Connection, search: str, order: Order, offset: int, limit: int) -> Roster:
    """One page of the callers, found without reading the others' calls.

    `search` is part of a caller's name or id, or of a call's id or telephone number.
    """
    has_calls = callers.c.call_count > 0
    query = select(callers.c.id).where(has_calls).order_by(_FIRST_BY[order], callers.c.id)
    if wanted := search.strip():
        matching = _by_identity(db, wanted.casefold()) | _by_call(db, wanted)
        ids = [id_ for id_ in db.scalars(query) if id_ in matching]
        total, ids = len(ids), ids[offset : offset + limit]
    else:
        total = db.scalar(select(func.count()).where(has_calls)) or 0
        ids = [*db.scalars(query.offset(min(offset, total)).limit(min(limit, total)))]
    return Roster(tuple(read_callers(db, id_)[0] for id_ in ids), total)


def call_ids(db: Connection, refs: Iterable[str]) -> dict[str, str]:
    """Decisions hold refs, but people know calls by their own ids."""
    query = select(calls.c.id, calls.c.call_id)
    return {
        call_ref(row): call_id
        for batch in batches({int(ref.removeprefix("@")) for ref in refs})
        for row, call_id in db.execute(query.where(calls.c.id.in_(batch)))
    }


def names(db: Connection, keys: Iterable[str]) -> dict[str, str]:
    """For each caller's id and each call's ref, the name of whoever that is now, if any."""
    wanted, kept = set(keys), callers.alias()
    named = select(kept.c.name).where(kept.c.name > "")
    present = func.coalesce(callers.c.merged_into, callers.c.id)
    lookups = (
        (_CALLER_ID, caller_id, callers.c.id, present),
        (_CALL_REF, call_ref, calls.c.id, calls.c.caller),
    )
    return {
        spell(id_): name
        for pattern, spell, column, owner in lookups
        for batch in batches({int(match[1]) for match in map(pattern.fullmatch, wanted) if match})
        for name, id_ in db.execute(
            named.add_columns(column).where(kept.c.id == owner, column.in_(batch))
        )
    }


def unchanged_recording(db: Connection, call: str) -> tuple[Path, int]:
    """A call's file and the caller's channel.

    The file must still be the one that was stored, so that nothing else can be fetched by putting
    it in that place.
    """
    row = find_call(db, call)
    if not (row.call.path and row.recording):
        raise NotStoredError(f"the call {row.call.id!r} has no recording")
    same = as_stored(read_settings(db).secret, row.call, row.recording)
    if not (audio := same and audio_of(same)):
        raise NotStoredError(f"the recording of {row.call.id!r} has been moved or changed")
    return audio, row.heard_channel or MIX


def forgotten_since(db: Connection, since_s: float, among: Iterable[str]) -> tuple[float, bool]:
    """When `forget` first ran since then, or infinity; and whether one of `among` has gone."""
    first_s = db.scalar(
        select(func.min(audit.c.time_s)).where(
            audit.c.action == "forget", audit.c.time_s >= since_s
        )
    )
    if first_s is None:
        return inf, False
    gone = db.scalars(select(callers.c.id).where(callers.c.forgotten_s >= since_s))
    return first_s, not set(among).isdisjoint(map(caller_id, gone))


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
    conditions += [calls.c.number.contains(each, autoescape=True) for each in spellings(wanted)]
    return set(db.scalars(select(calls.c.caller).where(or_(*conditions))))
