"""Positions on a timeline and on a waterfall chart, in percent of their width."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate
from math import ceil

from whoagain.store.queries import Caller, StoredCall

_TICKS = 5
_DAY = timedelta(days=1)
_UNDATED_PLACES = 20
_SMALLEST_WATERFALL = 4.0  # so that weak evidence looks weak


@dataclass(frozen=True)
class Timeline:
    """One axis for all the callers on a page. Calls stand at the time on their own clock."""

    start: datetime | None = None
    step: timedelta = _DAY

    @classmethod
    def of(cls, callers: Sequence[Caller]) -> "Timeline":
        days = [time.date() for caller in callers for time in caller.times]
        if not days:
            return cls()
        span = max(days) - min(days) + _DAY
        unit = timedelta(hours=1) if span == _DAY else _DAY
        return cls(datetime.fromordinal(min(days).toordinal()), unit * ceil(span / unit / _TICKS))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        if self.start is None:
            return []
        is_long = self.step > 60 * _DAY
        usual = "%H:%M" if self.step < _DAY else "%b %Y" if is_long else "%d %b"
        first = "%b %Y" if is_long else "%d %b %Y"
        steps = range(min(_TICKS, (datetime.max - self.start) // self.step + 1))
        return [
            (100 * n / _TICKS, (self.start + n * self.step).strftime(usual if n else first))
            for n in steps
        ]

    def dots(self, caller: Caller) -> list[tuple[float, StoredCall]]:
        """Of calls that fall on one spot, the least sure. With no times, they stand in a row."""
        calls = [row for row in caller.calls if row.leg_of is None]
        if self.start is None:
            places = max(_UNDATED_PLACES, len(calls))
            placed = [((n + 0.5) / places, row) for n, row in enumerate(calls)]
        else:
            placed = [
                ((row.call.time.replace(tzinfo=None) - self.start) / (_TICKS * self.step), row)
                for row in calls
                if row.call.time
            ]
        placed.sort(key=lambda pair: -(pair[1].probability or 0))
        return [*{round(200 * share) / 2: row for share, row in placed}.items()]


@dataclass(frozen=True)
class Bar:
    name: str
    weight: float
    left: float
    width: float
    end: float


@dataclass(frozen=True)
class Waterfall:
    """Each bar starts where the last ended. `total` runs from `zero`, even odds, to their sum."""

    zero: float
    bars: list[Bar]
    total: Bar

    @classmethod
    def of(cls, evidence: Mapping[str, float]) -> "Waterfall":
        sums = [*accumulate(evidence.values(), initial=0.0)]
        lowest = min(*sums, -_SMALLEST_WATERFALL)
        scale = 100 / (max(*sums, _SMALLEST_WATERFALL) - lowest)

        def bar(name: str, start: float, end: float) -> Bar:
            left, width, to = min(start, end) - lowest, abs(end - start), end - lowest
            return Bar(name, end - start, *(round(each * scale, 2) for each in (left, width, to)))

        bars = [*map(bar, evidence, sums, sums[1:])]
        return cls(round(-lowest * scale, 2), bars, bar("total", 0, sums[-1]))
