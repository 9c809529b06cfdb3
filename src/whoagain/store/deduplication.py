"""Deduplication, before any audio is read: which calls are barred, already stored, or new."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from os import fsencode
from pathlib import Path
from time import time

from sqlalchemy import Connection

from whoagain.linking.calls import audio_of, files_of, paths_of, whole_calls
from whoagain.records import Call
from whoagain.runtime.paths import Url, is_other_file, real_name
from whoagain.store.db import audit, hashes
from whoagain.store.db.hashes import content_hash, hashes_of, keyed_hash
from whoagain.store.db.rows import (
    CallRow,
    calls_with,
    columns_of,
    mark_changed,
    public_call,
    read_settings,
    update_rows,
)
from whoagain.store.db.schema import calls
from whoagain.store.privacy import EXPIRED, FORGOTTEN, NO_CONSENT, erase

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class IncomingCall:
    """`leg_keys` are the keys of all the legs of its call, in order of time.

    The `recording` of a call with directions is of both. The first release stored each file as a
    call, so `own_file` is the hash of the one at its path, and `caller_files` have the caller.
    It also kept a URL's credentials, and `former_key` is the key that it gave the call.
    A refusal leaves `hashes` and `periods`. Any of the `hashes` or of the periods `near` bars it.
    """

    call: Call
    key: str
    recording: str | None
    date_s: float
    hashes: frozenset[str]
    leg_keys: tuple[str, ...]
    former_key: str
    periods: frozenset[str]
    near: frozenset[str]
    own_file: str | None = None
    caller_files: frozenset[str] = frozenset()

    @property
    def recordings(self) -> list[str]:
        """A stored row with any of these has this call's audio."""
        return [*dict.fromkeys(filter(None, (self.recording, self.own_file)))]


def incoming_calls(calls: Sequence[Call], secret: str) -> list[IncomingCall]:
    calls = [replace(call, path=call.path and call.path.absolute()) for call in calls]
    keys, former_keys = _keys([*map(public_call, calls)], secret), _keys(calls, secret)
    leg_keys: dict[int, tuple[str, ...]] = {}
    for legs in whole_calls(calls, files_of(calls, None)):
        leg_keys.update(dict.fromkeys(legs, tuple(keys[row] for row in legs)))
    recordings = {path: content_hash(secret, path) for path in {call.path for call in calls}}
    consenting = {call.id for call in calls if call.consent}

    def new_call(row: int, call: Call) -> IncomingCall:
        key, recording, files = keys[row], recordings[call.path], dict[Path, str]()
        if call.directions:
            recording = content_hash(secret, audio_of(call))
            files = {p: hash_ for p in call.directions.files if (hash_ := content_hash(secret, p))}
        own = frozenset(
            {*hashes_of(secret, call, key, recording), former_keys[row], *files.values()}
        )
        near, periods = hashes.periods_near(secret, call), hashes.periods_of(secret, call)
        if not call.consent and call.id in consenting:  # an unanswered leg refuses for itself alone
            near = periods = set()
        callers = (files[p] for p in files if call.directions and p != call.directions.sent)
        return IncomingCall(
            call,
            key,
            recording,
            _date_s(call),
            own,
            leg_keys[row],
            former_keys[row],
            frozenset(periods),
            frozenset(near),
            recordings[call.path],
            frozenset(callers),
        )

    return [new_call(row, call) for row, call in enumerate(calls)]


def _keys(calls: Sequence[Call], secret: str) -> list[str]:
    keys, seen = [], Counter[object]()
    for call in calls:
        place = call.path and real_name(call.path), call.id, str(call.time)
        seen[place] += 1
        keys.append(keyed_hash(secret, "row", *place, seen[place]))
    return keys


def _date_s(call: Call) -> float:
    """A call with no time was made no later than its file."""
    if call.time:
        return call.time.timestamp()
    with suppress(OSError):
        if call.path:
            return min(call.path.stat().st_mtime, time())
    return time()


@dataclass(frozen=True)
class IngestPlan:
    """`barred` has the reason, by key. `pending` are new, changed, or were unreadable.

    `stored` are the others that have a recording, by the id of their row.
    """

    barred: Mapping[str, str]
    pending: Sequence[IncomingCall]
    stored: Mapping[int, IncomingCall]


