"""Read the rows of `link`'s table, or of a store, into columns.

A row is one leg of a call. Each distinct cell is parsed once, so a million rows take seconds.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import count
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from whoagain.arrays import Floats, Integers
from whoagain.cells import is_blank, narrow, outcome, whole
from whoagain.errors import InputError
from whoagain.formats.dates import parse_times
from whoagain.formats.headings import headings_of, is_origin
from whoagain.formats.phones import parse_numbers
from whoagain.formats.source import Source
from whoagain.formats.tables import column_key, streamed_table
from whoagain.linking.columns import kept_columns, kept_heading, own_cells
from whoagain.reporting.labels import NONE, Labels, Rows, codes_among, encoded, first_places
from whoagain.reporting.options import ROLES, ReportOptions

if TYPE_CHECKING:  # a report from a table needs no database
    from whoagain.store.queries import StoredCall

LOST = -2  # in place of a row: one that is named, but is not there
EPOCH = datetime(1970, 1, 1)

_Value = TypeVar("_Value")

_FIXED = (
    *("callid", "caller", "probability", "note", "maybecaller", "callbackof", "legof", "watch"),
    "numberid",
)
_ACCOUNT = re.compile(
    r"(customer)?account(id|number|num|no|nr|ref)?|(customer|client|member|policy)(id|ref)"
    r"|(member|policy)(number|no)"
)
_TOTALS = ("total", "totals", "grandtotal")
_ISO_CHARACTERS = len("2025-03-31T14:30:00")
_ISO_MARKS = {4: "-", 13: ":", 16: ":"}
_ISO_YEARS = np.array(["1970", "2100"], "datetime64[s]")
_QUARTER_HOUR_S = 900  # clocks change on a multiple of it


@dataclass(frozen=True)
class CallColumns:
    """What both a leg and a whole call have. Each array has one entry for each.

    `time_s` is the moment and `clock_s` the local time, in seconds since 1970, or NaN.
    `outcome` is 1 for a success. `maybe_caller` has the names of `caller`.
    """

    id: Labels
    caller: Labels
    maybe_caller: Labels
    probability: Floats
    time_s: Floats
    clock_s: Floats
    outcome: Integers
    number: Labels
    account: Labels
    name: Labels
    watch: Labels
    groups: Mapping[str, Labels]


@dataclass(frozen=True)
class Legs(CallColumns):
    """`leg_of` and `callback_of` are rows, NONE or LOST. The second is None without its column."""

    note: Labels
    leg_of: Integers
    callback_of: Integers | None


def table_legs(source: Source, options: ReportOptions) -> Legs:
    with streamed_table(source, {"callid", "caller"}) as found:
        if found is None or not {"callid", "caller"} <= set(map(column_key, found[2])):
            cause = "needs the columns call_id and caller, as `whoagain link` writes"
            raise InputError(source.path, cause)
        table = _Table(source.path, found[2], map(itemgetter(1), found[3]), options, found[1] + 1)
    if not len(table.rows):
        raise InputError(source.path, "the table has no calls")
    return table.legs()


def stored_legs(calls: Sequence["StoredCall"], store: Path, options: ReportOptions) -> Legs:
    """Of `Store.calls`, whose rows name each other by ref."""
    kept = kept_columns(calls)
    fixed = ("call_id", "caller", "probability", "note", "maybe_caller", "callback_of", "leg_of")
    header = [*fixed, "time", "success", "number_id", "caller_name", "watch", "agent"]
    header += kept.values()
    # Beside times that have a zone, a store takes the others to be in this machine's.
    is_mixed = not options.zone and any(row.call.time and row.call.time.tzinfo for row in calls)

    def cells(row: "StoredCall") -> list[str]:
        time, own = row.call.time, own_cells(row)
        if time and is_mixed and not time.tzinfo:
            time = time.astimezone()
        given = (
            *(row.ref, row.caller, row.probability, row.note, row.maybe_caller, row.callback_of),
            *(row.leg_of, time, row.call.success, row.call.number, row.name, row.watch),
            *(own.get(key) for key in ("agent", *kept)),
        )
        return ["" if each is None else str(each) for each in given]

    legs = _Table(store, header, map(cells, calls), options).legs()
    return replace(legs, id=Labels.of([row.call.id for row in calls]))


class _Table:
    """The columns that the report needs, by `column_key`. `rows` has each row's number."""

    def __init__(
        self, path: Path, header: Sequence[str], rows: Rows, options: ReportOptions, first: int = 1
    ) -> None:
        self.path, self.options, self.header = path, options, header
        self.keys = [*map(column_key, header)]
        self.roles = {role: self._key_of(role) for role in ROLES}
        self.by = {heading: self._named(heading) for heading in options.by}
        wanted = {*_FIXED, *self.roles.values(), *self.by.values()} & {*self.keys} - {""}
        places = {self.keys.index(key): key for key in wanted}
        self.columns = encoded(rows, places, unique=self.roles["time"])
        self.rows = first + np.arange(len(self.columns["callid"].codes))
        self._drop_other_rows()

    def legs(self) -> Legs:
        callers, maybe = self["caller"], self["maybecaller"]
        if maybe.names:
            codes = codes_among(callers.names, maybe.names)
            strangers = [name for name in maybe.names if name not in codes]
            codes.update(zip(strangers, count(len(callers.names))))
            callers = Labels(callers.codes, [*callers.names, *strangers])
            maybe = Labels(maybe.spread([codes[name] for name in maybe.names], NONE), callers.names)
        leg_of, callback_of = self._links()
        time_s, clock_s = self._times()
        successes = self._parsed(self.roles["success"], outcome, "success must be yes, no or empty")
        chances = self._parsed("probability", _probability, "probability must be from 0 to 1")
        return Legs(
            id=self["callid"],
            caller=callers,
            maybe_caller=maybe,
            probability=self["probability"].spread(chances, np.nan),
            note=self["note"],
            leg_of=leg_of,
            callback_of=callback_of if "callbackof" in self.columns else None,
            time_s=time_s,
            clock_s=clock_s,
            outcome=self[self.roles["success"]].spread(
                [NONE if each is None else each for each in successes], NONE
            ),
            number=self._numbers(),
            account=_folded(self[self.roles["account"]], is_id=True),
            name=self[self.roles["name"]],
            watch=self["watch"],
            groups={heading: _folded(self[key]) for heading, key in self.by.items()},
        )

    def __getitem__(self, key: str) -> Labels:
        return self.columns.get(key) or Labels(np.full(len(self.rows), NONE))

    def _named(self, heading: str) -> str:
        for key in (column_key(kept_heading(heading)), column_key(heading)):
            if key in self.keys:
                return key
        names = ", ".join(filter(None, self.header))
        cause = f"no column is named {heading!r}; there are {names}. `link --keep` adds your own"
        raise InputError(self.path, cause)

    def _key_of(self, role: str) -> str:
        if role in self.options.columns:
            return self.options.columns[role] and self._named(self.options.columns[role])
        usual: Iterable[str] = (role,)
        if role == "account":
            usual = filter(_ACCOUNT.fullmatch, self.keys)
        elif role == "name":
            usual = ("callername",)
        elif role == "number":  # `number_id` is the customer's in outbound calls too
            usual = ("numberid", *sorted(headings_of(role), key=is_origin))
        return next((key for key in usual if key in self.keys), "")

    def _drop_other_rows(self) -> None:
        """Empty rows, totals and remarks at the end, and the header again in joined tables."""
        ids, callers = self["callid"], self["caller"]
        cells = np.sum([column.filled for column in self.columns.values()], axis=0)
        is_call = cells > 0
        for last in np.flatnonzero(is_call)[::-1]:
            text = ids.name(last)
            is_total = column_key(text) in _TOTALS and not callers.name(last).strip("0123456789")
            is_remark = text and cells[last] == 1 and (" " in text or not column_key(text))
            if not (is_total or is_remark):
                break
            is_call[last] = False
        if (heading := self.header[self.keys.index("caller")].strip()) in callers.names:
            is_call &= callers.codes != callers.names.index(heading)
        if not is_call.all():
            self.rows = self.rows[is_call]
            self.columns = {key: each[is_call].compacted() for key, each in self.columns.items()}

    def _by_row(self, key: str) -> dict[int, str]:
        """Each distinct cell, in the order of the names, by the first row that has it."""
        column = self[key]
        rows = self.rows[first_places(column.codes, len(column.names))]
        return dict(zip(rows.tolist(), column.names, strict=True))

    def _parsed(self, key: str, parse: Callable[[str], _Value], rule: str) -> list[_Value]:
        values = []
        for row, cell in self._by_row(key).items():
            try:
                values.append(parse(cell))
            except ValueError:
                raise InputError(self.path, f"row {row}: {rule}, not {cell!r}") from None
        return values

    def _links(self) -> tuple[Integers, Integers]:
        """The rows that `leg_of` and `callback_of` name. The legs of a call may share its id."""
        ids, named = self["callid"], (self["legof"], self["callbackof"])
        if len(empty := self.rows[~ids.filled]):
            raise InputError(self.path, f"row {empty[0]}: the call_id is empty")
        firsts = np.flatnonzero(~named[0].filled)
        if len(again := np.flatnonzero(np.bincount(ids.codes[firsts]) > 1)):
            one, other = self.rows[firsts[ids.codes[firsts] == again[0]][:2]]
            cause = f"rows {one} and {other} share the call_id {ids.names[again[0]]!r}"
            raise InputError(self.path, cause)
        row_of = np.zeros(len(ids.names), np.int64)
        row_of[ids.codes] = np.arange(len(self.rows))
        row_of[ids.codes[firsts]] = firsts
        codes = codes_among(ids.names, [*named[0].names, *named[1].names])
        rows = {name: row_of[code] for name, code in codes.items()}
        leg_of, callback_of = (
            each.spread([rows.get(name, LOST) for name in each.names], NONE) for each in named
        )
        return leg_of, callback_of

    def _times(self) -> tuple[Floats, Floats]:
        key, zone, order = self.roles["time"], self.options.zone, self.options.date_order
        if not (found := _iso_times(self[key].names)):
            distinct = Labels.of(self[key].names)
            self.columns[key] = Labels(self[key].spread(distinct.codes, NONE), distinct.names)
            cells = self._by_row(key)
            times = parse_times(cells, self.path, order, comparable=zone is None)
            found = _seconds(map(times.get, cells))
        clock_s, offset_s = found
        time_s = clock_s - np.nan_to_num(offset_s)
        if zone:
            is_bare = np.isnan(offset_s)
            time_s[is_bare] -= _offsets_s(clock_s[is_bare], zone, zone)
            clock_s = time_s + _offsets_s(time_s, UTC, zone)
        return self[key].spread(time_s, np.nan), self[key].spread(clock_s, np.nan)

    def _numbers(self) -> Labels:
        if (key := self.roles["number"]) == "numberid":
            return self[key]
        cells = self._by_row(key)
        numbers = parse_numbers(cells, self.path)
        return self[key].renamed([numbers.get(row, "") for row in cells])


