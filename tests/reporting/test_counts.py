"""Each figure against a count by brute force. The calls are synthetic, and made whole first."""

import csv
import io
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from pathlib import Path
from statistics import median
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whoagain.formats.source import Source
from whoagain.reporting.options import ReportOptions
from whoagain.reporting.result import table_report

BERLIN = ZoneInfo("Europe/Berlin")
START = datetime(2025, 3, 24, tzinfo=timezone(timedelta()))  # the clocks change six days later
ZONES = [timezone(timedelta(hours=hours)) for hours in (-8, 0, 1, 5.5)]
CALLERS = ["ann", "bob", "cy", "di", "ed"]


@dataclass
class Call:
    row: int
    caller: str
    time: datetime | None
    number: str
    account: str
    queue: str
    success: bool | None
    probability: float
    maybe: str
    legs: int


@st.composite
def whole_calls(draw):
    """Times are on a grid of six hours, so that ties and a window's very edge are common."""
    calls, one_of = [], lambda *values: draw(st.sampled_from(values))
    for row in range(draw(st.integers(1, 30))):
        step, kind = draw(st.integers(-8, 70)), one_of(*CALLERS, "unsure", "")
        time = (START + timedelta(hours=6 * step)).astimezone(one_of(*ZONES)) if step >= 0 else None
        is_unsure = kind == "unsure"
        calls.append(
            Call(
                *(row, f"unsure-{row}" if is_unsure else kind, time),
                *(one_of("", "n1", "n2", "n3", f"own{row}"), one_of("", "a1", "a2", f"own{row}")),
                *(one_of("billing", "sales", ""), one_of(True, False, None)),
                *(one_of(0.6, 0.9, 1.0), one_of(*CALLERS) * is_unsure, one_of(0, 0, 1, 2)),
            )
        )
    return calls


def table_of(calls, spelling=datetime.isoformat):
    """A later leg has another queue and a later time. In one kind, only it has the caller."""
    header = "call_id caller time number_id account queue success probability maybe_caller leg_of"
    rows, later = [header.split()], []
    for call in calls:
        own = [call.number, call.account, call.queue]
        outcome = {True: "yes", False: "no", None: ""}[call.success]
        time, leg_time = (
            spelling(call.time + timedelta(minutes=after)) if call.time else "" for after in (0, 3)
        )
        link, id_ = [call.probability, call.maybe], f"c{call.row}"
        if call.legs < 2:
            rows.append([id_, call.caller, time, *own, "no" if call.legs and outcome else outcome])
            rows[-1] += [*link, ""]
        else:
            rows.append([id_, "", time, "", "", call.queue, "", "", "", ""])
            later.append([id_, "", leg_time, "", "", "", "", "", "", id_])
        if call.legs:
            own[2] = call.queue and "second line"
            later.append([f"{id_}b", call.caller, leg_time, *own, outcome, *link, id_])
    text = io.StringIO()
    csv.writer(text).writerows([*rows, *later])
    return Source(Path("callers.csv"), text.getvalue().encode(), "utf-8")


