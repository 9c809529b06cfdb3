"""Write what was found in calls to their rows, and join the legs of each."""

import logging
from collections.abc import Sequence
from time import time
from uuid import uuid4

from scipy.cluster.hierarchy import DisjointSet
from sqlalchemy import Connection, insert, select, update

from whoagain.linking.pipeline import FoundCallers
from whoagain.linking.roles import Roles
from whoagain.parameters import ROLES
from whoagain.records import Skipped
from whoagain.store.db.rows import (
    DAY_S,
    CallRow,
    calls_with,
    columns_of,
    delete_embeddings,
    mark_changed,
    read_embeddings,
    read_settings,
    update_rows,
    write_embedding,
)
from whoagain.store.db.schema import calls, voiceprints
from whoagain.store.deduplication import IncomingCall, barred_among
from whoagain.store.encoder import calibration_of
from whoagain.store.privacy import disown

_logger = logging.getLogger(__name__)


def speaker_columns(outcome: Roles | Skipped) -> dict[str, object]:
    if isinstance(outcome, Skipped):
        nothing = dict.fromkeys(("speech_s", "heard_channel", "agent", "layout", "side", "guessed"))
        return {"note": outcome.note, "failed": outcome.failed, **nothing}
    return {
        "note": "",
        "failed": False,
        "speech_s": float(outcome.caller.speech_s),
        "heard_channel": int(outcome.caller.channel),
        **{name: getattr(outcome, name) for name in ("agent", "layout", "side", "guessed")},
    }


def write_calls(
    db: Connection, incoming: Sequence[IncomingCall], found: FoundCallers
) -> dict[str, int]:
    """The id of each stored row, by key."""
    # Somebody may have been forgotten, or another import have run, while the audio was read.
    barred = barred_among(db, incoming)
    stored = {row.key: row for row in calls_with(db, "key", (each.key for each in incoming))}
    ids, misread = {}, []
    for each, outcome in zip(incoming, found.outcomes, strict=True):
        if each.key in barred:
            continue
        columns = {**speaker_columns(outcome), "recording": each.recording}
        old = stored.get(each.key)
        if old and _is_another_call(db, old, each, outcome):
            update_rows(db, calls, {old.id: {"key": uuid4().hex, "path": None}})
            old = None
        if old and old.speech_s and old.recording in each.recordings:  # with other options
            if isinstance(outcome, Skipped) and outcome.failed:
                _logger.warning("%s: %s; it stays as it was stored", each.call.path, outcome.note)
                continue
            if _is_another_voice(db, old, outcome):
                misread.append(old)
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
    if misread and (dropped := disown(db, misread)):
        _logger.warning(
            "names and decisions about voices that these calls no longer have: %s", dropped
        )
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
    if (cosine := _cosine(db, old, outcome)) is None:
        return old.caller is not None
    return cosine < calibration_of(read_settings(db)).near_cosine


def _is_another_voice(db: Connection, old: CallRow, outcome: Roles | Skipped) -> bool:
    """Of one recording, read twice. Another side is another party, unless it is the same sound."""
    if isinstance(outcome, Skipped):
        return True
    side = db.scalar(select(calls.c.side).filter_by(id=old.id)) or old.heard_channel
    is_other_side = side and outcome.side and side != outcome.side
    near = (
        ROLES.same_sound_cosine if is_other_side else calibration_of(read_settings(db)).near_cosine
    )
    return (cosine := _cosine(db, old, outcome)) is not None and cosine < near


def _cosine(db: Connection, old: CallRow, outcome: Roles | Skipped) -> float | None:
    stamp = read_settings(db).encoder
    before = read_embeddings(db, stamp, voiceprints.c.call == old.id).get(old.id)
    if before is None or isinstance(outcome, Skipped):
        return None
    return float(before.vector @ outcome.caller.embedding.vector)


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
