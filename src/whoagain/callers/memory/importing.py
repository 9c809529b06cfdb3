"""Bring calls into a store: a whole list, to be linked, or a single one, provisionally."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection, func, insert, select

from whoagain.callers.hearing import CallerVoice, Hearing, hear_calls
from whoagain.callers.memory import models
from whoagain.callers.memory.admission import admit, barred_among
from whoagain.callers.memory.arrivals import Arrival, arrivals_of
from whoagain.callers.memory.index import Identification
from whoagain.callers.memory.intake import chunks, store_heard
from whoagain.callers.memory.relinking import relink_if_due
from whoagain.callers.memory.views import find_caller, stored_calls, with_legs
from whoagain.callers.options import LinkOptions
from whoagain.callers.recordings import Progress, Skipped
from whoagain.callers.result import LinkedCall
from whoagain.callers.rows import Linking
from whoagain.callers.verdicts import UNSURE_PROBABILITY
from whoagain.records import Call
from whoagain.store import audit
from whoagain.store.calls import read_calls, update_rows
from whoagain.store.database import Store
from whoagain.store.schema import callers, calls
from whoagain.store.settings import mark_changed, read_settings

_logger = logging.getLogger(__name__)


def import_calls(
    store: Store,
    given: Sequence[Call],
    options: LinkOptions,
    actor: str,
    readmit: bool,
    progress: Progress | None,
) -> Linking:
    with store.reading() as db:
        settings = read_settings(db)
    model, voice_model = models.load(models.chosen(options.voice_model, settings))
    arrivals = arrivals_of(given, settings.secret)
    with store.writing() as db:
        models.adopt(db, model.encoder.stamp, voice_model)
        _adopt_options(db, options)
        admission = admit(db, arrivals, actor, readmit)
    if known := len(arrivals) - len(admission.barred) - len(admission.unheard):
        _logger.info("calls that the store has already: %s", f"{known:,}")
    for chunk, advance in chunks(admission.unheard, progress):
        hearing = hear_calls([each.call for each in chunk], options, model, advance)
        with store.writing() as db:
            models.adopt(db, model.encoder.stamp, voice_model)
            audit.log(db, actor, "import", calls=len(store_heard(db, chunk, hearing)))
    relink_if_due(store)
    with store.reading() as db:
        return Linking(_rows(db, given, arrivals), model.name)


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
    db: Connection, given: Sequence[Call], arrivals: Sequence[Arrival]
) -> tuple[LinkedCall, ...]:
    rows, barred = read_calls(db), barred_among(db, arrivals)
    stored = {row.key: each for row, each in zip(rows, stored_calls(rows), strict=True)}
    return tuple(
        replace(stored[each.key], call=call)
        if each.key in stored
        else LinkedCall(call, note=barred.get(each.key, "no longer stored"))
        for call, each in zip(given, arrivals, strict=True)
    )


def add_provisionally(
    db: Connection, arrival: Arrival, voice: CallerVoice | Skipped, found: Identification
) -> bool:
    """Whether it was stored. It takes the caller that was found, or one of its own."""
    if not (row_id := store_heard(db, [arrival], Hearing([voice], [[0]])).get(arrival.key)):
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
    return True


def _provisional_link(db: Connection, found: Identification) -> dict[str, object]:
    # A call with a rival shapes no profile, so a weak one would hide every newcomer.
    best = next((each for each in found.candidates if each.probability >= UNSURE_PROBABILITY), None)
    link = {"probability": found.probability, "evidence": dict(best.evidence) if best else {}}
    if found.caller:
        return {**link, "caller": find_caller(db, found.caller)}
    own = (db.scalar(select(func.max(callers.c.id))) or 0) + 1
    db.execute(insert(callers), {"id": own})
    if found.answer == "unsure":
        alone = round(max(1 - sum(each.probability for each in found.candidates), 0), 3)
        link |= {"probability": alone}
    return {**link, "caller": own, "maybe_caller": best and find_caller(db, best.caller)}
