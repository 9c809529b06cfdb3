"""The columns of a call table: which plays which role, and what its cells say of each call.

Headings are as `column_key` spells them, and values are by row number.
"""

import logging
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo
from typing import TypeVar

from whoagain.cells import has_thousands_dots, is_blank, narrow, seconds, whole, yes_or_no
from whoagain.errors import InputError, UsageError
from whoagain.formats.asterisk import is_asterisk, unique_id_times
from whoagain.formats.dates import DateOrder, DateOrderError, parse_times
from whoagain.formats.headings import HEADINGS, dialled_headings, headings_of, is_certain, is_origin
from whoagain.formats.phones import parse_numbers
from whoagain.formats.tables import Row, Table, chosen_heading, column_key
from whoagain.formats.zones import check_zone, in_zone

_Value = TypeVar("_Value")


_DATE_COLUMNS = ("date", "calldate", "startdate", "dateofcall", "day", "datum", "fecha")
_CLOCK = re.compile(r"\d\d?([:.]\d\d){1,2}(\.\d+)? ?([A-Za-z. ]*|[+-][\d:]+)|\d\d? ?[APap][Mm]")
_DAY_FRACTION = re.compile(r"0([.,]\d+)?")
_GROUPED = re.compile(r"[1-9][\d.,]*")
_UNITS_S = {"ms": 0.001, "milliseconds": 0.001, "min": 60, "mins": 60, "minutes": 60}
_UNIT = re.compile(
    r"\([^()]*\)|\[[^][]*\]|(in )?(m?s|secs?|(milli)?seconds|mins?|minutes|utc|gmt)"
    r"|(y{2,4}|mm|dd)[-./][-./ymdhs: ]+( ?utc| ?gmt)?|(hh?:)?mm:ss|hh?:mm|y(es)?/no?|text",
    re.IGNORECASE,
)
_UNANSWERED = {"noanswer", "busy", "failed", "congestion", "cancel", "canceled", "missed"}


_logger = logging.getLogger(__name__)


def checked_roles(chosen: Mapping[str, str]) -> dict[str, str]:
    roles = {column_key(role): role for role in HEADINGS}
    for role in chosen:
        if column_key(role) not in roles:
            raise UsageError(f"unknown column role {role!r}; the roles are {', '.join(HEADINGS)}")
    return {roles[column_key(role)]: chosen_heading(each) for role, each in chosen.items()}


