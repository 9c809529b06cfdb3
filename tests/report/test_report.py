"""Every table of calls here is synthetic."""

import csv
import io
import re
from base64 import b64decode

import numpy as np
import pytest
from scipy.stats import norm

from whoagain.report.calls import Leg, gather
from whoagain.report.statistics import p_value, rate, success

CALLS = """\
call_id,caller,note,maybe_caller,callback_of,leg_of,time,success
a1,ann,,,,,2025-01-05T09:00:00,no
a1c,ann,,,,a1,2025-01-05T09:02:00,no
a1b,ann,,,,a1,2025-01-05T09:01:00,yes
a2,ann,,,a1c,,2025-01-05T09:05:00,no
a3,ann,,,a2,,2025-01-05T09:09:00,yes
b2,'=bö<b>,,,,,2025-02-20T10:00:00,
b1,'=bö<b>,,,,,2025-01-21T10:00:00,no
b1b,,no speech,,,b1,2025-01-21T10:01:00,yes
b1c,other,,,,b1,2025-01-21T10:02:00,
c1,cy,unsure,ann,,,2025-02-22T10:00:00,yes
d1,,no speech,,,,2025-02-23T10:00:00,no
"""


@pytest.fixture
def report(run, tmp_path, monkeypatch):
    """Run the command on a table. Charts are slow, so they are drawn only when asked for."""

    def report(text, *arguments, encoding="utf-8", charts=False, name="callers.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        with monkeypatch.context() as patch:
            if not charts:
                patch.setattr("whoagain.report.charts._figure", lambda *_: "")
            return run("report", tmp_path / name, *arguments)

    return report


def downloads(page):
    links = re.findall(r'download="(.+?)" href="data:text/csv;base64,(.+?)"', page)
    return {name: b64decode(content) for name, content in links}


def rows(page, name):
    return list(csv.reader(io.StringIO(downloads(page)[f"{name}.csv"].decode())))[1:]


def test_figures_count_whole_calls(report):
    page = report(CALLS).out
    assert rows(page, "summary") == [["7", "3", "2", "0.5000", "2", "1", "1", "4"]]
    assert rows(page, "skipped") == [["no speech", "1"]]
    assert rows(page, "frequent-callers") == [
        ["ann", "3", "2", "0.3333"],
        ["'=bö<b>", "2", "0", "1.0000"],
    ]
    assert rows(page, "callback-runs") == [["2", "0"], ["3", "1"]]
    assert [row[1:4] for row in rows(page, "callbacks-by-outcome")] == [
        ["2", "2", "1.0000"],
        ["3", "0", "0.0000"],
    ]
    assert [row[:3] for row in rows(page, "months")] == [
        ["2025-01", "4", "2"],
        ["2025-02", "2", "1"],
    ]
    assert [row[2:] for row in rows(page, "success-by-size")] == [
        ["2", "2", "1.0000", "", ""],
        ["1", "3", "0.3333", "", ""],
        ["0", "0", "", "", ""],
        ["3", "3", "1.0000", "", ""],  # the run of three is now one call
        ["0", "0", "", "", ""],
        ["0", "0", "", "", ""],
    ]
    assert "too few callers" in page


def test_page_is_self_contained_and_repeatable(report, tmp_path):
    page = report(CALLS, charts=True).out
    saved = report(CALLS, "-o", tmp_path / "r.html", "--tables", tmp_path / "t", charts=True)
    assert (saved.code, saved.out) == (0, "")
    assert (tmp_path / "r.html").read_bytes() == page.encode()
    assert {path.name: path.read_bytes() for path in (tmp_path / "t").iterdir()} == downloads(page)
    assert page.count("<svg") == 6
    assert not re.search(r'<script|https?:|href="(?!#|data:)|bö<b>', page)
    ids = re.findall(r' id="(.+?)"', page)
    assert len(ids) == len(set(ids))


def test_names_stay_text(report):
    page = report(CALLS.replace("no speech", "<u>{{ 7 * 7 }}"), name="<q>&.csv").out
    assert not re.search("<[uq]>", page)
    assert page.count("&lt;q&gt;&amp;.csv") == 2
    assert "&lt;u&gt;{{ 7 * 7 }}" in page


def test_a_resaved_table_gives_the_same_page(report):
    resaved = CALLS.replace(",", ";").replace("'", "").replace("call_id", "Call ID")
    resaved = re.sub(r"2025-(..)-(..)T(.{5}):00", r"\2/\1/2025 \3", resaved)
    resaved = resaved.replace(";yes", ";TRUE").replace("\n", "\r\n")
    options = ("--encoding", "cp1252", "--date-order", "dmy")
    assert report(resaved, *options, encoding="cp1252").out == report(CALLS).out != ""


def test_excluded_callers_are_listed_and_not_counted(report):
    page = report(CALLS, "--exclude", "ann", "--exclude", "'=bö<b>").out
    assert rows(page, "summary")[0][:5] == ["2", "1", "0", "0.0000", "0"]
    assert rows(page, "excluded") == [["ann", "3"], ["'=bö<b>", "2"]]
    unknown = report(CALLS, "--exclude", "anne")
    assert (unknown.code, unknown.out) == (2, "")
    assert "'anne'" in unknown.err


@pytest.mark.parametrize("callers", [1, 40])
def test_missing_columns_are_named(report, callers):
    page = report("call_id,caller\n" + "".join(f"{n},c{n}\n" for n in range(callers))).out
    assert rows(page, "cluster-sizes") == [["1", str(callers), str(callers), "1.0000"]]
    assert all(f"<code>{name}</code>" in page for name in ("success", "time", "callback_of"))


def test_no_caller_at_all(report):
    assert rows(report("call_id,caller\n1,\n").out, "skipped") == [["no reason given", "1"]]


def test_links_to_deleted_rows_are_warned_of(report):
    result = report("call_id,caller,callback_of,leg_of\n1,a,gone,\n2,a,,gone\n")
    assert rows(result.out, "summary")[0][:5] == ["1", "1", "0", "0.0000", "0"]
    assert result.err.count("warning") == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("call_id,path\n1,a.wav\n", "call_id and caller"),
        ("call_id,caller\n", "no calls"),
        ("call_id,caller\n1,a\n1,b\n", "rows 2 and 3"),
        ("call_id,caller\n,a\n", "row 2"),
        ("call_id,caller,success\n1,a,perhaps\n", "'perhaps'"),
        ("call_id,caller,time\n1,a,03/04/2025\n", "--date-order"),
    ],
)
def test_bad_tables_are_explained(report, text, cause):
    result = report(text)
    assert result.code == 1
    assert "callers.csv" in result.err
    assert cause in result.err


