"""Answers as plain values for JSON, and all that a store holds about one person."""

from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, or_, select

from whoagain.callers.memory.decisions import read_decisions
from whoagain.callers.memory.index import Identification
from whoagain.callers.memory.views import Caller, StoredCall, call_ref, read_callers
from whoagain.store import audit
from whoagain.store.calls import vector_of
from whoagain.store.schema import callers, calls, decided_calls, decisions, voiceprints
from whoagain.store.settings import read_settings

Plain = dict[str, Any]


def plain_call(row: StoredCall) -> Plain:
    call = row.call
    linked = ("caller", "probability", "evidence", "maybe_caller", "provisional", "note")
    heard = ("speech_s", "channel", "agent", "callback_of", "leg_of")
    return {
        "ref": row.ref,
        "call_id": call.id,
        "path": str(call.path) if call.path else None,
        "time": call.time.isoformat() if call.time else None,
        **{name: getattr(call, name) for name in ("duration_s", "number", "success", "transcript")},
        "linked_id": call.linked_id,
        **{name: getattr(row, name) for name in (*linked, *heard)},
    }


def plain_caller(caller: Caller) -> Plain:
    return {
        "caller": caller.id,
        "name": caller.name,
        "former_ids": [*caller.former_ids],
        "calls": [*map(plain_call, caller.calls)],
    }


def plain_identification(found: Identification) -> Plain:
    names = ("answer", "probability", "caller", "name", "speech_s", "note")
    return {
        **{name: getattr(found, name) for name in names},
        "evidence": dict(found.candidates[0].evidence) if found.caller else {},
        "runners_up": [*map(asdict, found.runners_up)],
        "history": [*map(plain_call, found.history)],
    }


def export(db: Connection, caller: int, vectors: bool) -> Plain:
    settings, person = read_settings(db), read_callers(db, caller)[0]
    own_calls = select(calls.c.id).where(calls.c.caller == caller)
    own_ids = select(callers.c.id).where(
        or_(callers.c.id == caller, callers.c.merged_into == caller)
    )
    about_calls = select(decided_calls.c.decision).where(decided_calls.c.call.in_(own_calls))
    theirs = or_(decisions.c.id.in_(about_calls.correlate(None)), decisions.c.caller.in_(own_ids))
    prints = select(voiceprints).where(voiceprints.c.call.in_(own_calls))
    return {
        **plain_caller(person),
        "voiceprints": [
            {"call": call_ref(row.call), "encoder": row.encoder, "speech_s": row.speech_s}
            | ({"vector": vector_of(row.vector).tolist()} if vectors else {})
            for row in db.execute(prints.order_by(voiceprints.c.call))
        ],
        "decisions": [
            {"kind": each.kind, "time": each.time.isoformat(), "undone": each.undone}
            | ({"name": each.name} if each.kind == "name" else {})
            for each in read_decisions(db, theirs)
        ],
        "audit": [
            {"time": each.time.isoformat(), "action": each.action}
            for each in audit.entries(db)
            if each.detail.get("caller") in (person.id, *person.former_ids)
        ],
        "lawful_basis": settings.lawful_basis,
        "retention_days": settings.retention_days,
    }
