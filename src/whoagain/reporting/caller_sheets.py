"""The tables of how often callers ring and how they fare (section 4 of the repeat-caller paper)."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from whoagain.arrays import Flags, Integers
from whoagain.reporting.calls import Calls, Data
from whoagain.reporting.contact import Contact, periods
from whoagain.reporting.contact_sheets import places_of, shown_time
from whoagain.reporting.labels import NONE
from whoagain.reporting.options import HOUR_S
from whoagain.reporting.rates import LEVEL, Grouping, Rate, p_value, rate
from whoagain.reporting.sheets import Cell, Hours, PValue, Sheet, share

CLUSTERED, FREQUENT = 3, 10
CALLERS_SHOWN = 10

_CALLERS_SAVED = 1000
_HISTORIES, _HISTORY_CALLS = 100, 100
_BAND_STARTS = (*range(1, 11), 20, 50, 100)
_LEAST_CALLS = (*range(1, 11), 15, 20, 30, 50, 100)
_OUTCOMES = {1: True, 0: False, NONE: None}


def summary(data: Data) -> Sheet:
    """Redials keep the name `callbacks`, as in `link`'s `callback_of`."""
    calls, skipped = data.calls, sum(data.skipped.values())
    callers = int((calls.sizes > 0).sum())
    figures: dict[str, Cell] = {
        "calls": len(calls) + skipped,
        "callers": callers,
        "repeat_callers": int((calls.sizes > 1).sum()),
        "repeat_rate": share(len(calls) - callers, len(calls)),
        "callbacks": int(calls.is_redial.sum()) if data.knows_redials else None,
        "unsure": int(calls.maybe_caller.filled.sum()),
        "skipped": skipped,
        "extra_legs": data.later_legs,
    }
    return Sheet.of_figures("summary", figures)


def cluster_sizes(calls: Calls) -> Sheet:
    rows = [(*band, band[2] / len(calls)) for band in _bands(calls.sizes)]
    columns = {"calls_by_the_caller": "Calls by the caller", "callers": "Callers", "calls": "Calls"}
    return Sheet("cluster-sizes", {**columns, "share_of_calls": "Share of calls"}, rows)


def _bands(sizes: Integers, smallest: int = 1) -> Iterator[tuple[str, int, int]]:
    """Each range of sizes, with the number of groups and of calls in it."""
    for start, beyond in zip(_BAND_STARTS, (*_BAND_STARTS[1:], np.inf), strict=True):
        if smallest <= start <= sizes.max(initial=0):
            inside = sizes[(start <= sizes) & (sizes < beyond)]
            end = "+" if beyond == np.inf else f"\u2013{beyond - 1}" if beyond > start + 1 else ""
            yield f"{start}{end}", len(inside), int(inside.sum())


def most_frequent(calls: Calls, limit: int) -> list[int]:
    """Repeat callers only, and by id among equals."""
    sizes, names = calls.sizes, calls.caller.names
    least = max(np.sort(sizes)[-limit:][0], 2)
    codes = np.flatnonzero(sizes >= least).tolist()
    return sorted(codes, key=lambda code: (-sizes[code], names[code]))[:limit]


def frequent_callers(data: Data) -> Sheet:
    calls = data.calls
    redials, timed = calls.per_caller(calls.is_redial), calls.per_caller(calls.is_timed)
    hits, known = calls.per_caller(calls.outcome == 1), calls.per_caller(calls.outcome != NONE)
    rows = [
        (
            calls.caller.names[each],
            int(calls.sizes[each]),
            int(redials[each])
            if redials[each] or (data.knows_redials and timed[each] > 1)
            else None,
            share(int(hits[each]), int(known[each])),
            calls.caller_names.get(each, ""),
        )
        for each in most_frequent(calls, _CALLERS_SAVED)
    ]
    columns = dict.fromkeys(("caller", "calls", "callbacks", "success", "name"), "")
    return Sheet("frequent-callers", columns, rows, shown=CALLERS_SHOWN)


def histories(contact: Contact) -> Sheet:
    """The latest calls of the most frequent callers."""
    calls = contact.calls
    codes = most_frequent(calls, _HISTORIES)
    rows = [
        (
            *(calls.caller.names[code], calls.caller_names.get(code, "")),
            *(shown_time(calls, place), calls.id.name(place)),
            *(column.name(place) for column in calls.groups.values()),
            _OUTCOMES[calls.outcome[place]],
            Hours(float(gap_s) / HOUR_S if np.isfinite(gap_s := contact.gap_s[place]) else None),
        )
        for code, own in zip(codes, places_of(calls.caller, codes), strict=True)
        for place in own[-_HISTORY_CALLS:]
    ]
    first = {"caller": "", "name": "", "time": "Time", "call_id": "Call"}
    last = {"success": "Success" * bool((calls.outcome != NONE).any()), "next_hours": "Next call"}
    own = {f"by_{each}" if each in first | last else each: each for each in calls.groups}
    return Sheet("caller-histories", first | own | last, rows, 2 + len(own))


