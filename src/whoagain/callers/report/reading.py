"""Read the table that `link` writes, perhaps after a spreadsheet has saved it again."""

from pathlib import Path

from whoagain.callers.report.calls import Leg
from whoagain.cells import outcome
from whoagain.errors import InputError
from whoagain.formats.dates import DateOrder, parse_times
from whoagain.formats.source import Source
from whoagain.formats.tables import Row, read_table, unguarded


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
