"""Asterisk's Master.csv, which has no header and whose last columns depend on its settings."""

import re
from collections.abc import Sequence

from whoagain.formats.source import Source
from whoagain.formats.tables import Table, column_key, read_records, table_of

_FIXED = (
    *("accountcode", "src", "dst", "dcontext", "clid", "channel", "dstchannel", "lastapp"),
    *("lastdata", "start", "answer", "end", "duration", "billsec", "disposition", "amaflags"),
)
_NEWER = ("peeraccount", "linkedid", "sequence")
_DISPOSITIONS = {"ANSWERED", "NO ANSWER", "BUSY", "FAILED", "CONGESTION", "CANCEL", "UNKNOWN"}
_AMA_FLAGS = {"DOCUMENTATION", "BILLING", "OMIT", "DEFAULT", "UNKNOWN", "0", "1", "2", "3"}
_UNIQUE_ID = re.compile(r"(.+-)?\d{9,10}([.,]\d+)?")


def is_asterisk(table: Table) -> bool:
    return {"src", "dst"} <= set(table.header) and bool(table.first_of(("uniqueid", "dcontext")))


def read_master(source: Source) -> Table | None:
    """None if it is another table, or has Asterisk's own headings and so reads like any other."""
    found = read_records(source, _is_record)
    if found is None:
        return None
    place, rows = found
    first = next(index for index, (_, cells) in enumerate(rows) if _is_record(cells))
    above = [(number, cells) for number, cells in rows[:first] if all(cells[1:3]) and cells[15:]]
    number, headings = above[-1] if above else (0, [])
    keys = [column_key(heading) for heading in headings]
    if {"src", "dst"} <= set(keys):
        return None
    # A restart with other settings changes the number of columns part way through the file.
    records = [(number, cells) for number, cells in rows[first:] if cells[9:]]
    if keys[len(_FIXED) :]:
        return table_of(source, place, number, [*_FIXED, *keys[len(_FIXED) :]], records)
    header = [*_FIXED, "uniqueid", "userfield", *_NEWER]
    return table_of(source, place, number, header, ((n, _full(cells)) for n, cells in records))


def _is_record(cells: Sequence[str]) -> bool:
    if len(cells) < len(_FIXED):
        return False
    disposition, flag = (cell.strip().upper() for cell in cells[14:16])
    return disposition in _DISPOSITIONS and flag in _AMA_FLAGS and "/" in cells[5]


def _full(cells: list[str]) -> list[str]:
    """The row as it would be with every optional column switched on."""
    fixed, tail = cells[: len(_FIXED)], [cell.strip() for cell in cells[len(_FIXED) :]]
    while tail and not tail[-1]:  # a spreadsheet pads short rows; a sequence is never blank
        tail.pop()
    older, newer = (tail[:-3], tail[-3:]) if 3 <= len(tail) <= 5 else (tail[:2], tail[2:])
    if len(older) == 1 and not _UNIQUE_ID.fullmatch(older[0]):
        older = ["", *older]
    full = [*older, "", ""][:2] + newer
    return fixed + [cell.replace(",", ".") if _UNIQUE_ID.fullmatch(cell) else cell for cell in full]
