import re

import pytest

from whoagain.reporting import charts
from whoagain.reporting.rates import Rate


def heights(chart, shape):
    """The values that a reader would take from the axis, for the shape's vertical positions."""
    (low, _), (high, _) = chart.ticks[0], chart.ticks[-1]
    zero, scale = chart.axes.y(low), (chart.axes.y(high) - chart.axes.y(low)) / high
    found = re.findall(r"(?:[ML][\d.]+ |V)([\d.]+)", shape.path)
    return [(float(y) - zero) / scale for y in found]


@pytest.mark.parametrize(
    ("most", "labels"),
    [
        (0, "0 1"),
        (3, "0 1 2 3"),
        (48, "0 20 40"),
        (2000, "0 500 1k 1.5k 2k"),
        (3_000_000, "0 1M 2M 3M"),
    ],
)
def test_counts_have_whole_and_round_ticks(most, labels):
    chart = charts.bars("Calls", ["a"], {"Calls": [most]}, "")

    assert [label for _, label in chart.ticks] == labels.split()


def test_bars_are_stacked():
    chart = charts.bars("Calls", ["a", "b"], {"New": [10, 30], "Old": [5, 0]}, "")

    spans = [[round(value) for value in heights(chart, each)[:2]] for each in chart.shapes]

    assert spans == [[0, 10], [0, 30], [10, 15], [30, 30]]
    assert [name for name, *_ in chart.legend] == ["New", "Old"]


def test_a_share_stands_on_its_interval_or_is_hollow():
    sure, unsure = Rate(40, 100, 100, 100, 99), Rate(1, 4, 1)

    chart = charts.shares("Success", ["a", "b", "c"], [sure, unsure, Rate(0, 0, 0)], "", 1)

    assert [each.kind for each in chart.shapes] == ["range", "solid", "hollow"]
    drawn = [value for each in chart.shapes for value in heights(chart, each)]
    assert drawn == pytest.approx([*sure.interval, 0.4, 0.25], abs=0.002)
    assert chart.ticks[-1] == (1, "100%")


def test_a_line_breaks_where_a_rate_is_missing():
    rates = [Rate(1, 4, 1), Rate(2, 4, 1), None, Rate(3, 4, 1)]

    chart = charts.lines("Called back", [*"abcd"], {"sales": rates})

    runs = [heights(chart, each) for each in chart.shapes if each.kind == "line"]
    assert runs == [pytest.approx([0.25, 0.5], abs=0.002), pytest.approx([0.75], abs=0.002)]
