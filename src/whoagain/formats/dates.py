"""Read a column of dates and times, deciding once whether the day or the month comes first."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Literal

from dateutil import parser

from whoagain.cells import is_blank, narrow
from whoagain.errors import InputError
from whoagain.formats.zones import MAX_OFFSET

DateOrder = Literal["dmy", "mdy"]

_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])\.?,?")
_YEAR_FIRST = re.compile(r"(\d{4})([./-])(\d\d?)\2(\d\d?)(?!\d)[T_,-]?")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[T_ -]?(\d\d)(\d\d)(\d\d)?(?!\d)(.*))?")
_CLOCK = re.compile(r"(\d\d?)([:.h-])(\d\d)(?:\2(\d\d))?(?!\d)(.*)")
_RFC_2822 = re.compile(r"\w{3}, \d\d? \w{3} \d{4} \d\d:\d\d:\d\d \+\d{4}")
_EXCEL_EPOCH = datetime(1899, 12, 30)
_YEARS = range(1970, 2100)
_ZONE_HOURS = {
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"AKST": -9, "AKDT": -8, "HST": -10, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2},
    **{"EET": 2, "EEST": 3, "MSK": 3, "SAST": 2, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9},
    **{"AWST": 8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}

_logger = logging.getLogger(__name__)


class DateOrderError(InputError):
    """The cells are dates, but which part is the day cannot be told."""


def parse_times(
    cells: Mapping[int, str], source: Path, order: DateOrder | None = None, comparable: bool = True
) -> dict[int, datetime]:
    """Times by row number, less the blank cells. If `comparable`, all have a zone or none has."""
    texts = {
        row: " ".join(narrow(cell).split()) for row, cell in cells.items() if not is_blank(cell)
    }
    order = order or _order(texts, source)
    times = {}
    for row, text in texts.items():
        try:
            times[row] = _time(text, order)
        except (ValueError, ArithmeticError) as error:
            how = f", read as {order}" if _YEAR_LAST.search(text) else ""
            cause = f"row {row}: {text!r} is not a date and time like 2024-05-31 14:30{how}"
            raise InputError(source, cause) from error
    return _comparable(times, texts, source) if comparable else times


def _order(texts: Mapping[int, str], source: Path) -> DateOrder:
    dates = {row: match for row, text in texts.items() if (match := _YEAR_LAST.search(text))}
    parts = {row: (int(date[1]), int(date[3])) for row, date in dates.items()}

    def doubt(row: int, why: str) -> InputError:
        return DateOrderError(source, f"row {row}: {texts[row]!r} {why}")

    # In 24/05/01, 24/05/02 it is surely not the year that changes from call to call.
    lasts = {date[4] for date in dates.values()}
    if len(lasts) > 1 and max(map(len, lasts)) == 2 and len({a for a, _ in parts.values()}) == 1:
        raise doubt(min(dates), "may have its year first; write it in full, or give --date-order")
    day_first = [row for row, (first, second) in parts.items() if second <= 12 < first]
    month_first = [row for row, (first, second) in parts.items() if first <= 12 < second]
    if day_first and month_first:
        other = f"row {month_first[0]}, {texts[month_first[0]]!r}, has the month first"
        raise doubt(day_first[0], f"has the day first, but {other}")
    if day_first or month_first:
        return "dmy" if day_first else "mdy"
    for row, (first, second) in parts.items():
        # Countries that write dates with dots all put the day before the month.
        if first != second and max(first, second) <= 12 and dates[row][2] != ".":
            raise doubt(row, "may have the day or the month first; give --date-order dmy|mdy")
    return "dmy"


def _time(text: str, order: DateOrder) -> datetime:
    # dateutil reads GMT+2 as two hours behind, and stops at "(Pacific Daylight Time)".
    text = re.sub(r"(?:GMT|UTC) ?(?=[+-]\d)| ?(?:\([\w ]+\)|\[[\w/]+\]|Uhr)$", "", text)
    if match := _COMPACT.fullmatch(text):
        year, month, day, hour, minute, second, rest = match.groups("00")
        clock = f"{hour}:{minute}:{second}{rest}" if match[4] else ""
        time = _on_day(year, month, day, clock)
    elif re.fullmatch(r"\d+([.,]\d+)?", text):
        time = _counted(float(text.replace(",", ".")))
    elif match := _YEAR_FIRST.match(text):
        time = _on_day(match[1], match[3], match[4], text[match.end() :])
    elif match := _YEAR_LAST.search(text):
        day, month = (match[1], match[3]) if order == "dmy" else (match[3], match[1])
        year = match[4] if len(match[4]) == 4 else ("20" if match[4] < "70" else "19") + match[4]
        time = _on_day(year, month, day, text[: match.start()] + text[match.end() :])
    elif _RFC_2822.fullmatch(text):
        time = parsedate_to_datetime(text)
    elif re.search(r"[A-Za-z]{3}", text):
        time = _worded(text)
    else:
        raise ValueError("no known form")
    if time.year not in _YEARS or abs(time.utcoffset() or timedelta()) > MAX_OFFSET:
        raise ValueError("out of range")
    return time


def _counted(count: float) -> datetime:
    """Excel's days, or Unix seconds, milliseconds, microseconds or nanoseconds."""
    if count < 1e5:
        return _EXCEL_EPOCH + timedelta(seconds=round(count * 86_400))
    while 1e11 < count < 1e20:
        count /= 1000
    if not 1e8 <= count <= 1e11:
        raise ValueError("out of range")
    return datetime.fromtimestamp(count, UTC)


def _on_day(year: str, month: str, day: str, clock: str) -> datetime:
    date, clock = datetime(int(year), int(month), int(day)), clock.strip(" ,")
    if not clock:
        return date
    if match := _CLOCK.fullmatch(clock.removeprefix("- ")):
        clock = f"{match[1]:0>2}:{match[3]}:{match[4] or '00'}{match[5]}"
        with suppress(ValueError):  # many times quicker than dateutil
            return datetime.fromisoformat(f"{date.date()} {clock}")
    return _worded(f"{date.date()} {clock}")


def _worded(text: str) -> datetime:
    """dateutil fills a missing part from its default, so a second default shows the gap."""
    time: datetime = parser.parse(text, default=datetime(4, 1, 1), tzinfos=_zone)
    if 1 in (time.month, time.day):
        again = parser.parse(text, default=datetime(4, 3, 8), tzinfos=_zone)
        if again.date() != time.date():
            raise ValueError("part of the date is missing")
    return time


def _zone(name: str | None, offset_s: int | None) -> timezone | None:
    """A name with several meanings, such as IST, leaves the time local."""
    if offset_s is not None:
        return timezone(timedelta(seconds=offset_s))
    return timezone(timedelta(hours=_ZONE_HOURS[name])) if name in _ZONE_HOURS else None


def _comparable(
    times: dict[int, datetime], texts: Mapping[int, str], source: Path
) -> dict[int, datetime]:
    zones = {time.tzinfo for time in times.values() if time.tzinfo}
    row = next((row for row, time in times.items() if not time.tzinfo), None)
    if row is None or not zones:
        return times
    lack = f"row {row}: {texts[row]!r} has no time zone"
    if len(zones) > 1:
        raise InputError(source, f"{lack}, and other rows have several; give it an offset")
    zone = zones.pop()
    _logger.warning("%s: %s, so it is taken as %s like the other rows", source, lack, zone)
    return {row: time.replace(tzinfo=zone) for row, time in times.items()}