def deduplicate(
    db: Connection, incoming: Sequence[IncomingCall], actor: str, readmit: bool = False
) -> IngestPlan:
    allowed = {one for each in incoming if each.call.consent for one in each.hashes | each.near}
    if readmit and hashes.lift(db, allowed):
        audit.log(db, actor, "readmit", calls=len(incoming))
    _withdraw(db, [each for each in incoming if not each.call.consent], actor)
    barred = barred_among(db, incoming)
    incoming = [each for each in incoming if each.key not in barred]
    known = _known(db, incoming)
    _take_new_details(db, [(each, known[each.key]) for each in incoming if each.key in known])
    new, retried, stored = [], [], {}
    for each in incoming:
        row = known.get(each.key)
        if row and row.failed:
            retried.append(each)
        elif row is None or (each.recording and row.recording not in each.recordings):
            new.append(each)
        elif each.recording:
            stored[row.id] = each
    # Last, so that a resumed import is cut into the same chunks as an unbroken one.
    return IngestPlan(barred, [*_legs_together(new), *retried], stored)


def barred_among(db: Connection, incoming: Sequence[IncomingCall]) -> dict[str, str]:
    reasons = hashes.suppressed(db, {one for each in incoming for one in each.hashes | each.near})
    oldest_s = read_settings(db).oldest_allowed_s
    barred = {}
    for each in incoming:
        if found := {reasons[one] for one in each.hashes | each.near if one in reasons}:
            # Whoever is forgotten is forgotten in every leg of the call.
            keys = each.leg_keys if FORGOTTEN in found else [each.key]
            barred.update(dict.fromkeys(keys, FORGOTTEN if FORGOTTEN in found else min(found)))
        elif oldest_s is not None and each.date_s < oldest_s:
            barred.setdefault(each.key, EXPIRED)
    return barred


