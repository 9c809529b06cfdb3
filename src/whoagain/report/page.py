"""The report: one HTML page that needs nothing else, and the tables that it holds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html import escape

import numpy as np

from whoagain.formats.page import render_page
from whoagain.report import charts, statistics
from whoagain.report.calls import NONE, Calls
from whoagain.report.sheets import PValue, Sheet
from whoagain.report.statistics import LEVEL, MIN_CALLERS, Comparison, Success, success

Parts = Iterator[str | Sheet]

_ROWS_SHOWN = 10
_CALLERS_SAVED = 1000


_ALL, _FINAL = "All calls", "Final calls"


def headline(calls: Calls) -> Parts:
    linked, callers, skipped = len(calls.caller), len(calls.names), sum(calls.skipped.values())
    figures: dict[str, int | float | None] = {
        "Calls": linked + skipped,
        "Callers": callers,
        "Repeat callers": int((calls.sizes > 1).sum()),
        "Repeat rate": (linked - callers) / linked if linked else None,
        "Call-backs": int((calls.follows != NONE).sum()),
        "Unsure": calls.unsure,
        "Skipped": skipped,
        "Extra legs": calls.later_legs,
    }
    yield Sheet("summary", list(figures), [list(figures.values())], labels=0, as_tiles=True)
    yield (
        "<p><b>A match between calls is a suggestion, not proof of who called.</b> The repeat rate "
        "is the share of calls that are not their caller's first. An unsure call may belong to "
        "another caller, but counts as its own. A skipped call has no usable voice, so it is in "
        "no rate and no section below. Extra legs, such as transfers, are not counted as calls.</p>"
    )


def sizes(calls: Calls) -> Parts:
    bands, unit = statistics.size_bands(calls.sizes), "Calls by the caller"
    names = [band.name for band in bands]
    yield '<h2>Cluster sizes</h2>\n<div class="pair">'
    yield charts.bars("Callers", names, {"Callers": [band.groups for band in bands]}, unit)
    yield charts.bars("Their calls", names, {"Calls": [band.calls for band in bands]}, unit)
    yield "</div>"
    rows = [(each.name, each.groups, each.calls, each.calls / len(calls.caller)) for each in bands]
    yield from folded(Sheet("cluster-sizes", (unit, "Callers", "Calls", "Share of calls"), rows))


def frequent(calls: Calls) -> Parts:
    yield "<h2>Most frequent callers</h2>"
    if not (callers := statistics.most_frequent(calls, _CALLERS_SAVED)):
        yield note("Nobody called more than once.")
        return
    yield (
        "<p>Developers and monitors that make test calls tend to be near the top, and they bend "
        "every figure. Leave each one out with <code>--exclude CALLER</code>.</p>"
    )
    rows = [(each.name, each.calls, each.callbacks, each.success) for each in callers]
    header = ("Caller", "Calls", "Call-backs", "Success")
    yield Sheet("frequent-callers", header, rows, shown=_ROWS_SHOWN)


def callbacks(calls: Calls) -> Parts:
    yield "<h2>Call-backs</h2>"
    if not len(lengths := statistics.run_lengths(calls)):
        yield note("None: no call names an earlier one in a <code>callback_of</code> column.")
        return
    yield (
        "<p>A call-back directly follows a call by the same caller, and a run is a call with all "
        f"of its call-backs. Call-backs: <b>{(calls.follows != NONE).sum():,}</b>. Runs: "
        f"<b>{len(lengths):,}</b>, the longest of {lengths.max():,} calls.</p>"
    )
    if (calls.outcome != NONE).any():
        rates = {
            "After a failed call": statistics.called_back(calls, after_success=False),
            "After a successful call": statistics.called_back(calls, after_success=True),
        }
        rows = [(name, each.calls, each.hits, each) for name, each in rates.items()]
        yield Sheet("callbacks-by-outcome", ("When", "Calls", "Called back", "Rate"), rows)
    else:
        yield note("A <code>success</code> column would show how many follow a failed call.")
    bands = [(band.name, band.groups) for band in statistics.size_bands(lengths, smallest=2)]
    yield from folded(Sheet("callback-runs", ("Calls in the run", "Runs"), bands), "Runs by length")


def by_month(calls: Calls) -> Parts:
    yield "<h2>By month</h2>"
    if not (months := statistics.months(calls)):
        yield note("A <code>time</code> column, with each call's date, would fill this section.")
        return
    untimed = int((calls.month == NONE).sum())
    yield (
        "<p>The repeat rate starts low because earlier calls are unknown. Months without calls are "
        f"not shown.{f' Calls without a time, left out here: {untimed:,}.' if untimed else ''}</p>"
    )
    names = [month.name for month in months]
    series = {
        "First calls": [month.calls - month.repeats for month in months],
        "Repeat calls": [month.repeats for month in months],
    }
    yield '<div class="pair">' + charts.bars("Calls by month", names, series, "")
    if any(month.success.calls for month in months):
        yield charts.shares("Success by month", names, [month.success for month in months], "")
    yield "</div>"
    header = ("Month", "Calls", "Repeat calls", "Repeat rate", "Call-backs", "Success")
    rows = [
        (m.name, m.calls, m.repeats, m.repeats / m.calls, m.callbacks, m.success) for m in months
    ]
    yield from folded(Sheet("months", header, rows))


def left_out(calls: Calls) -> Parts:
    if calls.skipped or calls.excluded:
        yield "<h2>Left out</h2>"
    if calls.skipped:
        rows = _largest_first(calls.skipped)
        yield Sheet("skipped", ("Why skipped", "Calls"), rows, shown=_ROWS_SHOWN)
    if calls.excluded:
        yield "<p>These callers were excluded, and are in no other figure on this page.</p>"
        yield Sheet("excluded", ("Excluded caller", "Calls"), _largest_first(calls.excluded))


def note(html: str) -> str:
    return f'<p class="note">{html}</p>'


def folded(sheet: Sheet, summary: str = "As a table") -> Parts:
    yield f"<details><summary>{summary}</summary>"
    yield sheet
    yield "</details>"


def _largest_first(numbers: Mapping[str, int]) -> list[tuple[str, int]]:
    return sorted(numbers.items(), key=lambda each: (-each[1], each[0]))


def by_frequency(calls: Calls) -> Parts:
    yield "<h2>Success by how often a caller calls</h2>"
    if not (known := int((calls.outcome != NONE).sum())):
        yield note("A <code>success</code> column, of yes or no, would fill this section.")
        return
    views = {
        _ALL: success(calls, np.ones_like(calls.is_final)),
        _FINAL: success(calls, calls.is_final),
    }
    yield (
        "<p><b>Any tie between frequency and success is an association, not a cause:</b> people "
        "may learn with practice, or come back because it worked. Failures also bring call-backs, "
        "so each figure is given twice. <i>Final calls</i> keeps only the last call of each run, "
        f"which shrinks the clusters too. Calls with an outcome: {known:,} of "
        f"{len(calls.caller):,}.</p>"
    )
    yield from _curves(views)
    yield "<h3>By cluster size</h3>"
    bands = [
        (view, name, each.callers, each.calls, each)
        for view, result in views.items()
        for name, each in result.bands.items()
    ]
    header = ("Counting", "Cluster size", "Callers", "Calls", "Success")
    yield Sheet("success-by-size", header, bands, labels=2)
    yield "<h3>Is the difference more than chance?</h3>"
    tests = [
        (view, each.name, _verdict(each), PValue(each.p_value))
        for view, result in views.items()
        for each in result.comparisons
    ]
    yield Sheet("success-tests", ("Counting", "Cluster sizes", "Success", "p"), tests, labels=3)
    yield note(
        "The intervals (95%) and the two-sided tests take the caller, not the call, as the unit, "
        "by a jackknife over callers with Student's t. Neither is given for fewer than "
        f"{MIN_CALLERS} callers, or where one or two made nearly all of the calls. They allow "
        "neither for wrong matches nor for making four tests."
    )


def _curves(views: dict[str, Success]) -> Parts:
    yield '<div class="pair">'
    for view, result in views.items():
        if points := result.at_least:
            names, unit = list(map(str, points)), "Callers with at least this many calls"
            yield charts.shares(f"Success: {view.lower()}", names, list(points.values()), unit)
    yield "</div>"
    yield note("Lines are 95% intervals. A hollow dot has too few callers for one.")
    rows = [
        (view, least, each.callers, each.calls, each)
        for view, result in views.items()
        for least, each in result.at_least.items()
    ]
    header = ("Counting", "At least", "Callers", "Calls", "Success")
    yield from folded(Sheet("success-at-least", header, rows))


def _verdict(comparison: Comparison) -> str:
    one, other, p_value = comparison.one.share, comparison.other.share, comparison.p_value
    if one is None or other is None:
        return "no calls to compare"
    points = f"{100 * abs(one - other):.1f} points {'higher' if one > other else 'lower'}"
    difference = "the same" if one == other else points
    if p_value is None:
        return f"{difference}, not tested"
    return f"{difference}, {'significant' if p_value < LEVEL else 'could be chance'}"


_ABOUT_CALLERS = (
    sizes,
    frequent,
    callbacks,
    by_frequency,
    by_month,
)


@dataclass(frozen=True)
class Report:
    """`tables` maps the name of each CSV file to its content."""

    html: str
    tables: dict[str, bytes]


def build_report(calls: Calls, source: str) -> Report:
    """`source` says, in the title, where the calls came from."""
    parts = [f"<h1>Repeat callers <small>{escape(source)}</small></h1>", *headline(calls)]
    if calls.names:
        parts += [part for section in _ABOUT_CALLERS for part in section(calls)]
    else:
        parts.append(note("No call with a caller is left, so there is no more to show."))
    parts += left_out(calls)
    body = "\n".join(part.html if isinstance(part, Sheet) else part for part in parts)
    html = render_page(f"Repeat callers: {source}", body, styled_by=__package__)
    return Report(html, {part.file_name: part.csv for part in parts if isinstance(part, Sheet)})
