"""Ingest: bring calls into a store, as a list to be linked or one at a time, provisionally."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from sqlalchemy import Connection, exists, func, insert, or_, select

from whoagain.audio.frontend import fingerprint_of
from whoagain.embedding.models import VoiceModel
from whoagain.linking.agents import some_of, warn_of_agents
from whoagain.linking.estimates import report_estimate
from whoagain.linking.history import History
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
from whoagain.store.db.rows import calls_with, mark_changed, read_calls, read_settings, update_rows
from whoagain.store.db.schema import callers, calls, decided_calls, watch_list
from whoagain.store.deduplication import (
    IncomingCall,
    IngestPlan,
    barred_among,
    deduplicate,
    incoming_calls,
)
from whoagain.store.history import Historian
from whoagain.store.identification import Identification
from whoagain.store.identities import next_id
from whoagain.store.index import IndexCache, is_small
from whoagain.store.options import Reading, flags, keep_linking, keep_reading
from whoagain.store.queries import find_caller, stored_calls, with_callers, with_legs
from whoagain.store.relinking import relink_if_due
from whoagain.store.writing import write_calls

# Prompts, sides and agents are inferred among this many calls. A killed import loses no more.
CHUNK_CALLS = 300

_T = TypeVar("_T")


_logger = logging.getLogger(__name__)


class Ingest:
    """One run's way from recordings to stored calls, with what the store remembers."""

    def __init__(
        self, database: Database, historian: Historian, options: LinkOptions, model: VoiceModel
    ) -> None:
        self._database, self._historian, self._model = database, historian, model
        with database.reading() as db:
            self.reading = Reading(options, read_settings(db))
        self._history = History()

    def find(self, incoming: Sequence[IncomingCall], progress: Progress | None) -> FoundCallers:
        options, keys = self.reading.options, {each.key for each in incoming}
        is_named = options.channel is not None and options.mono != "mixed"
        self._history = self._historian.recall(self._model, "sides" if is_named else "agents", keys)
        given = [each.call for each in incoming]
        return find_callers(given, options, self._model, progress, self._history)

    def write(
        self, db: Connection, incoming: Sequence[IncomingCall], found: FoundCallers
    ) -> dict[str, int]:
        """What was last found. The answer is the id of each stored row, by key."""
        ids = write_calls(db, incoming, found)
        rows = {place: ids[each.key] for place, each in enumerate(incoming) if each.key in ids}
        read_with = {
            row: {"read_with": self.reading.of(incoming[n].call)} for n, row in rows.items()
        }
        update_rows(db, calls, read_with)
        self._historian.record(db, rows, found, self._history)
        return ids

    def mistaken(self, found: FoundCallers) -> set[int]:
        """The earlier calls in which the agent turns out to have been taken for the caller."""
        return {row for row, side in found.settled.items() if side != self._history.calls[row].side}


def import_calls(
    indexes: IndexCache,
    historian: Historian,
    given: Sequence[Call],
    options: LinkOptions,
    actor: str,
    readmit: bool,
    progress: Progress | None,
) -> Linking:
    database = indexes.database
    with database.reading() as db:
        settings = read_settings(db)
    model, voice_model = encoder.load(encoder.chosen(options.voice_model, settings))
    if kept := flags(settings, unless=options.given):
        _logger.info("with the store's options: %s", " ".join(kept))
    ignored = [*map(fingerprint_of, options.ignore)]
    ingest = Ingest(database, historian, options, model)
    incoming = incoming_calls(given, settings.secret)
    with database.writing() as db:
        encoder.adopt(db, model.encoder.stamp, voice_model)
        keep_linking(db, ingest.reading.options)
        plan = deduplicate(db, incoming, actor, readmit)
        pending = [*plan.pending, *_outdated(db, plan, ingest.reading)]
        if not pending:
            keep_reading(db, options, ignored)
    if known := len(incoming) - len(plan.barred) - len(pending):
        _logger.info("calls that the store has already: %s", f"{known:,}")

    def store(some: Sequence[IncomingCall], advance: Progress | None) -> set[int]:
        found = ingest.find(some, advance)
        with database.writing() as db:
            encoder.adopt(db, model.encoder.stamp, voice_model)
            if any(isinstance(each, Roles) for each in found.outcomes):  # or they may be wrong
                keep_reading(db, options, ignored)
            audit.log(db, actor, "import", calls=len(ingest.write(db, some, found)))
        return ingest.mistaken(found)

    for chunk, advance in chunks(pending, progress):
        if again := _correctable(database, store(chunk, advance)):
            _logger.warning(
                "stored calls whose agent had been taken for the caller, and that are read again: "
                "%s (%s)",
                len(again),
                some_of([each.call.id for each in again]),
            )
            store(again, None)
    relink_if_due(indexes)
    with database.reading() as db:
        rows = _rows(db, given, incoming, ingest.reading.options)
    report_estimate(rows, ingest.reading.options.false_link_rate, model.name)
    return Linking(rows, model.name)


