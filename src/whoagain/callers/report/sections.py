"""The parts of the page that count calls and callers. Each yields HTML and tables."""

from collections.abc import Iterator, Mapping

from whoagain.callers.report import charts, counts
from whoagain.callers.report.calls import NONE, Calls
from whoagain.callers.report.sheets import Sheet

Parts = Iterator[str | Sheet]

_ROWS_SHOWN = 10
_CALLERS_SAVED = 1000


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
    bands, unit = counts.size_bands(calls.sizes), "Calls by the caller"
    names = [band.name for band in bands]
    yield '<h2>Cluster sizes</h2>\n<div class="pair">'
    yield charts.bars("Callers", names, {"Callers": [band.groups for band in bands]}, unit)
    yield charts.bars("Their calls", names, {"Calls": [band.calls for band in bands]}, unit)
    yield "</div>"
    rows = [(each.name, each.groups, each.calls, each.calls / len(calls.caller)) for each in bands]
    yield from folded(Sheet("cluster-sizes", (unit, "Callers", "Calls", "Share of calls"), rows))


def frequent(calls: Calls) -> Parts:
    yield "<h2>Most frequent callers</h2>"
    if not (callers := counts.most_frequent(calls, _CALLERS_SAVED)):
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
    if not len(lengths := counts.run_lengths(calls)):
        yield note("None: no call names an earlier one in a <code>callback_of</code> column.")
        return
    yield (
        "<p>A call-back directly follows a call by the same caller, and a run is a call with all "
        f"of its call-backs. Call-backs: <b>{(calls.follows != NONE).sum():,}</b>. Runs: "
        f"<b>{len(lengths):,}</b>, the longest of {lengths.max():,} calls.</p>"
    )
    if (calls.outcome != NONE).any():
        rates = {
            "After a failed call": counts.called_back(calls, after_success=False),
            "After a successful call": counts.called_back(calls, after_success=True),
        }
        rows = [(name, each.calls, each.hits, each) for name, each in rates.items()]
        yield Sheet("callbacks-by-outcome", ("When", "Calls", "Called back", "Rate"), rows)
    else:
        yield note("A <code>success</code> column would show how many follow a failed call.")
    bands = [(band.name, band.groups) for band in counts.size_bands(lengths, smallest=2)]
    yield from folded(Sheet("callback-runs", ("Calls in the run", "Runs"), bands), "Runs by length")


def by_month(calls: Calls) -> Parts:
    yield "<h2>By month</h2>"
    if not (months := counts.months(calls)):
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
