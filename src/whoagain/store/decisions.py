"""What people say about callers. Each decision outlives every link, and can be undone."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from time import time

from sqlalchemy import ColumnElement, Connection, Text, cast, func, insert, select, update

from whoagain.errors import UsageError
from whoagain.linking.result import caller_id
from whoagain.parameters import REVIEW
from whoagain.store.db import audit
from whoagain.store.db.rows import CallRow, calls_with, mark_changed
from whoagain.store.db.schema import callers, calls, decided_calls, decisions
from whoagain.store.index import CallerIndex
from whoagain.store.queries import (
    NotStoredError,
    StoredCall,
    call_ref,
    is_caller_id,
    rows_of_caller,
    shown_calls,
)
from whoagain.store.relinking import relink

_MAX_NAME_CHARACTERS = 200
_MAX_ID = 2**31 - 1
_STANDS = decisions.c.undone_s.is_(None)
_DOUBTS_AT_A_TIME = 100


@dataclass(frozen=True)
class Decision:
    """`kind` is same, different, merge, split or name.

    The calls in `together` are one person's, and none in `apart` is theirs. Both hold refs.
    """

    number: int
    kind: str
    time: datetime
    actor: str
    undone: bool
    caller: str | None
    name: str | None
    together: tuple[str, ...]
    apart: tuple[str, ...]
    reviewer: str | None = None


def read_decisions(db: Connection, *conditions: ColumnElement[bool]) -> list[Decision]:
    sides = defaultdict[tuple[int, int], list[str]](list)
    decided = select(decided_calls).join(decisions).where(*conditions)
    for row in db.execute(decided.order_by(decided_calls.c.call)):
        sides[row.decision, row.side].append(call_ref(row.call))
    return [
        Decision(
            *(row.id, row.kind, audit.moment(row.made_s), row.actor, row.undone_s is not None),
            caller=caller_id(row.caller) if row.caller else None,
            name=row.name,
            together=tuple(sides[row.id, 0]),
            apart=tuple(sides[row.id, 1]),
            reviewer=row.reviewer,
        )
        for row in db.execute(select(decisions).where(*conditions).order_by(decisions.c.id))
    ]


def pair(
    db: Connection, index: CallerIndex, actor: str, first: CallRow, second: CallRow, same: bool
) -> Decision:
    if first.whole == second.whole:
        raise UsageError("these are one call; give two")
    if same:
        return _decide(db, index, actor, "same", [first, second])
    return _decide(db, index, actor, "different", [first], [second])


def merge(
    db: Connection, index: CallerIndex, actor: str, kept: int, others: Sequence[int]
) -> Decision:
    if not (merged := set(others) - {kept}):
        raise UsageError(f"that is {caller_id(kept)} already; a merge needs two callers")
    rows = [row for id_ in (kept, *sorted(merged)) for row in _voiced_rows(db, id_)]
    # A name goes with its id, so a named caller is not merged away into one with no name.
    kept = next((id_ for id_ in (kept, *others) if _name_of(db, id_)), kept)
    return _decide(db, index, actor, "merge", rows, caller=kept)


def split(
    db: Connection, index: CallerIndex, actor: str, caller: int, leaving: Sequence[CallRow]
) -> Decision:
    own = _voiced_rows(db, caller)
    wholes, theirs = {row.whole for row in leaving}, {row.whole for row in own}
    if stray := next((row for row in leaving if row.whole not in theirs), None):
        raise UsageError(f"the call {stray.call.id!r} is not one of {caller_id(caller)}'s")
    if not wholes or wholes == theirs:
        raise UsageError("a split needs calls that leave the caller, and calls that stay")
    staying = [row for row in own if row.whole not in wholes]
    return _decide(
        db, index, actor, "split", [r for r in own if r.whole in wholes], staying, caller
    )


def give_name(db: Connection, actor: str, caller: int, name: str | None) -> Decision:
    name = " ".join((name or "").split()) or None
    if name and (is_caller_id(name) or len(name) > _MAX_NAME_CHARACTERS):
        raise UsageError(f"a name has up to {_MAX_NAME_CHARACTERS} characters, and is no caller id")
    number = _record(db, actor, "name", caller, name)
    _refresh_name(db, caller)
    return read_decisions(db, decisions.c.id == number)[0]


def undo(db: Connection, index: CallerIndex, actor: str, number: int | None) -> Decision:
    """The decision with that number, or else the latest that stands."""
    standing = select(decisions).where(_STANDS).order_by(decisions.c.id.desc())
    if number is not None:
        standing = standing.where(decisions.c.id == (number if 0 < number <= _MAX_ID else 0))
    if (row := db.execute(standing.limit(1)).first()) is None:
        raise NotStoredError(f"there is no decision{f' {number}' if number else ''} to undo")
    db.execute(update(decisions).where(decisions.c.id == row.id).values(undone_s=time()))
    audit.log(db, actor, "undo", decision=row.id)
    if row.kind == "name":
        _refresh_name(db, row.caller)
    else:
        before = db.execute(select(decided_calls).where(decided_calls.c.decision == row.id)).all()
        wishes = {each.call: each.caller for each in before if each.caller}
        _relink(db, index, calls_with(db, "id", (each.call for each in before)), wishes)
    return read_decisions(db, decisions.c.id == row.id)[0]


def _decide(
    db: Connection,
    index: CallerIndex,
    actor: str,
    kind: str,
    together: Sequence[CallRow],
    apart: Sequence[CallRow] = (),
    caller: int | None = None,
) -> Decision:
    sides = [(side, row) for side, rows in enumerate((together, apart)) for row in rows]
    if mute := next((row for _, row in sides if not row.speech_s or row.note), None):
        raise UsageError(f"the call {mute.call.id!r} has no voiceprint: {mute.note}")
    number = _record(db, actor, kind, caller)
    values = [{"call": row.id, "side": side, "caller": row.caller} for side, row in sides]
    db.execute(insert(decided_calls).values(decision=number), values)
    wishes = {row.id: caller for row in apart or together} if caller else {}
    _relink(db, index, [*together, *apart], wishes)
    return read_decisions(db, decisions.c.id == number)[0]


def _relink(
    db: Connection, index: CallerIndex, rows: Sequence[CallRow], wishes: Mapping[int, int]
) -> None:
    # Even if nothing moves: a link that is under way has not seen this decision.
    mark_changed(db, (row.caller for row in rows))
    relink(db, index, (), [row.id for row in rows], wishes)


def _voiced_rows(db: Connection, caller: int) -> list[CallRow]:
    if rows := [row for row in rows_of_caller(db, caller) if row.caller and not row.note]:
        return rows
    raise UsageError(f"{caller_id(caller)} has no call with a voiceprint")


def _record(
    db: Connection, actor: str, kind: str, caller: int | None, name: str | None = None
) -> int:
    values = {"kind": kind, "made_s": time(), "actor": actor, "caller": caller, "name": name}
    number: int = db.execute(insert(decisions).returning(decisions.c.id), values).scalar_one()
    audit.log(db, actor, kind, decision=number)
    return number


def _name_of(db: Connection, caller: int) -> str | None:
    name: str | None = db.scalar(select(callers.c.name).where(callers.c.id == caller))
    return name


def _refresh_name(db: Connection, caller: int) -> None:
    standing = _STANDS, decisions.c.kind == "name"
    latest = select(decisions.c.name).where(decisions.c.caller == caller, *standing)
    name = db.scalar(latest.order_by(-decisions.c.id).limit(1))
    named = update(callers).where(callers.c.id == caller).values(name=name)
    mark_changed(db, [caller, db.scalar(named.returning(callers.c.merged_into))])


@dataclass(frozen=True)
class Doubt:
    """Is `call` by the person in `other`, the clearest call of the caller in question?

    `linked` says whether the store takes it to be. `probability` is the chance that the store
    has `call` in the right place, and `evidence` adds up to the log odds of the link.
    """

    call: StoredCall
    other: StoredCall
    linked: bool
    probability: float
    evidence: Mapping[str, float] = field(hash=False)


def doubts(db: Connection, limit: int) -> list[Doubt]:
    """The most doubtful first. No pair comes twice, nor one that somebody has answered."""
    found: dict[frozenset[str], tuple[CallRow, CallRow]] = {}
    for pair in _open_pairs(db):
        if len(found) >= limit:
            break
        found.setdefault(frozenset(row.whole for row in pair), pair)
    shown = shown_calls(db, [row for pair in found.values() for row in pair])
    return [
        Doubt(shown[row.id], shown[other.id], not row.maybe_caller, probability, row.evidence)
        for row, other in found.values()
        if (probability := row.probability) is not None
    ]


def _open_pairs(db: Connection) -> Iterator[tuple[CallRow, CallRow]]:
    """Each doubtful call with the clearest other call of the caller in question."""
    in_doubt = (
        select(calls.c.id)
        .where(calls.c.probability < REVIEW.beyond_doubt, calls.c.note == "")
        .where(cast(calls.c.evidence, Text) != "{}")
        .order_by(calls.c.probability, calls.c.id)
    )
    for start in count(0, _DOUBTS_AT_A_TIME):
        if not (ids := db.scalars(in_doubt.offset(start).limit(_DOUBTS_AT_A_TIME)).all()):
            return
        rows = sorted(calls_with(db, "id", ids), key=lambda row: row.probability or 0)
        others = _clearest_others(db, rows)
        answers = defaultdict[int, set[int]](set)
        involved = decided_calls.c.call.in_([*ids, *(each.id for each in others.values())])
        for each in db.execute(select(decided_calls).join(decisions).where(_STANDS, involved)):
            answers[each.call].add(each.decision)
        for row in rows:
            if (other := others.get(row.id)) and not answers[row.id] & answers[other.id]:
                yield row, other


def _clearest_others(db: Connection, rows: Sequence[CallRow]) -> dict[int, CallRow]:
    in_question = {row.id: row.maybe_caller or row.caller for row in rows}
    clearest = defaultdict[int | None, list[tuple[int, str]]](list)
    for id_, whole, caller in db.execute(
        select(calls.c.id, calls.c.whole, calls.c.caller)
        .where(calls.c.caller.in_({*in_question.values()}), calls.c.note == "")
        .order_by(-func.coalesce(calls.c.probability, 0), -calls.c.speech_s, calls.c.id)
    ):
        clearest[caller].append((id_, whole))
    ids = {
        row.id: next((n for n, whole in clearest[in_question[row.id]] if whole != row.whole), None)
        for row in rows
    }
    others = {row.id: row for row in calls_with(db, "id", ids.values())}
    return {row: others[other] for row, other in ids.items() if other}