def check(calls, source, within, zone=None, exclude=(), start=None, end=None):
    def local(call):
        return call.time.astimezone(zone) if zone else call.time

    def in_period(call):
        if not (start or end):
            return True
        return call.time and (start or date.min) <= local(call).date() <= (end or date.max)

    def place(call):
        return not call.time, call.time or START, call.row

    def following(call, owner):
        own = [c for c in voiced if c.time and owner(c) and owner(c) == owner(call)]
        return min((c for c in own if place(c) > place(call)), key=place, default=None)

    def called_back(owner):
        pairs = ((call, following(call, owner)) for call in judged)
        return {call.row for call, then in pairs if then and then.time - call.time <= within}

    def counts(among):
        rows = {call.row for call in among} & {call.row for call in judged}
        return len(rows), len(rows & by_voice)

    def share(part, whole):
        return pytest.approx(part / whole) if whole else None

    def pairs(owner, value):
        found = defaultdict(set)
        for call in chosen:
            if getattr(call, owner) and getattr(call, value):
                found[getattr(call, owner)].add(getattr(call, value))
        return {each: len(values) for each, values in found.items() if len(values) > 1}

    stay = [call for call in calls if call.caller not in exclude]
    if not any(map(in_period, stay)):
        return
    voiced = [call for call in stay if call.caller]
    chosen = [*filter(in_period, voiced)]
    last = max((call.time for call in stay if call.time), default=None)
    judged = [call for call in chosen if call.time and call.time + within <= last]
    by_voice, by_number = called_back(lambda c: c.caller), called_back(lambda c: c.number)
    options = ReportOptions.of(within, "queue", start, end, "week", exclude, zone)
    figures = defaultdict(list, table_report(source, options).figures)

    sizes = Counter(call.caller for call in chosen)
    assert figures["summary"] == {
        "calls": sum(bool(in_period(call)) for call in stay),
        "callers": len(sizes),
        "repeat_callers": sum(size > 1 for size in sizes.values()),
        "repeat_rate": share(len(chosen) - len(sizes), len(chosen)),
        "callbacks": None,
        "unsure": sum(bool(call.maybe) for call in chosen),
        "skipped": sum(bool(in_period(call)) for call in stay if not call.caller),
        "extra_legs": sum(call.legs for call in stay if in_period(call)),
    }

    gaps = [
        (following(call, lambda c: c.caller).time - call.time) / timedelta(hours=1)
        for call in judged
        if call.row in by_voice
    ]
    times = [call.time for call in judged]
    late = [c for c in judged if c.time - min(times) > max(times) - c.time]
    voices = {c.number: {o.caller for o in voiced if o.number == c.number} for c in voiced}
    most = by_voice | called_back(lambda c: c.maybe or c.caller)
    most |= called_back(lambda c: len(voices[c.number]) <= 3 and c.number)
    fewest = called_back(lambda c: c.probability >= 0.9 and c.caller)
    repeated = sum(bool(following(call, lambda c: c.caller)) for call in judged)
    hidden = sum(1 - c.probability for c in judged) * (len(by_voice) / repeated if repeated else 1)
    has_numbers = bool(judged) and any(call.number for call in chosen)
    expected = {
        "calls": len(judged),
        "called_back": len(by_voice) if judged else None,
        "rate": share(len(by_voice), len(judged)),
        "first_contact_resolution": share(len(judged) - len(by_voice), len(judged)),
        "window_still_open": sum(bool(call.time) for call in chosen) - len(judged),
        "without_time": sum(not call.time for call in chosen),
        "median_hours": pytest.approx(median(gaps)) if gaps else None,
        "rate_first_half": share(*counts(c for c in judged if c not in late)[::-1]),
        "rate_second_half": share(*counts(late)[::-1]),
        "rate_if_wrong_links": share(len(fewest), len(judged)),
        "rate_if_missed_links": share(min(len(most) + hidden, len(judged)), len(judged)),
        "missed_by_number": len(by_voice - by_number) if has_numbers else None,
        "made_up_by_number": len(by_number - by_voice) if has_numbers else None,
        "rate_by_number": share(len(by_number), len(judged) * has_numbers),
    }
    assert {key: figures["repeat_contact"][key] for key in expected} == expected

    queues = {row["queue"]: row for row in figures["by_queue"]}
    assert queues.keys() == {call.queue for call in chosen}
    for queue, row in queues.items():
        own = [call for call in chosen if call.queue == queue]
        known = [call.success for call in own if call.success is not None]
        assert (row["calls"], row["called_back"]) == counts(own)
        assert (row["all_calls"], row["callers"]) == (len(own), len({c.caller for c in own}))
        assert row["success"] == share(sum(known), len(known))

    def week(call):
        return str(local(call).date() - timedelta(days=local(call).weekday()))

    timed = [call for call in chosen if call.time]
    assert [(row["week"], row["calls"], row["called_back"]) for row in figures["trend"]] == [
        (each, *counts(call for call in timed if week(call) == each))
        for each in sorted({week(call) for call in timed if judged})
    ]
    assert {
        (row["queue"], row["week"]): (row["calls"], row["called_back"])
        for row in figures["trend_by_queue"]
    } == {
        (c.queue, week(c)): counts(o for o in judged if (o.queue, week(o)) == (c.queue, week(c)))
        for c in judged
    }

    months = defaultdict(list)
    for call in timed:
        months[f"{local(call):%Y-%m}"].append(call)
    assert {
        row["month"]: (row["calls"], row["repeat_calls"], row["repeats_within_month"])
        for row in figures["months"]
    } == {
        month: (
            len(own),
            sum(any(o.caller == c.caller and place(o) < place(c) for o in voiced) for c in own),
            len(own) - len({call.caller for call in own}),
        )
        for month, own in months.items()
    }

    so_far = 0
    for row in figures["time_to_call_back"]:
        count, unit = row["up_to"].split()
        so_far += row["called_back"]
        assert so_far == sum(gap <= int(count) * (24 if "day" in unit else 1) for gap in gaps)
    assert so_far == len(gaps)

    missed = [call for call in judged if call.row in by_voice - by_number]
    withheld = sum(not (c.number and following(c, lambda o: o.caller).number) for c in missed)
    assert [row["calls"] for row in figures["voice_and_number"]] == has_numbers * [
        *(len(by_voice & by_number), len(missed) - withheld, withheld),
        *(len(by_number - by_voice), len(judged) - len(by_voice | by_number)),
    ]
    for other in ("number", "account"):
        for owner, value in (("caller", other), (other, "caller")):
            rows = figures[f"{owner}s_with_many_{value}s"]
            assert {row[owner]: row[f"{value}s"] for row in rows} == pairs(owner, value)

    frequent = sorted((-size, caller) for caller, size in sizes.items() if size > 1)
    assert [(-row["calls"], row["caller"]) for row in figures["frequent_callers"]] == frequent
    assert [(row["call_id"], row["queue"]) for row in figures["caller_histories"]] == [
        (f"c{call.row}", call.queue)
        for _, caller in frequent
        for call in sorted(chosen, key=place)
        if call.caller == caller
    ]


