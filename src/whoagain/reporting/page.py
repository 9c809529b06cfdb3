"""The report's page. Its text and layout are in templates/report.html."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np

from whoagain.formats.page import templates
from whoagain.reporting import charts
from whoagain.reporting.caller_sheets import CALLERS_SHOWN, most_frequent
from whoagain.reporting.calls import Calls, local_time
from whoagain.reporting.contact import PRIVATE_NUMBER_VOICES, SURE_PROBABILITY
from whoagain.reporting.contact_sheets import places_of
from whoagain.reporting.options import DAY_S, spelt_length
from whoagain.reporting.rates import MIN_CALLERS, MIN_CALLS, Rate
from whoagain.reporting.sheets import Hours, Sheet

if TYPE_CHECKING:
    from whoagain.reporting.result import Findings

_LATEST_PERIODS = 3
_TIMELINE_STEPS = 200  # calls that are closer than one step share a dot


@dataclass(frozen=True)
class Group:
    """A `--by` column. `top` is the share at the end of its chart's axis.

    `latest` has the rates of the groups in the `chart`, by period, for the last few periods.
    """

    heading: str
    sheet: Sheet
    trend: Sheet | None
    top: float
    chart: charts.Chart | None
    latest: Mapping[str, Mapping[str, Rate | None]]


@dataclass(frozen=True)
class History:
    """A frequent caller. `dots` have the place of a call in percent, and whether it failed."""

    row: Mapping[str, Any]
    dots: list[tuple[float, bool]]
    sheet: Sheet


def render(found: "Findings") -> str:
    data, sheets = found.data, found.sheets
    times_s = data.calls.clock_s[data.calls.is_timed]
    return (
        templates("whoagain.reporting")
        .get_template("report.html")
        .render(
            source=found.title,
            sheets=sheets,
            summary=sheets["summary"].records[0],
            contact=sheets["repeat-contact"].records[0],
            window=spelt_length(found.contact.within_s),
            every=found.every,
            period=_days(times_s.min(), times_s.max()) if len(times_s) else None,
            span=data.span_s and _days(*data.span_s),
            is_window_too_fine=data.has_only_dates and found.contact.within_s % DAY_S > 0,
            linked=len(data.calls),
            heard_before=int((~data.calls.is_first).sum()),
            groups=[_group(found, heading) for heading in found.groups],
            spread=found.spread,
            histories=[*_histories(data.calls, sheets)],
            charts=dict(_charts(found)),
            limits={"callers": MIN_CALLERS, "calls": MIN_CALLS},
            doubts={"probability": SURE_PROBABILITY, "voices": PRIVATE_NUMBER_VOICES},
            kind=_kind,
        )
    )


def _days(first_s: float, last_s: float) -> list[str]:
    return [f"{time.day} {time:%b %Y}" for time in map(local_time, (first_s, last_s))]


def _kind(cell: object) -> str:
    return "Hours" if isinstance(cell, Hours) else type(cell).__name__


def _column(sheet: Sheet, key: str) -> list[Any]:
    return [record[key] for record in sheet.records]


def _group(found: "Findings", heading: str) -> Group:
    sheet, trend = (found.sheets.get(name) for name in found.groups[heading])
    assert sheet
    shown: list[Rate] = _column(sheet, "rate")[: sheet.shown]
    top = max((each.interval or (0, each.share or 0))[1] for each in shown)
    chart, latest = None, {}
    if trend and len(names := sorted(set(_column(trend, found.every)))) > 1:
        series = defaultdict[Any, dict[Any, Any]](dict)
        for group, period, *_, rate in trend.rows:
            series[group][period] = rate
        lines = {group: [*map(own.get, names)] for group, own in series.items()}
        chart = charts.lines(f"Called back, by {heading} and {found.every}", names, lines)
        last = names[-_LATEST_PERIODS:]
        latest = {group: {n: series[group].get(n) for n in last} for group, *_ in chart.legend}
    return Group(heading, sheet, trend, min(max(ceil(top * 10), 1) / 10, 1), chart, latest)


def _histories(calls: Calls, sheets: Mapping[str, Sheet]) -> Iterator[History]:
    if "frequent-callers" not in sheets:
        return
    times_s, all_rows = calls.clock_s[calls.is_timed], sheets["caller-histories"]
    first_s, length_s = (times_s.min(), max(np.ptp(times_s), 1)) if len(times_s) else (0, 1)
    codes = most_frequent(calls, CALLERS_SHOWN)
    for row, own in zip(
        sheets["frequent-callers"].records, places_of(calls.caller, codes), strict=False
    ):
        timed = np.array(own)[calls.is_timed[own]]
        steps = np.round((calls.clock_s[timed] - first_s) / length_s * _TIMELINE_STEPS)
        places, failed = (steps * 100 / _TIMELINE_STEPS).tolist(), calls.outcome[timed] == 0
        theirs = [each for each in all_rows.rows if each[0] == row["caller"]]
        dots = sorted({*zip(places, failed.tolist(), strict=True)})
        yield History(row, dots, replace(all_rows, rows=theirs))


def _charts(found: "Findings") -> Iterator[tuple[str, list[charts.Chart]]]:
    """By the section that they stand in."""
    sheets, trends = found.sheets, []
    if trend := sheets.get("trend"):
        judged = replace(trend, rows=[row for row in trend.rows if row[1]])
        names, rates = _column(judged, found.every), _column(judged, "rate")
        trends.append(charts.shares(f"Called back, by {found.every}", names, rates, ""))
    if delay := sheets.get("time-to-call-back"):
        counts = {"Calls": [*accumulate(_column(delay, "called_back"))]}
        trends.append(
            charts.bars("Call-backs that came within", _column(delay, "up_to"), counts, "")
        )
    yield "trend", trends
    if sizes := sheets.get("cluster-sizes"):
        names, unit = _column(sizes, "calls_by_the_caller"), "Calls by the caller"
        titles = {"Callers": "callers", "Their calls": "calls"}
        yield (
            "sizes",
            [charts.bars(t, names, {t: _column(sizes, k)}, unit) for t, k in titles.items()],
        )
    if months := sheets.get("months"):
        names, repeats = _column(months, "month"), _column(months, "repeat_calls")
        firsts = [calls - n for calls, n in zip(_column(months, "calls"), repeats, strict=True)]
        drawn = [charts.bars("Calls by month", names, {"New": firsts, "Heard before": repeats}, "")]
        if months.columns["success"]:
            drawn.append(
                charts.shares("Success by month", names, _column(months, "success"), "", 1)
            )
        yield "months", drawn
    if at_least := sheets.get("success-at-least"):
        views = defaultdict[Any, dict[str, Any]](dict)
        for view, least, *_, rate in at_least.rows:
            views[view][str(least)] = rate
        unit = "Callers with at least this many calls"
        yield (
            "success",
            [
                charts.shares(f"Success: {view.lower()}", [*own], [*own.values()], unit, 1)
                for view, own in views.items()
            ],
        )
