"""Before anything is listened to: which calls are barred, which are known, and which are new."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from whoagain.callers.memory.arrivals import Arrival
from whoagain.callers.memory.erasure import EXPIRED, FORGOTTEN, NO_CONSENT, erase
from whoagain.formats.urls import is_other_file
from whoagain.store import audit, marks
from whoagain.store.calls import CallRow, calls_with, columns_of, update_rows
from whoagain.store.schema import calls
from whoagain.store.settings import mark_changed, read_settings

_SAME_CALL_WITHIN_S = 600  # of the clocks of a live stream and of the call's record

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Admission:
    """`barred` has the reason, by key. `unheard` are new, changed, or were unreadable."""

    barred: Mapping[str, str]
    unheard: Sequence[Arrival]


def admit(
    db: Connection, arrivals: Sequence[Arrival], actor: str, readmit: bool = False
) -> Admission:
    allowed = {mark for each in arrivals if each.call.consent for mark in each.marks}
    if readmit and marks.lift(db, allowed):
        audit.log(db, actor, "readmit", calls=len(arrivals))
    _withdraw(db, [each for each in arrivals if not each.call.consent], actor)
    barred = barred_among(db, arrivals)
    arrivals = [each for each in arrivals if each.key not in barred]
    known = _known(db, arrivals)
    _take_new_details(db, [(each, known[each.key]) for each in arrivals if each.key in known])
    new, retried = [], []
    for each in arrivals:
        row = known.get(each.key)
        if row and row.failed:
            retried.append(each)
        elif row is None or each.recording not in (None, row.recording):
            new.append(each)
    # Last, so that a resumed import is cut into the same chunks as an unbroken one.
    return Admission(barred, [*_legs_together(new), *retried])


def barred_among(db: Connection, arrivals: Sequence[Arrival]) -> dict[str, str]:
    reasons = marks.suppressed(db, {mark for each in arrivals for mark in each.marks})
    oldest_s = read_settings(db).oldest_allowed_s
    barred = {}
    for each in arrivals:
        if found := {reasons[mark] for mark in each.marks if mark in reasons}:
            # Whoever is forgotten is forgotten in every leg of the call.
            keys = each.kin if FORGOTTEN in found else [each.key]
            barred.update(dict.fromkeys(keys, FORGOTTEN if FORGOTTEN in found else min(found)))
        elif oldest_s is not None and each.date_s < oldest_s:
            barred.setdefault(each.key, EXPIRED)
    return barred


def _withdraw(db: Connection, refused: Sequence[Arrival], actor: str) -> None:
    """A refusal lasts, since a later list of the same files may have no consent column."""
    settings, barred = read_settings(db), {mark for each in refused for mark in each.marks}
    given = [{**columns_of(a.call), "key": a.key, "recording": a.recording} for a in refused]
    stored = {
        row.id: row
        for column in ("key", "recording", "path", "call_id")
        for row in calls_with(db, column, (each[column] for each in given))
        if barred & marks.marks_of(settings.secret, row.call, row.key, row.recording)
    }
    if stored and settings.legal_hold:
        _logger.warning(
            "calls without consent that the legal hold keeps in the store: %s; "
            "link them again when it is lifted",
            len(stored),
        )
    elif stored:
        audit.log(db, actor, "withdraw", **erase(db, [*stored.values()], NO_CONSENT))
        _logger.warning("stored calls that now have no consent, and are erased: %s", len(stored))
    marks.suppress(db, barred, NO_CONSENT)


def _known(db: Connection, arrivals: Sequence[Arrival]) -> dict[str, CallRow]:
    known = {row.key: row for row in calls_with(db, "key", (each.key for each in arrivals))}
    strangers = [each for each in arrivals if each.key not in known]
    unclaimed = defaultdict[str | None, list[CallRow]](list)
    for row in calls_with(db, "recording", (each.recording for each in strangers)):
        if row.key not in known:
            unclaimed[row.recording].append(row)
    for each in strangers:
        rows = unclaimed[each.recording]
        if same := next((row for row in rows if _is_listed_anew(row, each)), None):
            rows.remove(same)
            known[each.key] = same
    return known | _awaited(db, [each for each in strangers if each.key not in known], known)


def _awaited(
    db: Connection, arrivals: Sequence[Arrival], known: Mapping[str, CallRow]
) -> dict[str, CallRow]:
    """Calls that were stored with no recording, such as live ones, and that now come with one."""
    recorded = {each.call.id: each for each in arrivals if each.call.path and each.call.time}
    return {
        arrival.key: row
        for row in calls_with(db, "call_id", recorded)
        if (arrival := recorded.get(row.call.id))
        and (row.call.path, row.recording, row.key in known) == (None, None, False)
        and abs(row.date_s - arrival.date_s) <= _SAME_CALL_WITHIN_S
    }


def _is_listed_anew(row: CallRow, arrival: Arrival) -> bool:
    """Of a stored row with the same recording: it was moved, or is listed from elsewhere."""
    old, new = row.call, arrival.call
    if any(a and b and a != b for a, b in ((old.time, new.time), (old.channel, new.channel))):
        return False
    return old.id == new.id or not (old.path and new.path and is_other_file(old.path, new.path))


def _take_new_details(db: Connection, pairs: Sequence[tuple[Arrival, CallRow]]) -> None:
    """What a later list leaves out is kept: a folder does not wipe what a table said."""
    changes = {}
    for arrival, row in pairs:
        old = {**columns_of(row.call), "key": row.key}
        given = {**columns_of(arrival.call), "key": arrival.key}
        new = old | {name: value for name, value in given.items() if value is not None}
        if new != old:
            changes[row.id] = {**new, "date_s": arrival.date_s if arrival.call.time else row.date_s}
    if changes:
        update_rows(db, calls, changes)
        mark_changed(db, link_due=True)


def _legs_together(arrivals: Sequence[Arrival]) -> list[Arrival]:
    wholes = defaultdict[str, list[Arrival]](list)
    for each in arrivals:
        wholes[each.kin[0]].append(each)
    return [each for legs in wholes.values() for each in legs]