def _folded(column: Labels, is_id: bool = False) -> Labels:
    """`Billing` and `billing` are one, under the commoner spelling."""
    counts = np.bincount(column.codes[column.filled], minlength=len(column.names))
    keys = [
        name.lower()
        if name.isascii() and name.isalnum()
        else " ".join(whole(name).casefold().split())
        for name in column.names
    ]
    spelt = {keys[code]: column.names[code] for code in np.argsort(counts, kind="stable").tolist()}
    if is_id:  # "n/a" is no account that its callers share
        spelt.update(dict.fromkeys(filter(is_blank, spelt), ""))
    return column.renamed([*map(spelt.__getitem__, keys)])


def _probability(cell: str) -> float:
    if is_blank(cell):
        return np.nan
    cell = narrow(cell)
    share = float(cell.replace(",", ".").removesuffix("%")) / (100 if "%" in cell else 1)
    if not 0 <= share <= 1:
        raise ValueError(cell)
    return share


def _iso_times(cells: Sequence[str]) -> tuple[Floats, Floats] | None:
    """Clock times and offsets of the spelling that `link` writes, all at once; None for others."""
    with suppress(ValueError, InputError):
        clocks = [cell[:_ISO_CHARACTERS] for cell in cells]
        text = "".join(clocks)  # NumPy would take a bare year or an offset too
        if all(text[at::_ISO_CHARACTERS] == mark * len(cells) for at, mark in _ISO_MARKS.items()):
            found = np.array(clocks, "datetime64[s]")
            ends = Labels.of([cell[_ISO_CHARACTERS:] or " " for cell in cells])
            texts = {n: f"{EPOCH.isoformat()}{end}" for n, end in enumerate(ends.names)}
            rest_s, offset_s = _seconds(parse_times(texts, Path(), comparable=False).values())
            is_plain = (rest_s < 1).all() and len({*np.isnan(offset_s)}) == 1
            if is_plain and ((_ISO_YEARS[0] <= found) & (found < _ISO_YEARS[1])).all():
                return found.astype(np.int64) + rest_s[ends.codes], offset_s[ends.codes]
    return None


def _seconds(times: Iterable[datetime | None]) -> tuple[Floats, Floats]:
    """Each time by its own clock, and its zone's offset. NaN stands for what is not known."""
    clocks, offsets = [], []
    for time in times:
        clocks.append((time.replace(tzinfo=None) - EPOCH).total_seconds() if time else np.nan)
        offset = time.utcoffset() if time else None
        offsets.append(np.nan if offset is None else offset.total_seconds())
    return np.array(clocks, float), np.array(offsets, float)


def _offsets_s(clocks_s: Floats, clock: tzinfo, zone: tzinfo) -> Floats:
    """The offset of `zone` at each of these readings of `clock`."""
    quarters, places = np.unique(np.nan_to_num(clocks_s) // _QUARTER_HOUR_S, return_inverse=True)
    times = (EPOCH + timedelta(seconds=each * _QUARTER_HOUR_S) for each in quarters.tolist())
    found: Floats = _seconds(time.replace(tzinfo=clock).astimezone(zone) for time in times)[1]
    return found[places]
