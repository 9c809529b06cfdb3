"""Read a time in any of the spellings that transcripts have."""

import math
import re
from collections.abc import Iterable
from unicodedata import normalize

_GROUPING = re.compile(r"[ ']|[.,](?=.*[.,])")
_BLANKS = ("", "-", "na", "<na>", "n/a", "nan", "nat", "none", "null")
_MAX_SECONDS = 1e12
_FRAME_RATES = (25, 30, 50, 60, 100, 1000)

_CLOCK = re.compile(r"(?:\d{1,6}:){0,2}-?\d{1,12}(?:\.\d*)?(?:e[-+]?\d\d?)?|\.\d+")
_TIMECODE = re.compile(r"(\d\d?)[:;](\d\d)[:;](\d\d)[:;](\d{2,3})")
_TENTHS = re.compile(r"(\d+:\d\d:\d\d)-(\d)")  # f4transkript
_OF_DAY = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?([ap])m")
_UNITS = re.compile(
    r"(?:pt)?(?:([\d.]+)(?:h|hrs?|hours?))?(?:([\d.]+)(?:m|mins?|minutes?))?"
    r"(?:([\d.]+)(?:s|secs?|seconds?))?(?:([\d.]+)ms)?"
)


def seconds(value: object, unit_s: float = 1.0, frames_per_s: int = 30) -> float | None:
    """From a number, `1,5`, `0:01:02.500`, `00:01:02:12`, `1m 2.5s`, `PT1M2.5S` or `1:02 PM`.

    None for a blank; ValueError for anything else. `unit_s` is that of a bare number.
    """
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return None
    given = normalize("NFKC", str(value)[:50]).strip().casefold().strip("[]()#")
    text = _GROUPING.sub("", given.replace(".m.", "m")).replace(",", ".").removeprefix("0days")
    if text in _BLANKS:
        return None
    try:
        total = _total(_TENTHS.sub(r"\1.\2", text), unit_s, frames_per_s)
    except ValueError:
        raise ValueError(f"{str(value)[:30]!r} is not a time") from None
    if abs(total) > _MAX_SECONDS:
        raise ValueError(f"{text} is too large for a time")
    return round(total, 6)


def _total(text: str, unit_s: float, frames_per_s: int) -> float:
    if _CLOCK.fullmatch(text):
        return _sexagesimal(text.split(":")) if ":" in text else float(text) * unit_s
    if match := _TIMECODE.fullmatch(text):
        return _sexagesimal(match.groups()[:3]) + int(match[4]) / frames_per_s
    if match := _OF_DAY.fullmatch(text):
        hours = int(match[1]) % 12 + 12 * (match[4] == "p")
        return _sexagesimal([hours, match[2], match[3]])
    if match := _UNITS.fullmatch(text):
        return _sexagesimal(match.groups()[:3]) + float(match[4] or 0) / 1000
    raise ValueError(text)


def _sexagesimal(parts: Iterable[str | int | None]) -> float:
    return sum(float(part or 0) * 60.0**power for power, part in enumerate(reversed([*parts])))


def frame_rate(values: Iterable[str]) -> int:
    """A video editor's timecodes do not state their rate: take the lowest usual one that fits."""
    codes = [match for value in values if (match := _TIMECODE.search(value))]
    needed = max((max(int(code[4]) + 1, 30 * (";" in code[0])) for code in codes), default=0)
    return next(rate for rate in _FRAME_RATES if rate >= needed)