def months(data: Data) -> Sheet:
    """A month has two repeat rates: against all earlier calls, and against its own alone."""
    calls, when = data.calls, periods(data.calls, "month")
    grouping = Grouping(when.codes, calls.caller.codes, len(when.names))
    counts = (grouping.counts(each) for each in (calls.is_timed, ~calls.is_first, calls.is_redial))
    successes = grouping.rates(calls.outcome == 1, calls.outcome != NONE)
    rows = [
        (
            *(name, total, repeats, repeats / total, redials if data.knows_redials else None),
            *(success, total - callers, (total - callers) / total),
        )
        for name, total, repeats, redials, success, callers in zip(
            when.names, *counts, successes, grouping.callers(), strict=True
        )
    ]
    columns = {
        "month": "Month",
        "calls": "Calls",
        "repeat_calls": "",
        "repeat_rate": "Heard before, at any time",
        "callbacks": "Redials",
        "success": "Success" * any(each.calls for each in successes),
        "repeats_within_month": "",
        "repeat_rate_within_month": "Heard before, in that month",
    }
    return Sheet("months", columns, rows)


def redial_runs(calls: Calls) -> Sheet:
    rows = [band[:2] for band in _bands(np.bincount(calls.run), smallest=2)]
    return Sheet("callback-runs", {"calls_in_the_run": "Calls in the run", "runs": "Runs"}, rows)


def redials_by_outcome(calls: Calls) -> Sheet:
    rows = []
    for name, outcome in (("After a failed call", 0), ("After a successful call", 1)):
        chosen = calls.outcome == outcome
        each = rate(calls.per_caller(chosen & ~calls.is_final), calls.per_caller(chosen))
        rows.append((name, each.calls, each.hits, each))
    columns = {"when": "When", "calls": "Calls", "called_back": "Redialled", "rate": "Rate"}
    return Sheet("callbacks-by-outcome", columns, rows)


@dataclass(frozen=True)
class Success:
    """`at_least[n]` is for the callers with n calls or more, and `bands` is the paper's Table 2."""

    at_least: dict[int, Rate]
    bands: dict[str, Rate]
    comparisons: dict[str, tuple[Rate, Rate]]


def success(calls: Calls, counted: Flags) -> Success:
    """A call that is not `counted` adds to no caller's size; one without an outcome does."""
    sizes = calls.per_caller(counted)
    hits = calls.per_caller(counted & (calls.outcome == 1))
    known = calls.per_caller(counted & (calls.outcome != NONE))

    def between(least: int, beyond: float = np.inf) -> Rate:
        chosen = (least <= sizes) & (sizes < beyond)
        return rate(hits[chosen], known[chosen])

    few, some, many = between(1, CLUSTERED), between(CLUSTERED, FREQUENT), between(FREQUENT)
    return Success(
        at_least={least: each for least in _LEAST_CALLS if (each := between(least)).calls},
        bands={"1 or 2 (unclustered)": few, "3 to 9": some, "10 or more": many},
        comparisons={
            "10 or more against the rest": (many, between(1, FREQUENT)),
            "3 to 9 against 1 or 2": (some, few),
        },
    )


def success_by_frequency(data: Data) -> tuple[Sheet, Sheet, Sheet]:
    """The paper's Figures 2 and 3, its Table 2, and its tests."""
    views = {"All calls": success(data.calls, np.ones(len(data.calls), bool))}
    if data.knows_redials:
        views["Final calls"] = success(data.calls, data.calls.is_final)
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
        (view, name, _verdict(*pair), PValue(p_value(*pair)))
        for view, result in views.items()
        for name, pair in result.comparisons.items()
    ]
    view, counts = {"counting": "Counting"}, {"callers": "Callers", "calls": "Calls"}
    counts["success"] = "Success"
    tested = {"cluster_sizes": "Cluster sizes", "success": "Success", "p": "p"}
    return (
        Sheet("success-at-least", view | {"at_least": "At least"} | counts, at_least),
        Sheet("success-by-size", view | {"cluster_size": "Cluster size"} | counts, bands, 2),
        Sheet("success-tests", view | tested, tests, 3),
    )


def _verdict(one: Rate, other: Rate) -> str:
    if one.share is None or other.share is None:
        return "no calls to compare"
    gap, chance = one.share - other.share, p_value(one, other)
    points = f"{100 * abs(gap):.1f} points {'higher' if gap > 0 else 'lower'}"
    difference = points if gap else "the same"
    if chance is None:
        return f"{difference}, not tested"
    return f"{difference}, {'significant' if chance < LEVEL else 'could be chance'}"


def left_out(data: Data) -> tuple[Sheet, Sheet]:
    def rows(numbers: Mapping[str, int]) -> list[tuple[str, int]]:
        return sorted(numbers.items(), key=lambda each: (-each[1], each[0]))

    calls = {"calls": "Calls"}
    return (
        Sheet("skipped", {"why_skipped": "Why skipped"} | calls, rows(data.skipped), shown=10),
        Sheet("excluded", {"excluded_caller": "Excluded caller"} | calls, rows(data.excluded)),
    )
