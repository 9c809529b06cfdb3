"""What to report on: the window, the period and the groups."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Literal, get_args

from whoagain.errors import InputError, UsageError
from whoagain.formats.dates import DateOrder, parse_times
from whoagain.formats.tables import chosen_heading, column_key, unguarded
from whoagain.formats.zones import zone_named

Every = Literal["week", "month"]

HOUR_S = 3600
DAY_S = 24 * HOUR_S
ROLES = ("time", "success", "number", "account", "name")

_LONGEST_WINDOW_S = 3660 * DAY_S
_UNITS_S = {"w": 7 * DAY_S, "d": DAY_S, "h": HOUR_S, "m": 60}
_LENGTH = r"(\d{1,6}(?:[.,]\d{1,6})?)(w|weeks?|d|days?|h|hrs?|hours?|mins?|minutes?)"
_MONTH = re.compile(r"((?:19|20)\d\d)[-/](0?[1-9]|1[0-2])")
_HAS_CLOCK = re.compile(r"\d[:h]\d\d|T\d|\d ?[ap]m", re.IGNORECASE)


@dataclass(frozen=True)
class ReportOptions:
    """The period runs from `start` up to, but not including, `beyond`.

    `zone` is that of the days, weeks and months, and of the times that name none.
    `columns` maps one of `ROLES` to its heading, or to "" to leave it unread.
    """

    within_s: float = 7 * DAY_S
    by: tuple[str, ...] = ()
    start: datetime | None = None
    beyond: datetime | None = None
    every: Every | None = None
    exclude: frozenset[str] = frozenset()
    zone: tzinfo | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    date_order: DateOrder | None = None

    @classmethod
    def of(
        cls,
        within: str | timedelta = "7d",
        by: str | Iterable[str] = (),
        start: str | date | None = None,
        end: str | date | None = None,
        every: Every | None = None,
        exclude: str | Iterable[str] = (),
        timezone: str | tzinfo | None = None,
        columns: Mapping[str, str] | None = None,
        date_order: DateOrder | None = None,
    ) -> "ReportOptions":
        """From the values as users give them."""
        if every not in (None, *get_args(Every)):
            raise UsageError(f"a trend is by week or by month, not by {every!r}")
        chosen = {column_key(role): chosen_heading(each) for role, each in (columns or {}).items()}
        if unknown := sorted(chosen.keys() - ROLES):
            raise UsageError(
                f"unknown column role {unknown[0]!r}; the roles are {', '.join(ROLES)}"
            )
        headings = {column_key(heading): heading.strip() for heading in _several(by, "by")}
        if "" in headings:
            raise UsageError("--by needs the heading of a column")
        first = None if start is None else _span(start, "--from", date_order)[0]
        beyond = None if end is None else _span(end, "--to", date_order)[1]
        if first and beyond and first.replace(tzinfo=None) >= beyond.replace(tzinfo=None):
            raise UsageError(f"--from {start} is later than --to {end}")
        excluded = frozenset(unguarded(name.strip()) for name in _several(exclude, "exclude"))
        groups, zone = tuple(headings.values()), zone_named(timezone)
        return cls(
            _window_s(within), groups, first, beyond, every, excluded, zone, chosen, date_order
        )


def _several(given: object, argument: str) -> list[str]:
    names = [*given] if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(name, str) for name in names):
        raise UsageError(f"{argument} must be a string or a list of strings, not {given!r}")
    return [*map(str, names)]


def _window_s(within: str | timedelta) -> float:
    text, length_s = re.sub(r"\s", "", str(within).casefold()), 0.0
    if isinstance(within, timedelta):
        length_s = within.total_seconds()
    elif re.fullmatch(f"(?:{_LENGTH})+", text):
        parts = re.findall(f"{_LENGTH}(?![a-z])", text)
        length_s = sum(float(count.replace(",", ".")) * _UNITS_S[unit[0]] for count, unit in parts)
    if not 1 <= length_s <= _LONGEST_WINDOW_S:
        raise UsageError(
            f"--within needs hours or days, such as 24h or 7d, up to ten years; not {within!r}"
        )
    return round(length_s)


def _span(given: str | date, option: str, order: DateOrder | None) -> tuple[datetime, datetime]:
    """The first moment of a month, a day or a time, and the first one after it."""
    text = str(given).strip()
    if month := _MONTH.fullmatch(text):
        first = datetime(int(month[1]), int(month[2]), 1)
        return first, (first + timedelta(days=31)).replace(day=1)
    try:
        if text.isdecimal() and len(text) < 8:  # a year, which would be read as Excel's days
            raise KeyError
        first = parse_times({1: text}, Path(option), order)[1]
    except (InputError, KeyError):
        raise UsageError(
            f"{option} needs a month, a day or a time, such as 2025-03, 2025-03-31 or "
            f"2025-03-31T14:30; not {text!r}"
        ) from None
    return first, first + timedelta(seconds=1 if _HAS_CLOCK.search(text) else DAY_S)


def spelt_length(length_s: float) -> str:
    """Such as `7 days`, `36 hours` or `1 hour`."""
    units = {DAY_S: "day", HOUR_S: "hour", 60: "minute"}
    unit_s = next((each for each in units if length_s % each == 0), 60)
    return f"{length_s / unit_s:g} {units[unit_s]}{'' if length_s == unit_s else 's'}"
