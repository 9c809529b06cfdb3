"""The part of the page that asks whether frequent callers fare better."""

import numpy as np

from whoagain.callers.report import charts
from whoagain.callers.report.calls import NONE, Calls
from whoagain.callers.report.rates import LEVEL, MIN_CALLERS
from whoagain.callers.report.sections import Parts, folded, note
from whoagain.callers.report.sheets import PValue, Sheet
from whoagain.callers.report.success import Comparison, Success, success

_ALL, _FINAL = "All calls", "Final calls"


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
