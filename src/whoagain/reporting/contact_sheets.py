"""The tables that answer a manager: the headline, groups, trends, and voice beside number."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from whoagain.errors import UsageError
from whoagain.reporting.calls import Calls, Data, local_time
from whoagain.reporting.contact import Contact, delays, link_error_range, periods, spread_of
from whoagain.reporting.labels import NONE, Labels
from whoagain.reporting.options import HOUR_S, Every
from whoagain.reporting.rates import Grouping, Rate, directions, rest_of
from whoagain.reporting.sheets import Cell, Hours, Sheet, share

MAX_GROUPS = 20_000

_GROUPS_SHOWN = 25
_GROUPS_WITH_A_TREND = 200
_ROWS_SHOWN = 5
_ROWS_SAVED = 1000
_EXAMPLES = 3
_VERDICTS = {1: "higher", -1: "lower", 0: "no clear difference", None: "too small to judge"}
_TRENDS = {1: "rising", -1: "falling", 0: "no clear change", None: "too small to judge"}
_RATE_COLUMNS = {"calls": "Calls", "called_back": "Called back", "rate": "Rate"}


def headline(data: Data, contact: Contact) -> Sheet:
    """A count that cannot be known, as no call has a whole window, is None and not 0."""
    calls, called_back = contact.calls, contact.called_back
    overall = contact.rate(called_back)
    early, late = (contact.rate(called_back, half) for half in (~contact.is_late, contact.is_late))
    fewest, most = link_error_range(data, contact)
    gaps_s = contact.gap_s[called_back]
    has_numbers = overall.calls > 0 and calls.number.filled.any()
    by_number = {
        "called_back_by_number": contact.by_number,
        "missed_by_number": called_back & ~contact.by_number,
        "made_up_by_number": contact.by_number & ~called_back,
    }
    figures: dict[str, Cell] = {
        "within_hours": Hours(contact.within_s / HOUR_S),
        "calls": overall.calls,
        "called_back": overall.hits if overall.calls else None,
        "rate": overall,
        "first_contact_resolution": overall.opposite,
        "window_still_open": int((calls.is_timed & ~contact.judged).sum()),
        "without_time": int((~calls.is_timed).sum()),
        "rate_if_wrong_links": share(fewest, overall.calls),
        "rate_if_missed_links": share(most, overall.calls),
        "median_hours": Hours(float(np.median(gaps_s)) / HOUR_S if len(gaps_s) else None),
        "rate_first_half": early.share,
        "rate_second_half": late.share,
        "trend": _TRENDS[directions([(late, early)])[0]],
        **{name: int(each.sum()) if has_numbers else None for name, each in by_number.items()},
        "rate_by_number": share(int(contact.by_number.sum()), overall.calls * bool(has_numbers)),
    }
    return Sheet.of_figures("repeat-contact", figures)


def trend(contact: Contact, every: Every) -> Sheet:
    calls, when = contact.calls, periods(contact.calls, every)
    grouping = Grouping(when.codes, calls.caller.codes, len(when.names))
    rates = grouping.rates(contact.called_back, contact.judged)
    rows = [
        (name, *_counts(each), still_open)
        for name, each, still_open in zip(
            when.names, rates, grouping.counts(~contact.judged), strict=True
        )
    ]
    columns = {every: _period_heading(every), **_RATE_COLUMNS, "window_still_open": "Too recent"}
    return Sheet("trend", columns, rows)


def time_to_call_back(contact: Contact) -> Sheet:
    total = int(contact.called_back.sum())
    rows = [(name, count, share(count, total)) for name, count in delays(contact).items()]
    columns = {"up_to": "Took up to", "called_back": "Called back", "share": "Share"}
    return Sheet("time-to-call-back", columns, rows)


def by_group(contact: Contact, heading: str, every: Every) -> tuple[Sheet, Sheet]:
    """Each rate by the values of a column, the highest first, and each value's trend."""
    calls, judged, called_back = contact.calls, contact.judged, contact.called_back
    groups = _present(calls.groups[heading])
    if (size := len(groups.names)) > MAX_GROUPS:
        raise UsageError(f"--by {heading}: it has {size:,} values, and the limit is {MAX_GROUPS:,}")
    grouping, overall = Grouping(groups.codes, calls.caller.codes, size), contact.rate(called_back)
    rates = grouping.rates(called_back, judged)
    early, late = (
        grouping.rates(called_back, judged & half) for half in (~contact.is_late, contact.is_late)
    )
    totals, has_numbers = np.bincount(groups.codes).tolist(), bool(calls.number.filled.any())
    figures: dict[str, Sequence[Cell]] = {
        "first_contact_resolution": [each.opposite for each in rates],
        "too_small": [each.is_too_small for each in rates],
        "against_the_rest": [
            _VERDICTS[each] for each in directions([(r, rest_of(overall, r)) for r in rates])
        ],
        "trend": [_TRENDS[each] for each in directions([*zip(late, early, strict=True)])],
        "rate_first_half": [each.share for each in early],
        "rate_second_half": [each.share for each in late],
        "rate_by_number": [
            share(hits, each.calls * has_numbers)
            for hits, each in zip(grouping.counts(contact.by_number), rates, strict=True)
        ],
        "window_still_open": grouping.counts(calls.is_timed & ~judged),
        "all_calls": totals,
        "callers": grouping.callers(),
        "heard_before_rate": grouping.rates(~calls.is_first, np.ones(len(calls), bool)),
        "success": grouping.rates(calls.outcome == 1, calls.outcome != NONE),
    }
    headings = {
        "first_contact_resolution": "First-contact resolution",
        "rate_by_number": "Rate by number" * has_numbers,
        "success": "Success" * bool((calls.outcome != NONE).any()),
    }
    columns = _RATE_COLUMNS | dict.fromkeys(figures, "") | headings
    key = f"by_{heading}" if heading in {*columns, every} else heading
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", heading)[:100]
    order = sorted(
        range(size), key=lambda n: (rates[n].is_too_small, -(rates[n].share or 0), groups.names[n])
    )
    rows = [
        (groups.names[n], *_counts(rates[n]), *(each[n] for each in figures.values()))
        for n in order
    ]
    largest = sorted(order, key=lambda n: -rates[n].calls)[:_GROUPS_WITH_A_TREND]
    over_time = {key: heading, every: _period_heading(every), **_RATE_COLUMNS}
    return (
        Sheet(f"by_{name}", {key: heading, **columns}, rows, shown=_GROUPS_SHOWN),
        Sheet(f"trend_by_{name}", over_time, [*_trends(contact, groups, largest, every)], 2, 120),
    )


