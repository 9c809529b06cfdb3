"""Move a store to another encoder, from its calls' recordings."""

from dataclasses import replace

from sqlalchemy import Connection, delete, select

from whoagain.errors import WhoagainError
from whoagain.linking.agents import AgentIds
from whoagain.linking.options import LinkOptions
from whoagain.linking.pipeline import find_callers
from whoagain.linking.roles import Roles
from whoagain.records import Progress
from whoagain.store import encoder
from whoagain.store.db import audit
from whoagain.store.db.hashes import as_stored
from whoagain.store.db.rows import (
    CallRow,
    calls_with,
    mark_changed,
    read_calls,
    read_settings,
    update_rows,
    write_embedding,
)
from whoagain.store.db.schema import calls, voiceprints
from whoagain.store.history import Historian, drop_agent_voiceprints
from whoagain.store.index import IndexCache
from whoagain.store.ingest import chunks
from whoagain.store.options import completed
from whoagain.store.relinking import ask_for_whole_link, relink_if_due

# Stored rows are found again by this very text.
_LOST = "the recording could not be heard again when the encoder was changed"
_DROP = "With --drop-missing they keep their caller and lose their voiceprint"
_HELD = "Under the legal hold their voiceprints may not be dropped"


def reembed(
    indexes: IndexCache,
    options: LinkOptions,
    actor: str,
    drop_missing: bool,
    progress: Progress | None,
) -> int:
    """The number of calls that are left with no voiceprint."""
    database = indexes.database
    model, voice_model = encoder.load(encoder.chosen(options.voice_model))
    stamp = model.encoder.stamp
    with database.reading() as db:
        settings, waiting = read_settings(db), _without(db, stamp)
    options, historian = completed(options, settings), Historian(database)
    # A file that has been replaced may hold somebody else.
    unchanged = ((row, as_stored(settings.secret, row.call, row.recording)) for row in waiting)
    waiting = [replace(row, call=call) for row, call in unchanged if call]
    for rows, advance in chunks(waiting, progress):
        own_sides = [replace(row.call, channel=row.heard_channel or None) for row in rows]
        history = replace(historian.recall(model, "sides"), agent_ids=AgentIds())
        found = find_callers(own_sides, options, model, advance, history)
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
            drop_agent_voiceprints(db, unless_by=stamp)
        mark_changed(db, new_era=True, encoder=stamp, voice_model=voice_model, scrub_due=True)
        audit.log(db, actor, "reembed", encoder=stamp, lost=len(lost))
        ask_for_whole_link(db)
    relink_if_due(indexes)
    return len(lost)


def _without(db: Connection, stamp: str) -> list[CallRow]:
    done = select(voiceprints.c.call).where(voiceprints.c.encoder == stamp)
    return read_calls(db, calls.c.speech_s.is_not(None), calls.c.id.not_in(done))
