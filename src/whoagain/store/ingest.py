"""Ingest: bring calls into a store, as a list to be linked or one at a time, provisionally."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from time import time
from typing import TypeVar
from uuid import uuid4

from scipy.cluster.hierarchy import DisjointSet
from sqlalchemy import Connection, delete, func, insert, select, update

from whoagain.errors import WhoagainError
from whoagain.linking.agents import AgentIds, highest_number, warn_of_agents
from whoagain.linking.options import LinkOptions
from whoagain.linking.pipeline import FoundCallers, find_callers
from whoagain.linking.result import LinkedCall, Linking
from whoagain.linking.roles import Roles
from whoagain.parameters import DECISION
from whoagain.records import Call, Progress, Skipped
from whoagain.store import encoder
from whoagain.store.db import audit
from whoagain.store.db.database import Database
from whoagain.store.db.hashes import as_stored
from whoagain.store.db.rows import (
    DAY_S,
    CallRow,
    calls_with,
    columns_of,
    delete_embeddings,
    mark_changed,
    read_calls,
    read_embeddings,
    read_settings,
    update_rows,
    write_embedding,
    write_settings,
)
from whoagain.store.db.schema import callers, calls, voiceprints
from whoagain.store.db.schema import settings as settings_table
from whoagain.store.deduplication import IncomingCall, barred_among, deduplicate, incoming_calls
from whoagain.store.encoder import calibration_of
from whoagain.store.identification import Identification
from whoagain.store.queries import find_caller, stored_calls, with_legs
from whoagain.store.relinking import relink, relink_if_due

# Prompts, sides and agents are inferred among this many calls. A killed import loses no more.
CHUNK_CALLS = 300

_T = TypeVar("_T")


# Stored rows are found again by this very text.
_LOST = "the recording could not be heard again when the encoder was changed"
_DROP = "With --drop-missing they keep their caller and lose their voiceprint"
_HELD = "Under the legal hold their voiceprints may not be dropped"


_logger = logging.getLogger(__name__)


def import_calls(
    database: Database,
    given: Sequence[Call],
    options: LinkOptions,
    actor: str,
    readmit: bool,
    progress: Progress | None,
) -> Linking:
    with database.reading() as db:
        settings = read_settings(db)
    model, voice_model = encoder.load(encoder.chosen(options.voice_model, settings))
    incoming = incoming_calls(given, settings.secret)
    with database.writing() as db:
        encoder.adopt(db, model.encoder.stamp, voice_model)
        _adopt_options(db, options)
        plan = deduplicate(db, incoming, actor, readmit)
    if known := len(incoming) - len(plan.barred) - len(plan.pending):
        _logger.info("calls that the store has already: %s", f"{known:,}")
    ids = agent_ids(database)
    for chunk, advance in chunks(plan.pending, progress):
        found = find_callers([each.call for each in chunk], options, model, advance, ids)
        with database.writing() as db:
            encoder.adopt(db, model.encoder.stamp, voice_model)
            audit.log(db, actor, "import", calls=len(write_calls(db, chunk, found)))
    relink_if_due(database)
    with database.reading() as db:
        return Linking(_rows(db, given, incoming, options), model.name)


def agent_ids(database: Database) -> AgentIds:
    """Counted in the store, so that no other run, now or later, gives one to somebody else."""

    def next_number() -> int:
        with database.writing() as db:
            last = db.scalar(select(settings_table.c.value).filter_by(name="last_agent"))
            if last is None:  # the first release counted from 1 in every run
                last = highest_number(db.scalars(select(calls.c.agent).distinct()))
            write_settings(db, last_agent=last + 1)
        return int(last + 1)

    return AgentIds(next_number)


def _adopt_options(db: Connection, options: LinkOptions) -> None:
    before = read_settings(db)
    if (before.false_link_rate, before.voice_only) == (options.false_link_rate, options.voice_only):
        return
    if before.false_link_rate:
        _logger.warning(
            "the store was linked with --false-link-rate %g%s; all of it is now linked anew, with "
            "this run's options",
            before.false_link_rate,
            " --voice-only" * before.voice_only,
        )
    mark_changed(
        db, link_due=True, false_link_rate=options.false_link_rate, voice_only=options.voice_only
    )


def _rows(
    db: Connection, given: Sequence[Call], incoming: Sequence[IncomingCall], options: LinkOptions
) -> tuple[LinkedCall, ...]:
    rows, barred = read_calls(db), barred_among(db, incoming)
    stored = {row.key: each for row, each in zip(rows, stored_calls(rows), strict=True)}
    own = {stored[each.key].caller for each in incoming if each.key in stored}
    warn_of_agents(stored.values(), options.is_caller_alone, own)
    return tuple(
        replace(stored[each.key], call=call)
        if each.key in stored
        else LinkedCall(call, note=barred.get(each.key, "no longer stored"))
        for call, each in zip(given, incoming, strict=True)
    )


def add_provisionally(
    db: Connection, new_call: IncomingCall, voice: Roles | Skipped, found: Identification
) -> bool:
    """Whether it was stored. It takes the caller that was found, or one of its own."""
    if not (row_id := write_calls(db, [new_call], FoundCallers([voice], [[0]])).get(new_call.key)):
        return False
    legs = read_calls(db, with_legs(calls.c.id == row_id))
    if isinstance(voice, Skipped):
        return True
    if leg := next((row for row in legs if row.caller), None):
        names = ("caller", "maybe_caller", "probability", "evidence")
        link = {name: getattr(leg, name) for name in names}
    else:
        link = _provisional_link(db, found)
    update_rows(db, calls, {row_id: {**link, "provisional": True}})
    mark_changed(db, db.scalars(select(calls.c.caller).where(calls.c.id == row_id)).all())
    return True


def _provisional_link(db: Connection, found: Identification) -> dict[str, object]:
    if found.caller:
        evidence = dict(found.candidates[0].evidence)
        link = {"probability": found.probability, "evidence": evidence}
        return {**link, "caller": find_caller(db, found.caller)}
    own = (db.scalar(select(func.max(callers.c.id))) or 0) + 1
    db.execute(insert(callers), {"id": own})
    # A call with a rival shapes no profile, so a weak one would hide every newcomer.
    rival = next(
        (each for each in found.candidates if each.probability >= DECISION.unsure_probability), None
    )
    alone = found.probability
    if found.answer == "unsure":  # a stored call's probability is that of where it is put
        best = found.candidates[0]
        alone = round(min(best.probability / math.exp(sum(best.evidence.values())), 1), 3)
    return {
        "caller": own,
        "probability": alone,
        "maybe_caller": rival and find_caller(db, rival.caller),
        "evidence": dict(rival.evidence) if rival else {},
    }


def chunks(
    items: Sequence[_T], progress: Progress | None
) -> Iterator[tuple[Sequence[_T], Progress | None]]:
    """Of even size, and cut the same way whichever of them a run starts from."""
    start = 0
    while left := len(items) - start:
        size = -(-left // -(-left // CHUNK_CALLS))

        def advance(done: int, total: int, start: int = start, size: int = size) -> None:
            if progress:
                progress(start + done * size // max(total, 1), len(items))

        yield items[start : start + size], advance
        start += size


def speaker_columns(outcome: Roles | Skipped) -> dict[str, object]:
    if isinstance(outcome, Skipped):
        nothing = dict.fromkeys(("speech_s", "heard_channel", "agent"))
        return {"note": outcome.note, "failed": outcome.failed, **nothing}
    return {
        "note": "",
        "failed": False,
        "speech_s": float(outcome.caller.speech_s),
        "heard_channel": int(outcome.caller.channel),
        "agent": outcome.agent,
    }


def write_calls(
    db: Connection, incoming: Sequence[IncomingCall], found: FoundCallers
) -> dict[str, int]:
    """The id of each stored row, by key."""
    # Somebody may have been forgotten, or another import have run, while the audio was read.
    barred = barred_among(db, incoming)
    stored = {row.key: row for row in calls_with(db, "key", (each.key for each in incoming))}
    ids = {}
    for each, outcome in zip(incoming, found.outcomes, strict=True):
        if each.key in barred:
            continue
        columns = {**speaker_columns(outcome), "recording": each.recording}
        old = stored.get(each.key)
        if old and _is_another_call(db, old, each, outcome):
            update_rows(db, calls, {old.id: {"key": uuid4().hex, "path": None}})
            old = None
        if old:
            ids[each.key] = old.id
            if old.failed and columns["failed"] and old.note == columns["note"]:
                continue
            update_rows(db, calls, {old.id: columns})
            if delete_embeddings(db, [old.id]) and isinstance(outcome, Skipped):
                unlinked = dict.fromkeys(("caller", "maybe_caller", "probability"))
                update_rows(db, calls, {old.id: {**unlinked, "evidence": {}}})
        else:
            row = {"key": each.key, "whole": uuid4().hex, "date_s": each.date_s, "added_s": time()}
            row |= {**columns_of(each.call), **columns, "evidence": {}, "provisional": False}
            ids[each.key] = db.execute(insert(calls).returning(calls.c.id), row).scalar_one()
        if isinstance(outcome, Roles):
            write_embedding(db, ids[each.key], outcome.caller.embedding)
    _join_legs(db, incoming, found)
    if any(key not in stored or not stored[key].failed for key in ids) or any(
        isinstance(outcome, Roles) for outcome in found.outcomes
    ):
        legs = calls_with(db, "whole", (row.whole for row in calls_with(db, "id", ids.values())))
        mark_changed(db, (row.caller for row in (*stored.values(), *legs)), link_due=True)
    return ids


def _is_another_call(
    db: Connection, old: CallRow, new_call: IncomingCall, outcome: Roles | Skipped
) -> bool:
    """A file that has changed may have grown, or a new call may have taken its name."""
    if new_call.call.time or new_call.recording == old.recording:
        return False
    settings = read_settings(db)
    before = read_embeddings(db, settings.encoder, voiceprints.c.call == old.id).get(old.id)
    if before is None or isinstance(outcome, Skipped):
        return old.caller is not None
    return (
        float(before.vector @ outcome.caller.embedding.vector)
        < calibration_of(settings).near_cosine
    )


def _join_legs(db: Connection, incoming: Sequence[IncomingCall], found: FoundCallers) -> None:
    """Give one `whole` to the legs of a call, whichever import each came in."""
    rows = {
        row.key: row for row in calls_with(db, "key", (k for a in incoming for k in a.leg_keys))
    }
    families = [
        *([rows[key] for key in each.leg_keys if key in rows] for each in incoming),
        *([rows[incoming[n].key] for n in own if incoming[n].key in rows] for own in found.legs),
    ]
    own = [rows[each.key] for each in incoming if each.key in rows]
    copies = calls_with(db, "recording", (row.recording for row in own if row.speech_s))
    linked_ids = {id_ for row in own for id_ in (row.call.linked_id, row.call.id)}
    by_file = calls_with(db, "recording", (each for one in incoming for each in one.caller_files))
    families += (
        [rows[one.key], *(row for row in by_file if row.recording in one.caller_files)]
        for one in incoming
        if one.key in rows and one.caller_files
    )
    relatives = [*calls_with(db, "linked_id", linked_ids), *calls_with(db, "call_id", linked_ids)]
    for row in own:
        same_side = (each for each in copies if each.call.channel == row.call.channel)
        families.append([row, *(each for each in same_side if each.recording == row.recording)])
        # Ids repeat from one list to the next, so only a leg on the same day is believed.
        families += (
            [row, each]
            for each in relatives
            if (row.call.linked_id or each.call.linked_id)
            and (row.call.linked_id or row.call.id) == (each.call.linked_id or each.call.id)
            and row.call.time
            and each.call.time
            and abs(row.date_s - each.date_s) < DAY_S
        )
    wholes = DisjointSet(row.whole for family in families for row in family)
    for family in families:
        for row in family[1:]:
            wholes.merge(family[0].whole, row.whole)
    for same in wholes.subsets():
        if len(same) > 1:
            db.execute(update(calls).where(calls.c.whole.in_(same)).values(whole=min(same)))


def reembed(
    database: Database,
    options: LinkOptions,
    actor: str,
    drop_missing: bool,
    progress: Progress | None,
) -> int:
    """The number of calls that are left with no voiceprint."""
    model, voice_model = encoder.load(encoder.chosen(options.voice_model))
    stamp = model.encoder.stamp
    with database.reading() as db:
        secret, waiting = read_settings(db).secret, _without(db, stamp)
    # A file that has been replaced may hold somebody else.
    unchanged = ((row, as_stored(secret, row.call, row.recording)) for row in waiting)
    waiting = [replace(row, call=call) for row, call in unchanged if call]
    for rows, advance in chunks(waiting, progress):
        own_sides = [replace(row.call, channel=row.heard_channel or None) for row in rows]
        found = find_callers(own_sides, options, model, advance)
        with database.writing() as db:
            present = {row.id for row in calls_with(db, "id", (row.id for row in rows))}
            for row, outcome in zip(rows, found.outcomes, strict=True):
                if isinstance(outcome, Roles) and row.id in present:
                    write_embedding(db, row.id, outcome.caller.embedding)
    with database.writing() as db:
        lost, is_held = _without(db, stamp), read_settings(db).legal_hold
        if (is_held or not drop_missing) and (news := [row for row in lost if not row.note]):
            raise WhoagainError(
                f"calls whose recording is gone, changed or unreadable: {len(news):,}, such as "
                f"{news[0].call.path or news[0].call.id}; the store keeps its old encoder. "
                + (_HELD if is_held else _DROP)
            )
        update_rows(
            db, calls, {row.id: {"note": ""} for row in read_calls(db, calls.c.note == _LOST)}
        )
        update_rows(db, calls, {row.id: {"note": _LOST} for row in lost})
        if not is_held:
            db.execute(delete(voiceprints).where(voiceprints.c.encoder != stamp))
        mark_changed(db, encoder=stamp, voice_model=voice_model, scrub_due=True)
        audit.log(db, actor, "reembed", encoder=stamp, lost=len(lost))
        relink(db)
    return len(lost)


def _without(db: Connection, stamp: str) -> list[CallRow]:
    done = select(voiceprints.c.call).where(voiceprints.c.encoder == stamp)
    return read_calls(db, calls.c.speech_s.is_not(None), calls.c.id.not_in(done))