WINDOWS = st.sampled_from([timedelta(hours=hours) for hours in (6, 24, 36, 168)])


@settings(max_examples=150)
@given(whole_calls(), WINDOWS, st.sampled_from([None, BERLIN]), st.data())
def test_every_figure_equals_a_count_by_brute_force(calls, within, zone, data):
    present = sorted({call.caller for call in calls} - {""})
    exclude = data.draw(st.lists(st.sampled_from(present), max_size=1)) if present else []
    start = data.draw(st.sampled_from([None, None, date(2025, 3, 27)]))
    end = data.draw(st.sampled_from([None, None, date(2025, 3, 31)]))
    check(calls, table_of(calls), within, zone, exclude, start, end)


@given(whole_calls(), WINDOWS, st.sampled_from(["%Y-%m-%dT%H:%M:%S", "%d.%m.%Y %H:%M"]))
def test_clock_times_are_read_in_the_given_zone(calls, within, spelling):
    source = table_of(calls, lambda time: time.astimezone(BERLIN).strftime(spelling))
    check(calls, source, within, BERLIN)


@given(whole_calls(), WINDOWS)
def test_times_with_and_without_a_zone_can_be_mixed(calls, within):
    def spelling(time):
        bare = time.astimezone(BERLIN).replace(tzinfo=None)
        return (time if time.utcoffset() else bare).isoformat()

    check(calls, table_of(calls, spelling), within, BERLIN)