def _present(column: Labels) -> Labels:
    """The values that these calls have, with the blank as one of them."""
    used, codes = np.unique(column.codes, return_inverse=True)
    return Labels(codes, ["" if code == NONE else column.names[code] for code in used.tolist()])


def _trends(
    contact: Contact, groups: Labels, chosen: Sequence[int], every: Every
) -> Iterator[tuple[Cell, ...]]:
    when, rank = periods(contact.calls, every), np.full(len(groups.names), NONE)
    rank[chosen] = np.arange(len(chosen))
    cells = np.where(contact.judged, rank[groups.codes] * len(when.names) + when.codes, NONE)
    used, places = np.unique(cells, return_inverse=True)
    grouping = Grouping(places, contact.calls.caller.codes, len(used))
    rates = grouping.rates(contact.called_back, contact.judged)
    for cell, each in zip(used.tolist(), rates, strict=True):
        if cell >= 0:
            group, period = divmod(cell, len(when.names))
            yield groups.names[chosen[group]], when.names[period], *_counts(each)


def _counts(rate: Rate) -> tuple[int, int, Rate]:
    return rate.calls, rate.hits, rate


def _period_heading(every: Every) -> str:
    return "Week from" if every == "week" else "Month"


def voice_and_number(contact: Contact) -> Sheet:
    voice, number, total = contact.called_back, contact.by_number, int(contact.judged.sum())
    kinds = {
        "Found by voice and by number": voice & number,
        "Missed by number: another number": voice & ~number & ~contact.lacks_number,
        "Missed by number: withheld or unknown": voice & ~number & contact.lacks_number,
        "Made up by number: another voice": number & ~voice,
        "Not called back by either": contact.judged & ~voice & ~number,
    }
    rows = [(name, int(each.sum()), share(int(each.sum()), total)) for name, each in kinds.items()]
    return Sheet(
        "voice-and-number", {"match": "Call-back", "calls": "Calls", "share": "Share"}, rows
    )


