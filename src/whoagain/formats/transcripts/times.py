"""Times as files spell them."""

import math
import re
from unicodedata import normalize

_CLOCK = re.compile(r"(?:\d{1,6}:){0,2}-?\d{1,12}(?:\.\d*)?(?:[eE][-+]?\d\d?)?|\.\d+")
_GROUPING = re.compile(r"[ ']|[.,](?=.*[.,])")
_BLANKS = ("", "na", "n/a", "nan", "none", "null")
_MAX_SECONDS = 1e12


def seconds(value: object, unit_s: float = 1.0) -> float | None:
    """From a number, `1,5` or `0:01:02.500`. None for a blank; ValueError for anything else."""
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return None
    text = _GROUPING.sub("", normalize("NFKC", str(value)[:50]).strip()).replace(",", ".")
    if text.casefold() in _BLANKS:
        return None
    if not _CLOCK.fullmatch(text):
        raise ValueError(f"{str(value)[:30]!r} is not a time")
    parts = reversed(text.split(":"))
    total = sum(float(part) * 60.0**power for power, part in enumerate(parts))
    if abs(total) > _MAX_SECONDS:
        raise ValueError(f"{text} is too large for a time")
    return round(total * (1.0 if ":" in text else unit_s), 6)


def clock(time_s: float | None, decimal_mark: str = ".") -> str:
    whole, ms = divmod(milliseconds(max(time_s or 0, 0)), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{decimal_mark}{ms:03}"


def short_clock(time_s: float | None) -> str:
    """`1:02` or `1:02:03`, for people to read."""
    if time_s is None:
        return ""
    minutes, second = divmod(int(max(time_s, 0)), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{second:02}"
        if minutes >= 60
        else f"{minutes}:{second:02}"
    )


def milliseconds(time_s: float | None) -> int:
    return round((time_s or 0) * 1000)
