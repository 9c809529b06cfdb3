"""Store what was heard in some calls."""

from collections.abc import Iterator, Sequence
from time import time
from typing import TypeVar
from uuid import uuid4

from scipy.cluster.hierarchy import DisjointSet
from sqlalchemy import Connection, insert, update

from whoagain.callers.hearing import CallerVoice, Hearing
from whoagain.callers.memory.admission import barred_among
from whoagain.callers.memory.arrivals import Arrival
from whoagain.callers.memory.models import calibration_of
from whoagain.callers.recordings import Progress, Skipped
from whoagain.store.calls import (
    CallRow,
    calls_with,
    columns_of,
    delete_prints,
    read_prints,
    update_rows,
    write_print,
)
from whoagain.store.schema import calls, voiceprints
from whoagain.store.settings import DAY_S, mark_changed, read_settings

# Prompts, sides and agents are inferred among this many calls. A killed import loses no more.
CHUNK_CALLS = 300

_T = TypeVar("_T")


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


def heard_columns(outcome: CallerVoice | Skipped) -> dict[str, object]:
    if isinstance(outcome, Skipped):
        nothing = dict.fromkeys(("speech_s", "heard_channel", "agent"))
        return {"note": outcome.note, "failed": outcome.failed, **nothing}
    return {
        "note": "",
        "failed": False,
        "speech_s": float(outcome.voiceprint.speech_s),
        "heard_channel": int(outcome.channel),
        "agent": outcome.agent,
    }


def store_heard(db: Connection, arrivals: Sequence[Arrival], hearing: Hearing) -> dict[str, int]:
    """The id of each stored row, by key."""
    # Somebody may have been forgotten, or another import have run, during the listening.
    barred = barred_among(db, arrivals)
    stored = {row.key: row for row in calls_with(db, "key", (each.key for each in arrivals))}
    ids = {}
    for each, outcome in zip(arrivals, hearing.outcomes, strict=True):
        if each.key in barred:
            continue
        heard = {**heard_columns(outcome), "recording": each.recording}
        old = stored.get(each.key)
        if old and _is_another_call(db, old, each, outcome):
            update_rows(db, calls, {old.id: {"key": uuid4().hex, "path": None}})
            old = None
        if old:
            ids[each.key] = old.id
            if old.failed and heard["failed"] and old.note == heard["note"]:
                continue
            update_rows(db, calls, {old.id: heard})
            if delete_prints(db, [old.id]) and isinstance(outcome, Skipped):
                unlinked = dict.fromkeys(("caller", "maybe_caller", "probability"))
                update_rows(db, calls, {old.id: {**unlinked, "evidence": {}}})
        else:
            row = {"key": each.key, "whole": uuid4().hex, "date_s": each.date_s, "added_s": time()}
            row |= {**columns_of(each.call), **heard, "evidence": {}, "provisional": False}
            ids[each.key] = db.execute(insert(calls).returning(calls.c.id), row).scalar_one()
        if isinstance(outcome, CallerVoice):
            write_print(db, ids[each.key], outcome.voiceprint)
    _join_legs(db, arrivals, hearing)
    if any(key not in stored or not stored[key].failed for key in ids) or any(
        isinstance(outcome, CallerVoice) for outcome in hearing.outcomes
    ):
        mark_changed(db, link_due=True)
    return ids


def _is_another_call(
    db: Connection, old: CallRow, arrival: Arrival, outcome: CallerVoice | Skipped
) -> bool:
    """A file that has changed may have grown, or a new call may have taken its name."""
    if arrival.call.time or arrival.recording == old.recording:
        return False
    settings = read_settings(db)
    before = read_prints(db, settings.encoder, voiceprints.c.call == old.id).get(old.id)
    if before is None or isinstance(outcome, Skipped):
        return old.caller is not None
    return float(before.vector @ outcome.voiceprint.vector) < calibration_of(settings).near_cosine


def _join_legs(db: Connection, arrivals: Sequence[Arrival], hearing: Hearing) -> None:
    """Give one `whole` to the legs of a call, whichever import each came in."""
    rows = {row.key: row for row in calls_with(db, "key", (k for a in arrivals for k in a.kin))}
    families = [
        *([rows[key] for key in each.kin if key in rows] for each in arrivals),
        *([rows[arrivals[n].key] for n in own if arrivals[n].key in rows] for own in hearing.legs),
    ]
    own = [rows[each.key] for each in arrivals if each.key in rows]
    copies = calls_with(db, "recording", (row.recording for row in own if row.speech_s))
    linked_ids = {id_ for row in own for id_ in (row.call.linked_id, row.call.id)}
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
