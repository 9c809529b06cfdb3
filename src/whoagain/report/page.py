"""The report's tables and charts. Its text and layout are in templates/report.html."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from whoagain.formats.page import templates
from whoagain.formats.tables import render_csv
from whoagain.report import charts, statistics
from whoagain.report.calls import NONE, Calls
from whoagain.report.statistics import LEVEL, MIN_CALLERS, Comparison, Rate, success

_ROWS_SHOWN = 10
_CALLERS_SAVED = 1000

_Values = dict[str, object]  # for the template, which notes what a section lacks


@dataclass(frozen=True)
class Report:
    """`tables` maps the name of each CSV file to its content."""

    html: str
    tables: dict[str, bytes]


def build_report(calls: Calls, source: str) -> Report:
    """`source` says, in the title, where the calls came from."""
    values = _summary(calls)
    if calls.names:
        for section in (_sizes, _frequent, _callbacks, _by_frequency, _by_month):
            values |= section(calls)
    values |= _left_out(calls)
    html = templates("whoagain.report").get_template("report.html").render(values, source=source)
    sheets = (each for each in values.values() if isinstance(each, Sheet))
    return Report(html, {sheet.file_name: sheet.csv for sheet in sheets})


@dataclass(frozen=True)
class PValue:
    value: float | None


Cell = str | int | float | Rate | PValue | None  # a float is a share


@dataclass(frozen=True)
class Sheet:
    """A table, rounded on the page and as plain numbers in a CSV file.

    The first `labels` columns name the rows. The page lists `shown` rows, and the file all.
    The file's column names come from `header`, so users' scripts depend on it.
    """

    name: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1
    shown: int | None = None

    @property
    def file_name(self) -> str:
        return f"{self.name}.csv"

    @property
    def csv(self) -> bytes:
        """With a byte-order mark, without which Excel misreads names that are not ASCII."""
        header: list[str] = []
        for heading, cell in zip(self.header, self.rows[0], strict=True):
            key = heading.lower().replace("-", "").replace(" ", "_")
            header += [key, f"{key}_low", f"{key}_high"] if isinstance(cell, Rate) else [key]
        rows = ([text for cell in row for text in _plain(cell)] for row in self.rows)
        return render_csv(header, rows).encode("utf-8-sig", errors="backslashreplace")

    @property
    def url(self) -> str:
        return f"data:text/csv;base64,{b64encode(self.csv).decode()}"


def _plain(cell: Cell) -> list[str]:
    if isinstance(cell, Rate):
        return [_plain(each)[0] for each in (cell.share, *(cell.interval or (None, None)))]
    if isinstance(cell, PValue):
        return ["" if cell.value is None else f"{cell.value:.3g}"]
    return ["" if cell is None else f"{cell:.4f}" if isinstance(cell, float) else str(cell)]


def _summary(calls: Calls) -> _Values:
    linked, callers, skipped = len(calls.caller), len(calls.names), sum(calls.skipped.values())
    figures: dict[str, Cell] = {
        "Calls": linked + skipped,
        "Callers": callers,
        "Repeat callers": int((calls.sizes > 1).sum()),
        "Repeat rate": (linked - callers) / linked if linked else None,
        "Call-backs": int((calls.follows != NONE).sum()),
        "Unsure": calls.unsure,
        "Skipped": skipped,
        "Extra legs": calls.later_legs,
    }
    summary = Sheet("summary", list(figures), [list(figures.values())])
    return {"summary": summary, "figures": figures, "linked": linked}


def _sizes(calls: Calls) -> _Values:
    bands, unit = statistics.size_bands(calls.sizes), "Calls by the caller"
    names = [band.name for band in bands]
    rows = [(each.name, each.groups, each.calls, each.calls / len(calls.caller)) for each in bands]
    return {
        "sizes": Sheet("cluster-sizes", (unit, "Callers", "Calls", "Share of calls"), rows),
        "size_charts": [
            charts.bars("Callers", names, {"Callers": [band.groups for band in bands]}, unit),
            charts.bars("Their calls", names, {"Calls": [band.calls for band in bands]}, unit),
        ],
    }


def _frequent(calls: Calls) -> _Values:
    if not (callers := statistics.most_frequent(calls, _CALLERS_SAVED)):
        return {}
    rows = [(each.name, each.calls, each.callbacks, each.success) for each in callers]
    header = ("Caller", "Calls", "Call-backs", "Success")
    return {"frequent": Sheet("frequent-callers", header, rows, shown=_ROWS_SHOWN)}


def _callbacks(calls: Calls) -> _Values:
    if not len(lengths := statistics.run_lengths(calls)):
        return {}
    values: _Values = {"run_count": len(lengths), "longest_run": int(lengths.max())}
    if (calls.outcome != NONE).any():
        rates = {
            "After a failed call": statistics.called_back(calls, after_success=False),
            "After a successful call": statistics.called_back(calls, after_success=True),
        }
        rows = [(name, each.calls, each.hits, each) for name, each in rates.items()]
        header = ("When", "Calls", "Called back", "Rate")
        values["by_outcome"] = Sheet("callbacks-by-outcome", header, rows)
    bands = [(band.name, band.groups) for band in statistics.size_bands(lengths, smallest=2)]
    return values | {"runs": Sheet("callback-runs", ("Calls in the run", "Runs"), bands)}


def _by_frequency(calls: Calls) -> _Values:
    if not (with_outcome := int((calls.outcome != NONE).sum())):
        return {}
    views = {
        "All calls": success(calls, np.ones_like(calls.is_final)),
        "Final calls": success(calls, calls.is_final),
    }
    unit, counts = "Callers with at least this many calls", ("Callers", "Calls", "Success")
    curves = [
        charts.shares(f"Success: {view.lower()}", [*map(str, points)], [*points.values()], unit)
        for view, result in views.items()
        if (points := result.at_least)
    ]
    at_least = [
        (view, least, each.callers, each.calls, each)
        for view, result in views.items()
        for least, each in result.at_least.items()
    ]
    bands = [
        (view, name, each.callers, each.calls, each)
        for view, result in views.items()
        for name, each in result.bands.items()
    ]
    tests = [
        (view, each.name, _verdict(each), PValue(each.p_value))
        for view, result in views.items()
        for each in result.comparisons
    ]
    return {
        "with_outcome": with_outcome,
        "min_callers": MIN_CALLERS,
        "success_charts": curves,
        "at_least": Sheet("success-at-least", ("Counting", "At least", *counts), at_least),
        "by_size": Sheet("success-by-size", ("Counting", "Cluster size", *counts), bands, 2),
        "tests": Sheet("success-tests", ("Counting", "Cluster sizes", "Success", "p"), tests, 3),
    }


def _verdict(comparison: Comparison) -> str:
    one, other, p_value = comparison.one.share, comparison.other.share, comparison.p_value
    if one is None or other is None:
        return "no calls to compare"
    points = f"{100 * abs(one - other):.1f} points {'higher' if one > other else 'lower'}"
    difference = "the same" if one == other else points
    if p_value is None:
        return f"{difference}, not tested"
    return f"{difference}, {'significant' if p_value < LEVEL else 'could be chance'}"


def _by_month(calls: Calls) -> _Values:
    if not (months := statistics.months(calls)):
        return {}
    names = [month.name for month in months]
    series = {
        "First calls": [month.calls - month.repeats for month in months],
        "Repeat calls": [month.repeats for month in months],
    }
    drawn = [charts.bars("Calls by month", names, series, "")]
    if any(month.success.calls for month in months):
        drawn.append(charts.shares("Success by month", names, [m.success for m in months], ""))
    header = ("Month", "Calls", "Repeat calls", "Repeat rate", "Call-backs", "Success")
    rows = [
        (m.name, m.calls, m.repeats, m.repeats / m.calls, m.callbacks, m.success) for m in months
    ]
    untimed = int((calls.month == NONE).sum())
    return {"months": Sheet("months", header, rows), "month_charts": drawn, "untimed": untimed}


def _left_out(calls: Calls) -> _Values:
    values: _Values = {}
    if rows := _largest_first(calls.skipped):
        values["skipped"] = Sheet("skipped", ("Why skipped", "Calls"), rows, shown=_ROWS_SHOWN)
    if rows := _largest_first(calls.excluded):
        values["excluded"] = Sheet("excluded", ("Excluded caller", "Calls"), rows)
    return values


def _largest_first(numbers: Mapping[str, int]) -> list[tuple[str, int]]:
    return sorted(numbers.items(), key=lambda each: (-each[1], each[0]))
