"""The columns of a call table: which plays which role, and what its cells say of each call.

Headings are as `column_key` spells them, and values are by row number.
"""

import logging
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from whoagain.cells import is_blank, seconds, whole, yes_or_no
from whoagain.errors import InputError, UsageError
from whoagain.formats.asterisk import is_asterisk
from whoagain.formats.dates import DateOrder, DateOrderError, parse_times
from whoagain.formats.phones import parse_numbers
from whoagain.formats.tables import Row, Table, column_key

# Each role's headings, in order of preference.
HEADINGS = {
    "path": (
        *("path", "filepath", "audiopath", "recordingpath", "audiofile", "recordingfile"),
        *("filename", "file", "recording", "audio", "wav", "folder"),
    ),
    "call_id": ("callid", "uniqueid", "callsid", "sid", "contactid", "id"),
    "time": (
        *("time", "datetime", "starttime", "calltime", "timestamp", "startedat", "callstart"),
        *("starttimeutc", "timeutc", "timestamputc", "initiationtimestamp", "calldate"),
        *("startdate", "date", "start", "started", "when", "datecreated", "createdat", "created"),
    ),
    "duration": (
        *("duration", "durations", "durationsec", "durationsecs", "durationseconds"),
        *("callduration", "durationms", "durationmin", "durationmins", "durationminutes"),
        *("billsec", "seconds", "length"),
    ),
    "number": (
        *("callernumber", "phonenumber", "customernumber", "customerphone", "callerphone"),
        *("callerid", "calleridnum", "callingnumber", "fromnumber", "ani", "phone", "telephone"),
        *("tel", "msisdn", "from", "src", "clid", "cli", "number"),
    ),
    "success": (
        *("success", "successful", "succeeded", "callsuccess", "tasksuccess", "resolved"),
        *("solved", "outcome", "resolution", "result", "status"),
    ),
    "consent": (
        *("voiceprintconsent", "biometricconsent", "voiceconsent", "consent", "consented"),
        *("hasconsent", "consentgiven"),
    ),
    "transcript": ("transcript", "callertranscript", "transcription", "transcripttext", "text"),
    "channel": ("callerchannel", "customerchannel", "audiochannel", "channel"),
    "linked_id": ("linkedid", "parentcallsid", "parentcallid", "initialcontactid", "parentid"),
}
# These often head something else, so values that do not fit are no error.
_VAGUE = {
    *("start", "started", "when", "created", "seconds", "length", "channel"),
    *("outcome", "resolution", "result", "status"),
}

_Value = TypeVar("_Value")


_DATE_COLUMNS = ("date", "calldate", "startdate", "day", "datum", "fecha")
_CLOCK = re.compile(r"\d\d?([:.]\d\d){1,2}(\.\d+)? ?([A-Za-z. ]*|[+-][\d:]+)|\d\d? ?[APap][Mm]")
_DAY_FRACTION = re.compile(r"0([.,]\d+)?")
_UNITS_S = {"ms": 0.001, "min": 60, "mins": 60, "minutes": 60}


_logger = logging.getLogger(__name__)


def checked_roles(chosen: Mapping[str, str]) -> dict[str, str]:
    roles = {column_key(role): role for role in HEADINGS}
    for role in chosen:
        if column_key(role) not in roles:
            raise UsageError(f"unknown column role {role!r}; the roles are {', '.join(HEADINGS)}")
    return {roles[column_key(role)]: heading.strip() for role, heading in chosen.items()}


@dataclass(frozen=True)
class Columns:
    """`chosen` maps a role to the user's heading, or to "" if the role is not to be read."""

    table: Table
    chosen: Mapping[str, str]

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
        return [key for key in HEADINGS[role] if key in self.table.header and key not in taken]

    def cells(self, key: str) -> dict[int, str]:
        return {row.number: row.cells[key] for row in self.table.rows}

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
                return parse(key)
            except DateOrderError:
                raise
            except InputError as error:
                if role in self.chosen or key not in _VAGUE:
                    raise
                _logger.warning("%s; so the column %r is not read as %s", error, key, role)
        return {}

    def _key(self, heading: str) -> str:
        if column_key(heading) not in self.table.header:
            names = ", ".join(filter(None, self.table.header))
            cause = f"no column is named {heading!r}; the columns are {names}"
            raise InputError(self.table.source.path, cause)
        return column_key(heading)


def times(columns: Columns, order: DateOrder | None) -> dict[int, datetime]:
    source = columns.table.source.path

    def parse(key: str) -> dict[int, datetime]:
        cells = columns.cells(key)
        date_key = columns.table.first_of(each for each in _DATE_COLUMNS if each != key)
        if date_key and any(_clock(cell) for cell in cells.values()):
            days = parse_times(columns.cells(date_key), source, order)
            clocks = {row: _clock(at) or at for row, at in cells.items() if not is_blank(at)}
            cells = {row: f"{day.date()} {clocks.get(row, '')}" for row, day in days.items()}
        return parse_times(cells, source, order)

    return columns.read("time", parse)


def _clock(cell: str) -> str | None:
    """The cell as a time of day, if it is one without a date."""
    if _DAY_FRACTION.fullmatch(cell):
        count = min(round(float(cell.replace(",", ".")) * 86_400), 86_399)
        return f"{count // 3600}:{count // 60 % 60:02}:{count % 60:02}"
    return cell if _CLOCK.fullmatch(cell) else None


def durations(columns: Columns) -> dict[int, float | None]:
    def parse(key: str) -> dict[int, float | None]:
        unit_s = _UNITS_S.get(key.removeprefix("duration"), 1)

        def scaled(cell: str) -> float | None:
            count = seconds(cell)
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
    if "number" in columns.chosen or keys[0] not in ("from", "fromnumber", "src", "clid"):
        return parse_numbers(cells, table.source.path)
    dialled, asterisk = table.first_of(("to", "tonumber", "dst")), is_asterisk(table)
    for row in table.rows:
        if row.cells.get("direction", "").casefold().startswith(("out", "trunking-term")) or (
            asterisk and _dials_out(row)
        ):
            cells[row.number] = row.cells[dialled] if dialled else ""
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
