"""What a report is made from: whole calls as columns, read from a table or a store."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from whoagain.arrays import Flags, Integers
from whoagain.cells import outcome
from whoagain.errors import InputError, UsageError
from whoagain.formats.dates import DateOrder, parse_times
from whoagain.formats.source import Source
from whoagain.formats.tables import Row, read_table, unguarded

if TYPE_CHECKING:  # a report from a table needs no database
    from whoagain.store.queries import StoredCall

NONE = -1  # in any column of integers
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Leg:
    """One recording. `leg_of` and `callback_of` hold the `id` of another, or nothing."""

    id: str
    caller: str = ""
    note: str = ""
    unsure: bool = False
    callback_of: str = ""
    leg_of: str = ""
    time: datetime | None = None
    success: bool | None = None


@dataclass(frozen=True)
class Calls:
    """The calls that have a caller. Each array has one entry a call.

    `caller` indexes `names`, `follows` is the index of the call that this one calls back after,
    `outcome` is 1 for a success, and `month` counts from January of the year 0.
    """

    names: Sequence[str]
    caller: Integers
    follows: Integers
    outcome: Integers
    month: Integers
    time_s: NDArray[np.float64]
    unsure: int
    later_legs: int
    skipped: Mapping[str, int]
    excluded: Mapping[str, int]

    def per_caller(self, chosen: Flags) -> Integers:
        return np.bincount(self.caller[chosen], minlength=len(self.names))

    @cached_property
    def sizes(self) -> Integers:
        return np.bincount(self.caller, minlength=len(self.names))

    @cached_property
    def is_final(self) -> Flags:
        """Whether no call-back follows."""
        final = np.ones(len(self.caller), bool)
        final[self.follows[self.follows != NONE]] = False
        return final


def gather(legs: Sequence[Leg], exclude: Collection[str] = ()) -> Calls:
    """Join the legs of each call, and set aside the callers in `exclude`."""
    if unknown := set(exclude) - {leg.caller for leg in legs if leg.caller}:
        listed = ", ".join(map(repr, sorted(unknown)))
        raise UsageError(f"--exclude: no such caller: {listed}")
    first_legs = {leg.id: leg.leg_of for leg in legs if leg.leg_of not in ("", leg.id)}
    whole = _joined(legs, first_legs)
    excluded = dict.fromkeys(sorted(exclude), 0)
    excluded.update(Counter(call.caller for call in whole if call.caller in excluded))
    kept = [call for call in whole if call.caller and call.caller not in excluded]
    names = sorted({call.caller for call in kept})
    numbers = {name: number for number, name in enumerate(names)}
    times = [call.time for call in kept]
    return Calls(
        names=names,
        caller=np.array([numbers[call.caller] for call in kept], np.int64),
        follows=_follows(kept, first_legs),
        outcome=np.array([NONE if c.success is None else c.success for c in kept], np.int64),
        month=np.array([t.year * 12 + t.month - 1 if t else NONE for t in times], np.int64),
        time_s=np.array([_seconds(time) if time else np.inf for time in times], np.float64),
        unsure=sum(call.unsure for call in kept),
        later_legs=len(first_legs),
        skipped=Counter(call.note or "no reason given" for call in whole if not call.caller),
        excluded=excluded,
    )


def _joined(legs: Sequence[Leg], first_legs: Mapping[str, str]) -> list[Leg]:
    later: defaultdict[str, list[Leg]] = defaultdict(list)
    for leg in legs:
        if leg.id in first_legs:
            later[leg.leg_of].append(leg)
    whole = [
        _join(leg, later.pop(leg.id)) if leg.id in later else leg
        for leg in legs
        if leg.id not in first_legs
    ]
    if lost := sum(map(len, later.values())):
        _log.warning("legs left out, as leg_of names no first leg: %s", f"{lost:,}")
    return whole


def _join(first: Leg, later: Sequence[Leg]) -> Leg:
    """The first caller that was found, and the last outcome that was recorded."""
    if all(leg.time for leg in later):
        later = sorted(later, key=lambda leg: _seconds(leg.time or _EPOCH))
    legs = [first, *later]
    voiced = next((leg for leg in legs if leg.caller), first)
    return Leg(
        first.id,
        voiced.caller,
        voiced.note,
        voiced.unsure,
        first.callback_of,
        time=next((leg.time for leg in legs if leg.time), None),
        success=next((leg.success for leg in reversed(legs) if leg.success is not None), None),
    )


def _follows(calls: Sequence[Leg], first_legs: Mapping[str, str]) -> Integers:
    places = {call.id: place for place, call in enumerate(calls)}
    follows, lost = np.full(len(calls), NONE, np.int64), 0
    for place, call in enumerate(calls):
        if call.callback_of:
            before = places.get(first_legs.get(call.callback_of, call.callback_of), place)
            if before != place and calls[before].caller == call.caller:
                follows[place] = before
            else:
                lost += 1
    if lost:
        _log.warning(
            "call-backs counted as plain calls, as callback_of names no other call of theirs: %s",
            f"{lost:,}",
        )
    return follows


def _seconds(time: datetime) -> float:
    """Only for ordering, so a time without a zone may as well be in UTC."""
    return ((time if time.tzinfo else time.replace(tzinfo=UTC)) - _EPOCH).total_seconds()


def read_legs(
    path: Path, encoding: str | None = None, date_order: DateOrder | None = None
) -> list[Leg]:
    table = read_table(Source.read(path, encoding), {"callid", "caller"})
    if table is None or not {"callid", "caller"} <= set(table.header):
        raise InputError(path, "needs the columns call_id and caller, as `whoagain link` writes")
    if not table.rows:
        raise InputError(path, "the table has no calls")
    cells = {row.number: cell for row in table.rows if (cell := row.cells.get("time"))}
    times = parse_times(cells, path, date_order)
    legs, seen = [], dict[str, int]()
    for row in table.rows:
        if not (call_id := _text(row, "callid")):
            raise InputError(path, f"row {row.number}: the call_id is empty")
        leg_of = _text(row, "legof")
        if leg_of and (leg_of == call_id or call_id in seen):
            call_id = f"{call_id}\n{row.number}"  # the legs of a call may share its id
        if (earlier := seen.setdefault(call_id, row.number)) != row.number:
            raise InputError(path, f"rows {earlier} and {row.number} share the call_id {call_id!r}")
        legs.append(
            Leg(
                call_id,
                _text(row, "caller"),
                _text(row, "note"),
                bool(row.cells.get("maybecaller")),
                _text(row, "callbackof"),
                leg_of,
                times.get(row.number),
                _success(row, path),
            )
        )
    return legs


def _text(row: Row, key: str) -> str:
    return unguarded(row.cells.get(key, ""))


def _success(row: Row, path: Path) -> bool | None:
    cell = row.cells.get("success", "")
    try:
        return outcome(cell)
    except ValueError:
        cause = f"row {row.number}: success must be yes, no or empty, not {cell!r}"
        raise InputError(path, cause) from None


def stored_legs(calls: Iterable["StoredCall"]) -> list[Leg]:
    """Of `Store.calls`, whose rows name each other by ref."""
    return [
        Leg(
            row.ref,
            row.caller or "",
            row.note,
            row.maybe_caller is not None,
            row.callback_of or "",
            row.leg_of or "",
            row.call.time,
            row.call.success,
        )
        for row in calls
    ]
