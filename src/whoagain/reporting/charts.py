"""Charts as inline SVG that takes the page's colours and font, with the same bytes each time."""

import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, nan
from threading import Lock

from markupsafe import Markup, escape
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from whoagain.reporting.rates import Rate

_SIZE_INCHES = (4.4, 2.9)  # narrow, so that the text is still legible on a phone
_AXIS_CHARACTERS = 45
_DRAWING = Lock()  # Matplotlib's settings are the process's, and the server has threads
# Matplotlib takes no CSS variables, so it draws in stand-ins that are replaced afterwards.
_MAIN, _SECOND, _FAINT, _TRACK = "#000001", "#000002", "#000003", "#000004"
_VARIABLES = {_MAIN: "main", _SECOND: "second", _FAINT: "faint", _TRACK: "track"}
_VARIABLES |= {"#000005": "third", "#000006": "fourth", "#000007": "fifth"}
# Each line's marker, for a page that is printed in grey, with the character that the legend shows.
_MARKERS = {"o": "\u25cf", "s": "\u25a0", "^": "\u25b2", "D": "\u25c6", "v": "\u25bc"}
_LINE_COLOURS = (_MAIN, _SECOND, "#000005", "#000006", "#000007")


@dataclass(frozen=True)
class Chart:
    """`legend` has a name, a colour's CSS variable and a marker. The page draws users' text."""

    title: str
    svg: Markup
    legend: Sequence[tuple[str, str, str]] = ()


def bars(title: str, names: Sequence[str], series: Mapping[str, Sequence[int]], unit: str) -> Chart:
    """One or two series, stacked."""

    def draw(axes: Axes) -> None:
        below = [0] * len(names)
        for (label, heights), colour in zip(series.items(), (_MAIN, _SECOND), strict=False):
            axes.bar(range(len(names)), heights, 0.75, bottom=below, color=colour, label=label)
            below = [low + height for low, height in zip(below, heights, strict=True)]
        axes.set_ylim(0, 1.05 * max(below))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
        if len(series) > 1:
            axes.legend(
                loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, labelcolor=_FAINT
            )

    return Chart(title, _figure(title, names, unit, draw))


def shares(
    title: str, names: Sequence[str], rates: Sequence[Rate], unit: str, top: float | None = None
) -> Chart:
    """A dot for each rate: on a line that spans its interval, or hollow if it has none."""

    def draw(axes: Axes) -> None:
        for place, each in enumerate(rates):
            if each.interval:
                axes.plot([place, place], each.interval, color=_MAIN, alpha=0.45, linewidth=2.5)
            if each.share is not None:
                fill = _MAIN if each.interval else "none"
                axes.plot(place, each.share, "o", color=_MAIN, mfc=fill, ms=5, clip_on=False)
        _percent_axis(axes, top)

    return Chart(title, _figure(title, names, unit, draw))


def lines(title: str, names: Sequence[str], series: Mapping[str, Sequence[Rate | None]]) -> Chart:
    """The first five series. A rate that is too small to judge is hollow."""
    styled = [*zip(series, _LINE_COLOURS, _MARKERS, strict=False)]

    def draw(axes: Axes) -> None:
        for name, colour, marker in styled:
            rates = series[name]
            heights = [each.hits / each.calls if each else nan for each in rates]
            axes.plot(heights, color=colour, linewidth=1.5)
            for fill, is_small in ((colour, False), ("none", True)):
                own = [n for n, each in enumerate(rates) if each and each.is_too_small == is_small]
                points = own, [heights[n] for n in own]
                axes.plot(*points, marker, color=colour, mfc=fill, ms=5, clip_on=not own)
        _percent_axis(axes, None)

    legend = [(name, _VARIABLES[colour], _MARKERS[marker]) for name, colour, marker in styled]
    return Chart(title, _figure(title, names, "", draw), legend)


def _percent_axis(axes: Axes, top: float | None) -> None:
    axes.set_ylim(0, top or min(max(1.1 * axes.dataLim.ymax, 0.05), 1))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _figure(title: str, names: Sequence[str], unit: str, draw: Callable[[Axes], None]) -> Markup:
    # The default style undoes a user's matplotlibrc. The salt keeps each chart's ids its own.
    with _DRAWING, style.context(["default", {"svg.fonttype": "none", "svg.hashsalt": title}]):
        figure = Figure(_SIZE_INCHES)
        axes = figure.subplots()
        draw(axes)
        _label(axes, names, unit)
        text = io.StringIO()
        unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", transparent=True, metadata=unsigned)
    svg = text.getvalue()
    svg = re.sub(r'(?<=<g) id="[^"]*"| xmlns(:\w+)?="[^"]*"', "", svg[svg.index("<svg") :])
    for colour, variable in _VARIABLES.items():
        svg = svg.replace(colour, f"var(--{variable})")
    svg = svg.replace("<svg", f'<svg role="img" aria-label="{escape(title)}"')
    return Markup(svg)  # Matplotlib has escaped its text


def _label(axes: Axes, names: Sequence[str], unit: str) -> None:
    widest = max(map(len, names))
    slanted = len(names) * widest > _AXIS_CHARACTERS
    step = ceil(len(names) / 15)
    axes.set_xticks(range(0, len(names), step), names[::step])
    axes.set_xlim(-0.7, len(names) - 0.3)
    # Fixed margins, as a layout engine would draw each chart twice.
    below = 0.1 + 0.07 * bool(unit) + slanted * min(0.017 * widest, 0.25)
    axes.set_position((0.12, below, 0.86, 0.89 - below))
    if slanted:
        for label in axes.get_xticklabels():
            label.set(rotation=50, horizontalalignment="right", rotation_mode="anchor")
    axes.set_xlabel(unit, color=_FAINT)
    axes.tick_params(length=0, pad=5, labelcolor=_FAINT, labelsize=9.5)
    axes.grid(axis="y", color=_TRACK, linewidth=1)
    axes.set_axisbelow(True)
    axes.spines[:].set_visible(False)
