"""The report's charts, as shapes that templates/parts.html draws in the page's colours and font."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, groupby
from math import ceil

from whoagain.reporting.rates import Rate

_WIDTH, _HEIGHT = 320, 210  # narrow, so that the text is still legible on a phone
_LEFT, _RIGHT, _TOP = 38, 314, 14
_AXIS_CHARACTERS = 45
_MAX_NAMES = 15
_MAX_STEPS = 5
_BAR_WIDTH = 0.75
_COLOURS = ("main", "second", "third", "fourth", "fifth")  # variables of report.css
# For a page that is printed in grey: the legend's character, and its outline around a point.
_MARKERS = {
    "\u25cf": "m-2.5 0a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0-5 0z",
    "\u25a0": "m-2.5-2.5h5v5h-5z",
    "\u25b2": "m0-3l3 5.5h-6z",
    "\u25c6": "m0-3.5l3.5 3.5-3.5 3.5-3.5-3.5z",
    "\u25bc": "m0 3l3-5.5h-6z",
}
_DOT, _SQUARE, *_ = _MARKERS


@dataclass(frozen=True)
class Shape:
    """`kind` is a class of report.css, and `path` is SVG's path data."""

    kind: str
    colour: str
    path: str


@dataclass(frozen=True)
class Axes:
    """`names` stand side by side above `unit`. The vertical axis runs from zero to `top`."""

    names: Sequence[str]
    unit: str
    top: float

    width, height, left, right = _WIDTH, _HEIGHT, _LEFT, _RIGHT

    @property
    def is_slanted(self) -> bool:
        return len(self.names) * self._widest > _AXIS_CHARACTERS

    @property
    def bottom(self) -> float:
        return _HEIGHT - 21 - 15 * bool(self.unit) - self.is_slanted * min(3.6 * self._widest, 52)

    @property
    def shown_names(self) -> list[tuple[float, str]]:
        step = ceil(len(self.names) / _MAX_NAMES)
        return [(self.x(place), name) for place, name in enumerate(self.names) if not place % step]

    def x(self, place: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (place + 0.7) / (len(self.names) + 0.4), 1)

    def y(self, value: float) -> float:
        return round(self.bottom - (self.bottom - _TOP) * value / self.top, 1)

    def point(self, place: float, value: float) -> str:
        return f"{self.x(place)} {self.y(value)}"

    @property
    def _widest(self) -> int:
        return max(map(len, self.names))


@dataclass(frozen=True)
class Chart:
    """`ticks` have a value and its label. `legend` has a name, a colour and a marker."""

    title: str
    axes: Axes
    ticks: Sequence[tuple[float, str]]
    shapes: Sequence[Shape]
    legend: Sequence[tuple[str, str, str]] = ()


def bars(title: str, names: Sequence[str], series: Mapping[str, Sequence[int]], unit: str) -> Chart:
    """The series are stacked."""
    axes = Axes(names, unit, 1.05 * max(1, *map(sum, zip(*series.values(), strict=True))))
    shapes, below = [], [0] * len(names)
    for heights, colour in zip(series.values(), _COLOURS, strict=False):
        for place, height in enumerate(heights):
            corner = axes.point(place - _BAR_WIDTH / 2, below[place])
            right, low = axes.x(place + _BAR_WIDTH / 2), axes.y(below[place])
            below[place] += height
            shapes.append(Shape("bar", colour, f"M{corner}V{axes.y(below[place])}H{right}V{low}z"))
    ticks = [(value, _short(value)) for value in _round_values(axes.top)]
    legend = [(name, colour, _SQUARE) for name, colour in zip(series, _COLOURS, strict=False)]
    return Chart(title, axes, ticks, shapes, legend if len(series) > 1 else ())


def shares(
    title: str, names: Sequence[str], rates: Sequence[Rate], unit: str, top: float | None = None
) -> Chart:
    """A dot for each rate: on a line that spans its interval, or hollow if it has none."""
    highest = max((each.interval or (0, each.share or 0))[1] for each in rates)
    axes, shapes = Axes(names, unit, top or _top_share(highest)), []
    for place, each in enumerate(rates):
        if interval := each.interval:
            path = f"M{axes.point(place, interval[0])}V{axes.y(interval[1])}"
            shapes.append(Shape("range", _COLOURS[0], path))
        if each.share is not None:
            path = f"M{axes.point(place, each.share)}{_MARKERS[_DOT]}"
            shapes.append(Shape("solid" if interval else "hollow", _COLOURS[0], path))
    return Chart(title, axes, _percent_ticks(axes.top), shapes)


def lines(title: str, names: Sequence[str], series: Mapping[str, Sequence[Rate | None]]) -> Chart:
    """The first five series. A rate that is too small to judge is hollow."""
    legend = [*zip(series, _COLOURS, _MARKERS, strict=False)]
    highest = max((each.share or 0 for name, *_ in legend for each in series[name] if each))
    axes = Axes(names, "", _top_share(highest))
    shapes = [shape for name, *style in legend for shape in _line(axes, series[name], *style)]
    return Chart(title, axes, _percent_ticks(axes.top), shapes, legend)


def _line(axes: Axes, rates: Sequence[Rate | None], colour: str, marker: str) -> Iterator[Shape]:
    """It breaks where a rate is missing."""
    points = [each and axes.point(place, each.share or 0) for place, each in enumerate(rates)]
    for is_known, run in groupby(points, bool):
        if is_known:
            yield Shape("line", colour, "M" + "L".join(map(str, run)))
    for point, each in zip(points, rates, strict=True):
        if each:
            kind = "hollow" if each.is_too_small else "solid"
            yield Shape(kind, colour, f"M{point}{_MARKERS[marker]}")


def _top_share(highest: float) -> float:
    return min(max(1.1 * highest, 0.05), 1)


def _percent_ticks(top: float) -> list[tuple[float, str]]:
    return [(percent / 100, f"{percent}%") for percent in _round_values(100 * top)]


def _round_values(top: float) -> range:
    """From zero to at most `top`, in steps of 1, 2 or 5 times a power of ten."""
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    return range(0, int(top) + 1, next(step for step in steps if top <= _MAX_STEPS * step))


def _short(value: int) -> str:
    if value >= 10**6:
        return f"{value / 10**6:g}M"
    return f"{value / 1000:g}k" if value >= 1000 else str(value)