def _outdated(db: Connection, plan: IngestPlan, reading: Reading) -> list[IncomingCall]:
    rows = reading.outdated(db, {row: each.call for row, each in plan.stored.items()})
    if rows and read_settings(db).legal_hold:
        _logger.warning("stored calls that the legal hold keeps as they were read: %s", len(rows))
        return []
    if rows:
        _logger.info("stored calls that are read again, with these options: %s", f"{len(rows):,}")
    return [each for row, each in plan.stored.items() if row in rows]


def _correctable(database: Database, mistaken: set[int]) -> list[IncomingCall]:
    """Not those that somebody has named, flagged or decided on."""
    with database.reading() as db:
        settings = read_settings(db)
        own_ids = or_(callers.c.id == calls.c.caller, callers.c.merged_into == calls.c.caller)
        is_marked = or_(callers.c.name.is_not(None), callers.c.id.in_(select(watch_list.c.caller)))
        rows = read_calls(
            db,
            calls.c.id.in_(() if settings.legal_hold else mistaken),
            ~exists().where(decided_calls.c.call == calls.c.id),
            ~exists().where(own_ids, is_marked),
        )
    return [
        replace(incoming_calls([call], settings.secret)[0], key=row.key, leg_keys=(row.key,))
        for row in rows
        if row.recording and (call := as_stored(settings.secret, row.call, row.recording))
    ]


def _rows(
    db: Connection, given: Sequence[Call], incoming: Sequence[IncomingCall], options: LinkOptions
) -> tuple[LinkedCall, ...]:
    if is_small(db):
        rows, total = read_calls(db), None
    else:
        rows = with_callers(db, calls_with(db, "key", (each.key for each in incoming)))
        total = db.scalar(select(func.sum(callers.c.call_count)))
    barred = barred_among(db, incoming)
    stored = {row.key: each for row, each in zip(rows, stored_calls(rows), strict=True)}
    own = {stored[each.key].caller for each in incoming if each.key in stored}
    warn_of_agents(stored.values(), options.is_caller_alone, own, total)
    return tuple(
        replace(stored[each.key], call=call)
        if each.key in stored
        else LinkedCall(call, note=barred.get(each.key, "no longer stored"))
        for call, each in zip(given, incoming, strict=True)
    )


def link_provisionally(
    db: Connection, row_id: int, voice: Roles | Skipped, found: Identification
) -> None:
    """A call that has just been stored takes the caller that was found, or one of its own."""
    legs = read_calls(db, with_legs(calls.c.id == row_id))
    if isinstance(voice, Skipped):
        return
    if leg := next((row for row in legs if row.caller), None):
        names = ("caller", "maybe_caller", "probability", "evidence")
        link = {name: getattr(leg, name) for name in names}
    else:
        link = _provisional_link(db, found)
    update_rows(db, calls, {row_id: {**link, "provisional": True}})
    mark_changed(db, db.scalars(select(calls.c.caller).where(calls.c.id == row_id)).all())


def _provisional_link(db: Connection, found: Identification) -> dict[str, object]:
    if found.caller:
        evidence = dict(found.candidates[0].evidence)
        link = {"probability": found.probability, "evidence": evidence}
        return {**link, "caller": find_caller(db, found.caller)}
    own = next_id(db)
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
