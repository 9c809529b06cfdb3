"""Asterisk's two Master.csv files. They have no header, and their last columns depend on settings.

The orders are those of cdr/cdr_csv.c and of the mapping in cdr_custom.conf.sample.
"""

import re
from collections.abc import Sequence

from whoagain.formats.source import Source
from whoagain.formats.tables import Table, column_key, read_records, table_of

_FIXED = (
    *("accountcode", "src", "dst", "dcontext", "clid", "channel", "dstchannel", "lastapp"),
    *("lastdata", "start", "answer", "end", "duration", "billsec", "disposition", "amaflags"),
)
_CUSTOM = (
    *("clid", "src", "dst", "dcontext", "channel", "dstchannel", "lastapp", "lastdata", "start"),
    *("answer", "end", "duration", "billsec", "disposition", "amaflags", "accountcode"),
)
_NEWER = ("peeraccount", "linkedid", "sequence")
_DISPOSITIONS = {"ANSWERED", "NO ANSWER", "BUSY", "FAILED", "CONGESTION", "CANCEL", "UNKNOWN"}
_AMA_FLAGS = {"DOCUMENTATION", "BILLING", "OMIT", "DEFAULT", "UNKNOWN", "0", "1", "2", "3"}
_UNIQUE_ID = re.compile(r"(.+-)?(\d{9,10})([.,]\d+)?")


def is_asterisk(table: Table) -> bool:
    return {"src", "dst"} <= set(table.header) and bool(table.first_of(("uniqueid", "dcontext")))


def unique_id_times(table: Table) -> dict[int, int]:
    """By row, the Unix time at which its channel was made: a uniqueid begins with it."""
    ids = {row.number: _UNIQUE_ID.fullmatch(row.cells.get("uniqueid", "")) for row in table.rows}
    return {row: int(id_[2]) for row, id_ in ids.items() if id_ and id_[3]}


def read_master(source: Source) -> Table | None:
    """None if it is another table, or has Asterisk's own headings and so reads like any other."""
    found = read_records(source, lambda cells: bool(_order_of(cells)))
    if found is None:
        return None
    place, rows = found
    first = next(index for index, (_, cells) in enumerate(rows) if _order_of(cells))
    order = _order_of(rows[first][1])
    above = [(number, cells) for number, cells in rows[:first] if all(cells[1:3]) and cells[15:]]
    number, headings = above[-1] if above else (0, [])
    keys = [column_key(heading) for heading in headings]
    if {"src", "dst"} <= set(keys):
        return None
    # A restart with other settings changes the number of columns part way through the file.
    records = [(number, cells) for number, cells in rows[first:] if cells[9:]]
    if keys[len(_FIXED) :]:
        return table_of(source, place, number, [*order, *headings[len(order) :]], records)
    if order == _CUSTOM:
        header = [*order, "uniqueid", "userfield", "sequence"]
        return table_of(source, place, number, header, ((n, _mended(own)) for n, own in records))
    header = [*order, "uniqueid", "userfield", *_NEWER]
    return table_of(source, place, number, header, ((n, _full(cells)) for n, cells in records))


def _order_of(cells: Sequence[str]) -> tuple[str, ...]:
    """The columns that a record begins with. Empty if the row is no record."""
    for order in (_FIXED, _CUSTOM) if len(cells) >= len(_FIXED) else ():
        own = {key: cell.strip().upper() for key, cell in zip(order, cells, strict=False)}
        is_coded = own["disposition"] in _DISPOSITIONS and own["amaflags"] in _AMA_FLAGS
        if is_coded and "/" in own["channel"]:
            return order
    return ()


def _full(cells: list[str]) -> list[str]:
    """The row as it would be with every optional column switched on."""
    fixed, tail = cells[: len(_FIXED)], [cell.strip() for cell in cells[len(_FIXED) :]]
    while tail and not tail[-1]:  # a spreadsheet pads short rows; a sequence is never blank
        tail.pop()
    older, newer = (tail[:-3], tail[-3:]) if 3 <= len(tail) <= 5 else (tail[:2], tail[2:])
    if len(older) == 1 and not _UNIQUE_ID.fullmatch(older[0]):
        older = ["", *older]
    return _mended(fixed + [*older, "", ""][:2] + newer)


def _mended(cells: list[str]) -> list[str]:
    """A spreadsheet may have given the ids a decimal comma."""
    fixed, tail = cells[: len(_FIXED)], cells[len(_FIXED) :]
    return fixed + [cell.replace(",", ".") if _UNIQUE_ID.fullmatch(cell) else cell for cell in tail]