def test_the_input_is_never_overwritten(report, tmp_path):
    assert report(CALLS, "-o", tmp_path / "callers.csv").code == 2
    assert report(CALLS, "--tables", tmp_path, name="summary.csv").code == 2
    assert [path.read_text("utf-8") for path in tmp_path.iterdir()] == [CALLS, CALLS]


def test_callers_are_banded_by_all_their_calls():
    legs = [
        Leg(f"{size}-{call}", f"c{size}", success=size >= 10 if call == 0 else None)
        for size in (2, 3, 9, 10)
        for call in range(size)
    ]
    calls = gather(legs)
    result = success(calls, calls.is_final)
    assert [each.callers for each in result.bands.values()] == [1, 2, 1]
    assert [result.at_least[least].share for least in (1, 3, 4, 10)] == [1 / 4, 1 / 3, 1 / 2, 1]
    assert [(c.one.callers, c.other.callers) for c in result.comparisons] == [(1, 3), (2, 1)]


def simulated(random, sizes, mean):
    """Callers who differ widely: their own rates have a deviation of about 0.28."""
    return rate(random.binomial(sizes, random.beta(2 * mean, 2 - 2 * mean, len(sizes))), sizes)


def trials(frequent_callers, effect, repeats=1000):
    random = np.random.default_rng(0)
    for _ in range(repeats):
        many = simulated(random, 9 + random.geometric(0.1, frequent_callers), 0.6 + effect)
        yield many, simulated(random, random.geometric(0.6, 400).clip(max=9), 0.6)


def naive_p_value(one, other):
    pooled = (one.hits + other.hits) / (one.calls + other.calls)
    error = np.sqrt(pooled * (1 - pooled) * (1 / one.calls + 1 / other.calls))
    return 2 * norm.sf(abs(one.share - other.share) / error)


@pytest.mark.parametrize("frequent_callers", [8, 40])
def test_chance_is_seldom_called_significant(frequent_callers):
    pairs = list(trials(frequent_callers, effect=0))
    assert 0.02 < np.mean([p_value(*pair) < 0.05 for pair in pairs]) < 0.07
    assert np.mean([naive_p_value(*pair) < 0.05 for pair in pairs]) > 0.25
    assert 0.93 < np.mean([many.interval[0] < 0.6 < many.interval[1] for many, _ in pairs]) < 0.99


def test_a_real_effect_is_found():
    assert np.mean([p_value(*pair) < 0.05 for pair in trials(40, 0.2, repeats=200)]) > 0.8


@pytest.mark.parametrize("sizes", [[50] * 4, [900, 10, 10, 10, 10, 10]])
def test_too_few_callers_get_no_interval_or_test(sizes):
    few = rate(np.array(sizes) // 2, np.array(sizes))
    assert (few.share, few.interval) == (0.5, None)
    assert p_value(few, rate(np.ones(99, int), np.full(99, 3))) is None


def test_unbroken_success_still_has_an_interval():
    low, high = rate(np.full(6, 20), np.full(6, 20)).interval
    assert low < 0.6
    assert high == pytest.approx(1)
