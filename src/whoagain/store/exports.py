"""Calls, callers and answers as JSON values, and the export of all that is held on a person."""

from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, or_, select

from whoagain.store.db import audit
from whoagain.store.db.rows import read_settings, vector_of
from whoagain.store.db.schema import (
    callers,
    calls,
    decided_calls,
    decisions,
    voiceprints,
    watch_list,
    with_aliases,
)
from whoagain.store.decisions import read_decisions
from whoagain.store.identification import Identification
from whoagain.store.queries import Caller, StoredCall, call_ref, read_callers

Plain = dict[str, Any]


def plain_call(row: StoredCall) -> Plain:
    call = row.call
    linked = ("caller", "probability", "evidence", "maybe_caller", "provisional", "note")
    spoken = ("speech_s", "channel", "agent", "callback_of", "leg_of", "watch")
    return {
        "ref": row.ref,
        "call_id": call.id,
        "path": str(call.path) if call.path else None,
        "time": call.time.isoformat() if call.time else None,
        **{name: getattr(call, name) for name in ("duration_s", "number", "success", "transcript")},
        "linked_id": call.linked_id,
        "columns": dict(call.columns),
        **{name: getattr(row, name) for name in (*linked, *spoken)},
    }


def plain_caller(caller: Caller) -> Plain:
    return {
        "caller": caller.id,
        "name": caller.name,
        "former_ids": [*caller.former_ids],
        "watch": caller.watch,
        "calls": [*map(plain_call, caller.calls)],
    }


def plain_identification(found: Identification) -> Plain:
    names = ("answer", "probability", "caller", "name", "speech_s", "note", "watch")
    return {
        **{name: getattr(found, name) for name in names},
        "evidence": dict(found.candidates[0].evidence) if found.caller else {},
        "runners_up": [*map(asdict, found.runners_up)],
        "history": [*map(plain_call, found.history)],
    }


def export(db: Connection, caller: int, vectors: bool) -> Plain:
    settings, person = read_settings(db), read_callers(db, caller)[0]
    own_calls = select(calls.c.id).where(calls.c.caller == caller)
    own_ids = select(callers.c.id).where(with_aliases([caller]))
    about_calls = select(decided_calls.c.decision).where(decided_calls.c.call.in_(own_calls))
    theirs = or_(decisions.c.id.in_(about_calls.correlate(None)), decisions.c.caller.in_(own_ids))
    embeddings = select(voiceprints).where(voiceprints.c.call.in_(own_calls))
    return {
        **plain_caller(person),
        "voiceprints": [
            {"call": call_ref(row.call), "encoder": row.encoder, "speech_s": row.speech_s}
            | ({"vector": vector_of(row.vector).tolist()} if vectors else {})
            for row in db.execute(embeddings.order_by(voiceprints.c.call))
        ],
        "decisions": [
            {"kind": each.kind, "time": each.time.isoformat(), "undone": each.undone}
            | ({"name": each.name} if each.kind == "name" else {})
            for each in read_decisions(db, theirs)
        ],
        "watch_list": [
            {"reason": row.reason, "time": audit.moment(row.made_s).isoformat()}
            for row in db.execute(select(watch_list).where(watch_list.c.caller.in_(own_ids)))
        ],
        "audit": [
            {"time": each.time.isoformat(), "action": each.action}
            for each in audit.entries(db)
            if each.detail.get("caller") in (person.id, *person.former_ids)
        ],
        "lawful_basis": settings.lawful_basis,
        "retention_days": settings.retention_days,
    }