def shared(calls: Calls, owner: str, value: str) -> tuple[int, Sheet]:
    """The owners with several values, such as callers with several numbers, and how many."""
    owners: Labels = getattr(calls, owner)
    values: Labels = getattr(calls, value)
    spread = spread_of(owners, values)
    most = np.argsort(-spread, kind="stable")[: min((spread > 1).sum(), _ROWS_SAVED)].tolist()
    rows = []
    for code, own in zip(most, places_of(owners, most), strict=True):
        theirs = dict.fromkeys(values.codes[own][values.codes[own] != NONE].tolist())
        examples = [values.names[each] for each in [*theirs][:_EXAMPLES]]
        listed = ", ".join(examples + ["\u2026"] * (len(theirs) > _EXAMPLES))
        name = calls.caller_names.get(code, "") if owner == "caller" else ""
        rows.append(
            (owners.names[code], name, listed, calls.id.name(own[-1]), len(theirs), len(own))
        )
    columns = {
        owner: owner.capitalize(),
        "name": "Name" * any(row[1] for row in rows),
        "such_as": "Such as",
        "latest_call": "",
        f"{value}s": f"{value.capitalize()}s",
        "calls": "Calls",
    }
    labels = 2 + bool(columns["name"])
    sheet = Sheet(f"{owner}s-with-many-{value}s", columns, rows, labels, _ROWS_SHOWN)
    return int((spread > 1).sum()), sheet


def places_of(owners: Labels, codes: Sequence[int]) -> list[list[int]]:
    """The calls of each of these owners, in order of time."""
    found: dict[int, list[int]] = {code: [] for code in codes}
    places = np.flatnonzero(np.isin(owners.codes, codes))
    for place, code in zip(places.tolist(), owners.codes[places].tolist(), strict=True):
        found[code].append(place)
    return [*found.values()]


def watched(calls: Calls) -> Sheet:
    """The callers on the watch list who rang, the latest first."""
    codes = np.unique(calls.caller.codes[calls.watch.filled]).tolist()
    rows = [
        (
            calls.caller.names[code],
            calls.caller_names.get(code, ""),
            next(reason for place in own[::-1] if (reason := calls.watch.name(place))),
            calls.maybe_caller.name(own[-1]),
            len(own),
            max(shown_time(calls, place) for place in own),
        )
        for code, own in zip(codes, places_of(calls.caller, codes), strict=True)
    ]
    rows.sort(key=lambda row: row[-1], reverse=True)
    columns = {
        "caller": "Caller",
        "name": "Name" * any(row[1] for row in rows),
        "reason": "Reason",
        "maybe_caller": "Unsure, may be" * any(row[3] for row in rows),
        "calls": "Calls",
        "latest": "Latest",
    }
    labels = sum(map(bool, columns.values())) - 2
    return Sheet("watch-list", columns, rows, labels, _GROUPS_SHOWN)


def shown_time(calls: Calls, place: int) -> str:
    return (
        local_time(calls.clock_s[place]).isoformat(" ", "minutes") if calls.is_timed[place] else ""
    )
