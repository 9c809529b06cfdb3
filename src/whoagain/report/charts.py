"""Charts as inline SVG that takes the page's colours and font, with the same bytes each time."""

import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil

from markupsafe import Markup, escape
from matplotlib import rc_context, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from whoagain.report.statistics import Rate

_SIZE_INCHES = (4.4, 2.9)  # narrow, so that the text is still legible on a phone
_AXIS_CHARACTERS = 45
# Matplotlib takes no CSS variables, so it draws in stand-ins that are replaced afterwards.
_MAIN, _SECOND, _FAINT, _TRACK = "#000001", "#000002", "#000003", "#000004"
_VARIABLES = {_MAIN: "main", _SECOND: "second", _FAINT: "faint", _TRACK: "track"}


@dataclass(frozen=True)
class Chart:
    title: str
    svg: Markup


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


def shares(title: str, names: Sequence[str], rates: Sequence[Rate], unit: str) -> Chart:
    """A dot for each rate: on a line that spans its interval, or hollow if it has none."""

    def draw(axes: Axes) -> None:
        for place, each in enumerate(rates):
            if each.interval:
                axes.plot([place, place], each.interval, color=_MAIN, alpha=0.45, linewidth=2.5)
            if each.share is not None:
                fill = _MAIN if each.interval else "none"
                axes.plot(place, each.share, "o", color=_MAIN, mfc=fill, ms=5, clip_on=False)
        axes.set_ylim(0, 1)
        axes.yaxis.set_major_formatter(PercentFormatter(1))

    return Chart(title, _figure(title, names, unit, draw))


def _figure(title: str, names: Sequence[str], unit: str, draw: Callable[[Axes], None]) -> Markup:
    # The default style undoes a user's matplotlibrc. The salt keeps each chart's ids its own.
    with style.context("default"), rc_context({"svg.fonttype": "none", "svg.hashsalt": title}):
        figure = Figure(_SIZE_INCHES, layout="constrained")
        axes = figure.subplots()
        draw(axes)
        _label(axes, names, unit)
        text = io.StringIO()
        unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", transparent=True, metadata=unsigned)
    svg = text.getvalue()
    svg = svg[svg.index("<svg") :].replace("<svg", f'<svg role="img" aria-label="{escape(title)}"')
    svg = re.sub(r'(?<=<g) id="[^"]*"| xmlns(:\w+)?="[^"]*"', "", svg)
    for colour, variable in _VARIABLES.items():
        svg = svg.replace(colour, f"var(--{variable})")
    return Markup(svg)  # Matplotlib has escaped its text


def _label(axes: Axes, names: Sequence[str], unit: str) -> None:
    widest = max(map(len, names))
    slanted = len(names) * widest > _AXIS_CHARACTERS
    step = ceil(len(names) / 15)
    axes.set_xticks(range(0, len(names), step), names[::step])
    axes.set_xlim(-0.7, len(names) - 0.3)
    if slanted:
        for label in axes.get_xticklabels():
            label.set(rotation=50, horizontalalignment="right", rotation_mode="anchor")
    axes.set_xlabel(unit, color=_FAINT)
    axes.tick_params(length=0, pad=5, labelcolor=_FAINT, labelsize=9.5)
    axes.grid(axis="y", color=_TRACK, linewidth=1)
    axes.set_axisbelow(True)
    axes.spines[:].set_visible(False)
