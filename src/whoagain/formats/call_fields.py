"""The fields of a call that take more than one cell of its table. Each is by row number."""

import logging
import re
from collections import Counter
from collections.abc import Mapping
from datetime import datetime

from whoagain.cells import is_blank, seconds, whole, yes_or_no
from whoagain.formats.asterisk import is_asterisk
from whoagain.formats.call_columns import Columns
from whoagain.formats.dates import DateOrder, parse_times
from whoagain.formats.phones import parse_numbers
from whoagain.formats.tables import Row

_DATE_COLUMNS = ("date", "calldate", "startdate", "day", "datum", "fecha")
_CLOCK = re.compile(r"\d\d?([:.]\d\d){1,2}(\.\d+)? ?([A-Za-z. ]*|[+-][\d:]+)|\d\d? ?[APap][Mm]")
_DAY_FRACTION = re.compile(r"0([.,]\d+)?")
_UNITS_S = {"ms": 0.001, "min": 60, "mins": 60, "minutes": 60}

_logger = logging.getLogger(__name__)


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