@dataclass(frozen=True)
class Columns:
    """`chosen` maps a role to the user's heading, or to "" if the role is not to be read.

    `units` has the cells of a row of units under the header, spelt as headings are.
    `used` gathers the columns that each role was read from.
    """

    table: Table
    chosen: Mapping[str, str]
    units: Mapping[str, str] = field(default_factory=dict)
    used: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, chosen: Mapping[str, str]) -> "Columns":
        first = {key: narrow(c) for key, c in table.rows[0].cells.items() if not is_blank(c)}
        if not (first and table.rows[1:] and all(map(_UNIT.fullmatch, first.values()))):
            return cls(table, chosen)
        units = {key: column_key(cell) for key, cell in first.items()}
        return cls(replace(table, rows=table.rows[1:]), chosen, units)

    def __post_init__(self) -> None:
        for heading in filter(None, self.chosen.values()):
            self._key(heading)

    def keys(self, role: str) -> list[str]:
        if role in self.chosen:
            return [self._key(self.chosen[role])] if self.chosen[role] else []
        taken = {column_key(heading) for heading in self.chosen.values()}
        if is_asterisk(self.table):
            taken.add("channel")  # the line, such as SIP/100
        if self.table.first_of(("sid", "callsid")):
            taken.add("status")  # whether Twilio connected the call
        free = set(self.table.header) - taken
        return [key for key in headings_of(role) if key in free]

    def cells(self, key: str) -> dict[int, str]:
        return {row.number: row.cells[key] for row in self.table.rows}

    def heading(self, name: str) -> str:
        """As the table spells it."""
        return self.table.headings[self._key(name)].strip()

    def text(self, role: str) -> dict[int, str]:
        return self.read(role, self.cells)

    def named(self, name: str) -> dict[int, str]:
        """The cells under a heading, or else those of the role with that name."""
        if column_key(name) not in self.table.header and name in HEADINGS and self.keys(name):
            return self.text(name)
        return self.cells(self._key(name))

    def values(self, role: str, parse: Callable[[str], _Value]) -> dict[int, _Value]:
        return self.read(role, lambda key: self.parsed(key, parse))

    def parsed(self, key: str, parse: Callable[[str], _Value]) -> dict[int, _Value]:
        values = {}
        for row in self.table.rows:
            try:
                values[row.number] = parse(row.cells[key])
            except ValueError as error:
                cause = f"row {row.number}: {key} {error}"
                raise InputError(self.table.source.path, cause) from error
        return values

    def read(self, role: str, parse: Callable[[str], dict[int, _Value]]) -> dict[int, _Value]:
        """What `parse` makes of the role's first column that fits, by row number."""
        for key in self.keys(role):
            try:
                self.used[role] = [key]
                return parse(key)
            except InputError as error:
                is_time = isinstance(error, DateOrderError) and key in HEADINGS[role]
                if role in self.chosen or is_certain(role, key) or is_time:
                    raise
                del self.used[role]
                _logger.warning("%s; so the column %r is not read as %s", error, key, role)
        return {}

    def report(self) -> None:
        def spelt(keys: list[str]) -> str:
            return " and ".join(f'"{self.table.headings[key].strip()}"' for key in keys)

        roles = (f"{role} from {spelt(self.used[role])}" for role in HEADINGS if role in self.used)
        _logger.info("%s: %s", self.table.source.path.name, ", ".join(roles) or "no column is read")

    def _key(self, heading: str) -> str:
        if column_key(heading) not in self.table.header:
            names = ", ".join(filter(None, self.table.header))
            cause = f"no column is named {heading!r}; the columns are {names}"
            raise InputError(self.table.source.path, cause)
        return column_key(heading)


def times(columns: Columns, order: DateOrder | None, zone: tzinfo | None) -> dict[int, datetime]:
    """`zone` is that of the times for which neither the cell nor the heading names one."""
    source = columns.table.source.path

    def parse(key: str) -> dict[int, datetime]:
        cells = {row: narrow(cell) for row, cell in columns.cells(key).items()}
        date_key = columns.table.first_of(each for each in _DATE_COLUMNS if each != key)
        if date_key and any(_clock(cell) for cell in cells.values()):
            days = parse_times(columns.cells(date_key), source, order)
            clocks = {row: _clock(at) or at for row, at in cells.items() if not is_blank(at)}
            cells = {row: f"{day.date()} {clocks.get(row, '')}" for row, day in days.items()}
            columns.used["time"].insert(0, date_key)
        own_zone = UTC if (key + columns.units.get(key, "")).endswith(("utc", "gmt")) else zone
        found = parse_times(cells, source, order, comparable=own_zone is None)
        moments_s = unique_id_times(columns.table)
        found = in_zone(found, own_zone, source, moments_s) if own_zone else found
        check_zone(found, moments_s, source)
        return found

    return columns.read("time", parse)


def _clock(cell: str) -> str | None:
    """The cell as a time of day, if it is one without a date."""
    if _DAY_FRACTION.fullmatch(cell):
        count = min(round(float(cell.replace(",", ".")) * 86_400), 86_399)
        return f"{count // 3600}:{count // 60 % 60:02}:{count % 60:02}"
    return cell if _CLOCK.fullmatch(cell) else None


def durations(columns: Columns) -> dict[int, float | None]:
    def parse(key: str) -> dict[int, float | None]:
        named = columns.units.get(key, key)
        unit_s = next((each for unit, each in _UNITS_S.items() if named.endswith(unit)), 1)
        is_grouped = unit_s <= 1 and has_thousands_dots(columns.cells(key).values())

        def scaled(cell: str) -> float | None:
            cell = narrow(cell)
            count = seconds(
                cell.replace(".", "") if is_grouped and _GROUPED.fullmatch(cell) else cell
            )
            return count if count is None or re.search("[:hms]", cell) else count * unit_s

        return columns.parsed(key, scaled)

    return columns.read("duration", parse)


