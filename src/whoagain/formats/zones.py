"""Time zones, for call records whose times name none."""

import logging
import re
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from difflib import get_close_matches
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

from whoagain.errors import UsageError

MAX_OFFSET = timedelta(hours=14)

_OFFSET = re.compile(r"(?:utc|gmt)?_?([+-])(\d\d?)(?::?([0-5]\d))?")
_QUARTER_HOUR_S = 900  # every zone's offset is a multiple of it

_logger = logging.getLogger(__name__)


def zone_named(given: str | tzinfo | None) -> tzinfo | None:
    """By its IANA name, in any case, or by its offset. UTC+2 is two hours ahead."""
    if given is None or isinstance(given, tzinfo):
        return given
    name = "_".join(str(given).casefold().replace("\u2212", "-").split())
    if name in ("utc", "gmt", "z"):
        return UTC
    if match := _OFFSET.fullmatch(name):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        if offset <= MAX_OFFSET:
            return timezone(-offset if match[1] == "-" else offset)
    known = {each.casefold(): each for each in sorted(available_timezones())}
    if name in known:
        return ZoneInfo(known[name])
    near = [key for key in known if key.endswith(f"/{name}")]
    near += get_close_matches(name, known, 1, 0.8)
    example = known[near[0]] if near else "America/New_York"
    raise UsageError(f"unknown time zone {given!r}; give one such as {example}, UTC or +02:00")


def in_zone(
    times: Mapping[int, datetime], zone: tzinfo, source: Path, moments_s: Mapping[int, int]
) -> dict[int, datetime]:
    """Each time that has no zone gets this one's offset on its day.

    Where the clocks change, a time has two readings. One of `moments_s`, the rough Unix times of
    some rows, chooses between them.
    """
    found, doubted = dict(times), []
    for row, time in times.items():
        if time.tzinfo is None:
            # Python subtracts two times of one zone by the clock, so only the offset is kept.
            offsets = (time.replace(tzinfo=zone, fold=n).utcoffset() for n in (time.fold, 1))
            first, second = (time.replace(tzinfo=timezone(each or timedelta())) for each in offsets)
            moment_s = moments_s.get(row, first.timestamp())
            found[row] = min(first, second, key=lambda each: abs(each.timestamp() - moment_s))
            if first != second and row not in moments_s:
                doubted.append(row)
    if doubted:
        _logger.warning(
            "%s: row %d: the clocks of %s repeat or skip %s, so it is read as %s (%d such rows)",
            *(source, doubted[0], zone, times[doubted[0]], found[doubted[0]], len(doubted)),
        )
    return found


def check_zone(times: Mapping[int, datetime], moments_s: Mapping[int, int], source: Path) -> None:
    """Warn if most times, as they are read, are another zone's clock at those Unix times."""
    rows = times.keys() & moments_s.keys()
    errors = {row: round((times[row].timestamp() - moments_s[row]) / 60) * 60 for row in rows}
    for error_s, count in Counter(errors.values()).most_common(1):
        is_offset = error_s % _QUARTER_HOUR_S == 0 and 0 < abs(error_s) <= 2 * MAX_OFFSET.seconds
        if is_offset and 2 * count > len(rows):
            time = times[min(row for row in rows if errors[row] == error_s)]
            read = (time if time.tzinfo else time.astimezone()).utcoffset() or timedelta()
            if abs(true := read + timedelta(seconds=error_s)) <= MAX_OFFSET:
                _logger.warning(
                    "%s: by its uniqueids the times are in %s, but they are read as %s; "
                    "name their zone with --timezone",
                    *(source, timezone(true), timezone(read)),
                )
