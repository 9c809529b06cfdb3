"""Move a store to another encoder. It answers with the old one until the last step."""

from dataclasses import replace

from sqlalchemy import Connection, delete, select

from whoagain.callers.hearing import CallerVoice, hear_calls
from whoagain.callers.memory import models
from whoagain.callers.memory.intake import chunks
from whoagain.callers.memory.relinking import relink
from whoagain.callers.options import LinkOptions
from whoagain.callers.recordings import Progress
from whoagain.errors import WhoagainError
from whoagain.signals.voice.encoders import BUILTIN
from whoagain.store import audit
from whoagain.store.calls import CallRow, calls_with, read_calls, update_rows, write_print
from whoagain.store.database import Store
from whoagain.store.marks import recording_mark
from whoagain.store.schema import calls, voiceprints
from whoagain.store.settings import mark_changed, read_settings

_LOST = "the recording could not be heard again when the encoder was changed"
_DROP = "With --drop-missing they keep their caller and lose their voiceprint"
_HELD = "Under the legal hold their voiceprints may not be dropped"


def reembed(
    store: Store, options: LinkOptions, actor: str, drop_missing: bool, progress: Progress | None
) -> int:
    """The number of calls that are left with no voiceprint."""
    choice = models.chosen(options.voice_model)
    model, voice_model = models.load(choice)
    if choice is None and voice_model == BUILTIN:
        raise WhoagainError("CAM++ is not at hand, so the store keeps its encoder")
    stamp = model.encoder.stamp
    with store.reading() as db:
        secret, waiting = read_settings(db).secret, _without(db, stamp)
    # A file that has been replaced may hold somebody else.
    waiting = [row for row in waiting if recording_mark(secret, row.call.path) == row.recording]
    for rows, advance in chunks(waiting, progress):
        own_sides = [replace(row.call, channel=row.heard_channel or None) for row in rows]
        hearing = hear_calls(own_sides, options, model, advance)
        with store.writing() as db:
            present = {row.id for row in calls_with(db, "id", (row.id for row in rows))}
            for row, outcome in zip(rows, hearing.outcomes, strict=True):
                if isinstance(outcome, CallerVoice) and row.id in present:
                    write_print(db, row.id, outcome.voiceprint)
    with store.writing() as db:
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