def consents(columns: Columns) -> dict[int, bool]:
    """Where there is a column for it, a blank is no consent."""
    if not columns.keys("consent") and "consent" not in columns.chosen:
        for key in columns.table.header:
            if re.search("consent|opt(ed)?(in|out)$", key):
                _logger.warning(
                    "%s: the column %r is not read; if yes in it allows a voiceprint, "
                    "give --column consent=%s",
                    *(columns.table.source.path, key, key),
                )
    return columns.values("consent", lambda cell: bool(yes_or_no(cell)))


def numbers(columns: Columns, ids: Mapping[int, str], linked: Mapping[int, str]) -> dict[int, str]:
    """The customer's number, which for an outbound call is the one that was dialled."""
    table, keys = columns.table, columns.keys("number")
    if not keys:
        return {}
    cells = columns.cells(keys[0])
    columns.used["number"] = keys[:1]
    if "number" in columns.chosen or not is_origin(keys[0]):
        return parse_numbers(cells, table.source.path)
    dialled, asterisk = table.first_of(dialled_headings()), is_asterisk(table)
    direction = table.first_of(("direction", "calldirection")) or "direction"
    for row in table.rows:
        if row.cells.get(direction, "").casefold().startswith(("out", "trunking-term")) or (
            asterisk and _dials_out(row)
        ):
            cells[row.number] = row.cells[dialled] if dialled else ""
            columns.used["number"] = [keys[0], *filter(None, [dialled])]
        elif not cells[row.number]:
            cells[row.number] = row.cells.get("clid", "")
    found = parse_numbers(cells, table.source.path)
    # Twilio calls the leg that rings an agent outbound too, but its customer is its parent's.
    rows_by_id = {call_id: row for row, call_id in ids.items()}
    for row in table.rows:
        parent = (
            rows_by_id.get(linked.get(row.number, "")) if row.cells.get("parentcallsid") else None
        )
        if parent is not None and parent not in found:
            found.pop(row.number, None)
        elif parent is not None and found[parent].isdecimal():
            found[row.number] = found[parent]
    return found


def _dials_out(row: Row) -> bool:
    """Asterisk records no direction, but an extension is short and an outside number long."""
    inside = re.fullmatch(r"\d{2,5}", row.cells["src"]) or (
        row.cells.get("dcontext") == "from-internal"
    )
    return bool(inside and re.fullmatch(r"\+?\d{7,}", row.cells["dst"]))


def unanswered(table: Table) -> set[int]:
    """By Asterisk's disposition, or by Twilio's status."""
    keys = ["disposition", "calldisposition", "callstatus"]
    key = table.first_of(keys + ["status"] * bool(table.first_of(("sid", "callsid"))))
    return {row.number for row in table.rows if key and column_key(row.cells[key]) in _UNANSWERED}


def linked_ids(columns: Columns, ids: Mapping[int, str]) -> dict[int, str]:
    """The id of the first leg, for each row that names a leg, is named by one or shares its id."""
    named = {row: cell for row, cell in columns.text("linked_id").items() if not is_blank(cell)}
    spelt = {whole(call_id): call_id for call_id in ids.values()}
    named = {row: spelt.get(whole(cell), cell) for row, cell in named.items()}
    parents: dict[str, str] = {}

    def first(leg: str) -> str:
        while leg in parents:
            parents[leg] = leg = parents.get(parents[leg], parents[leg])
        return leg

    for row, parent in named.items():
        if row in ids and (child := first(ids[row])) != (top := first(parent)):
            parents[child] = top
    firsts = {row: first(ids.get(row) or named[row]) for row in ids.keys() | named.keys()}
    legs = Counter(firsts.values())
    return {row: leg for row, leg in firsts.items() if row in named or legs[leg] > 1}