def _withdraw(db: Connection, refused: Sequence[IncomingCall], actor: str) -> None:
    """A refusal lasts, since a later list of the same files may have no consent column."""
    settings, barred = read_settings(db), {one for each in refused for one in each.hashes}
    near = {one for each in refused for one in each.near}
    given = [{**columns_of(a.call), "key": a.key, "recording": a.recording} for a in refused]
    given += (
        {**columns_of(Call("", path.absolute())), "key": None, "recording": None}
        for each in refused
        for path in paths_of(each.call)[1:]
    )
    given += (  # as the first release stored them
        {
            "key": a.former_key,
            "recording": None,
            "call_id": a.call.id,
            "path": fsencode(real_name(path)),
        }
        for a in refused
        if isinstance(path := a.call.path, Url)
    )
    stored = {
        row.id: row
        for column in ("key", "recording", "path", "call_id")
        for row in calls_with(db, column, (each[column] for each in given))
        if barred & hashes.hashes_of(settings.secret, row.call, row.key, row.recording)
        or near & hashes.periods_of(settings.secret, row.call)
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
    hashes.suppress(db, barred.union(*(each.periods for each in refused)), NO_CONSENT)


def _known(db: Connection, incoming: Sequence[IncomingCall]) -> dict[str, CallRow]:
    known = {row.key: row for row in calls_with(db, "key", (each.key for each in incoming))}
    renamed = {
        a.former_key: a.key for a in incoming if a.former_key != a.key and a.key not in known
    }
    taken = {row.id for row in known.values()}
    known |= {renamed[r.key]: r for r in calls_with(db, "key", renamed) if r.id not in taken}
    known |= _in_another_zone(db, [each for each in incoming if each.key not in known], known)
    strangers = [each for each in incoming if each.key not in known]
    claimed = {row.id for row in known.values()}
    unclaimed = defaultdict[str | None, list[CallRow]](list)
    for row in calls_with(db, "recording", (one for each in strangers for one in each.recordings)):
        if row.id not in claimed:
            unclaimed[row.recording].append(row)
    for each in strangers:
        rows = (row for one in each.recordings for row in unclaimed[one])
        if same := next((row for row in rows if _is_listed_anew(row, each)), None):
            unclaimed[same.recording].remove(same)
            known[each.key] = same
    return known | _awaited(db, [each for each in strangers if each.key not in known], known)


def _in_another_zone(
    db: Connection, incoming: Sequence[IncomingCall], known: Mapping[str, CallRow]
) -> dict[str, CallRow]:
    """Calls whose id and time are stored under another key: a zone was named, or a file found."""
    timed, claimed = [each for each in incoming if each.call.time], {r.id for r in known.values()}
    by_id = defaultdict[str, list[CallRow]](list)
    for row in calls_with(db, "call_id", (public_call(each.call).id for each in timed)):
        if row.id not in claimed and row.call.time:
            by_id[row.call.id].append(row)
    found = {}
    for each in timed:
        call = public_call(each.call)
        for row in by_id[call.id]:
            is_same_file = (public_call(row.call).path, row.recording) == (
                call.path,
                each.recording,
            )
            was_lost = row.failed and row.recording is None
            if _are_one_time(row.call.time, each.call.time) and (is_same_file or was_lost):
                found[each.key] = row
                by_id[call.id].remove(row)
                break
    return found


def _are_one_time(old: datetime | None, new: datetime | None) -> bool:
    """The same moment, or the same reading of a clock whose zone was unknown or mistaken."""
    if old is None or new is None:
        return True
    clocks = {each.replace(tzinfo=None) for each in (old, new)}
    return len(clocks) == 1 or old.timestamp() == new.timestamp()


def _awaited(
    db: Connection, incoming: Sequence[IncomingCall], known: Mapping[str, CallRow]
) -> dict[str, CallRow]:
    """Calls that were stored with no recording, such as live ones, and that now come with one."""
    recorded = {each.call.id: each for each in incoming if each.call.path and each.call.time}
    claimed = {row.id for row in known.values()}
    return {
        new_call.key: row
        for row in calls_with(db, "call_id", recorded)
        if (new_call := recorded.get(row.call.id))
        and (row.call.path, row.recording, row.id in claimed) == (None, None, False)
        and abs(row.date_s - new_call.date_s) <= _clock_error_s(row.call, new_call.call)
    }


def _clock_error_s(old: Call, new: Call) -> float:
    zoned = {bool(call.time and call.time.tzinfo) for call in (old, new)}
    return hashes.clock_error_s(across_zones=len(zoned) > 1)


def _is_listed_anew(row: CallRow, new_call: IncomingCall) -> bool:
    """Of a stored row with the same recording: it was moved, or is listed from elsewhere."""
    old, new = public_call(row.call), public_call(new_call.call)
    if not _are_one_time(old.time, new.time) or len({old.channel, new.channel} - {None}) > 1:
        return False
    if new.directions and old.path in [path.absolute() for path in new.directions.files]:
        return True
    was = row.call.path  # with its credentials, if it has them, so that it can be looked for
    return old.id == new.id or not (was and new.path and is_other_file(was, new.path))


def _take_new_details(db: Connection, pairs: Sequence[tuple[IncomingCall, CallRow]]) -> None:
    """What a later list leaves out is kept: a folder does not wipe what a table said."""
    changes = {}
    for new_call, row in pairs:
        old = {**columns_of(row.call), "key": row.key}
        given = {**columns_of(new_call.call), "key": new_call.key}
        before, now = row.call.time, new_call.call.time
        if before and before.tzinfo and now and not now.tzinfo:
            now = given["time"] = None  # the stored time says more
        if old["columns"] and given["columns"]:
            given["columns"] = old["columns"] | given["columns"]
        new = old | {name: value for name, value in given.items() if value is not None}
        if new != old:
            changes[row.id] = {**new, "date_s": new_call.date_s if now else row.date_s}
    if changes:
        update_rows(db, calls, changes)
        mark_changed(db, (row.caller for _, row in pairs if row.id in changes), link_due=True)
    if any(row.id in changes and public_call(row.call) != row.call for _, row in pairs):
        mark_changed(db, new_era=True, scrub_due=True)  # credentials that the first release kept


def _legs_together(incoming: Sequence[IncomingCall]) -> list[IncomingCall]:
    wholes = defaultdict[str, list[IncomingCall]](list)
    for each in incoming:
        wholes[each.leg_keys[0]].append(each)
    return [each for legs in wholes.values() for each in legs]
