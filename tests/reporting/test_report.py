"""Every table of calls here is synthetic."""

import csv
import io
import json
import re
from base64 import b64decode
from datetime import datetime, timedelta

import numpy as np
import pytest
from scipy.stats import norm

import whoagain
from whoagain.reporting.rates import p_value, rate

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
def report(run, tmp_path):
    """Run the command on a table."""

    def report(text, *arguments, encoding="utf-8", name="callers.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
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
        ["ann", "3", "2", "0.3333", ""],
        ["'=bö<b>", "2", "0", "1.0000", ""],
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
    page = report(CALLS).out
    saved = report(CALLS, "-o", tmp_path / "r.html", "--tables", tmp_path / "t")
    assert (saved.code, saved.out) == (0, "")
    assert (tmp_path / "r.html").read_bytes() == page.encode()
    assert {path.name: path.read_bytes() for path in (tmp_path / "t").iterdir()} == downloads(page)
    assert page.count('<svg role="img"') == 8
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
    assert rows(page, "summary") == [["2", "1", "0", "0.0000", "0", "1", "1", "0"]]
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
    assert rows(result.out, "summary")[0][:5] == ["1", "1", "0", "0.0000", ""]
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


def test_callers_are_banded_by_all_their_calls(report):
    table = "".join(
        f"{size}-{call},c{size},{size >= 10 if call == 0 else ''}\n"
        for size in (2, 3, 9, 10)
        for call in range(size)
    )
    figures = json.loads(report("call_id,caller,success\n" + table, "--json").out)
    at_least = {row["at_least"]: row["success"] for row in figures["success_at_least"]}
    assert [row["callers"] for row in figures["success_by_size"]] == [1, 2, 1]
    assert [at_least[least] for least in (1, 3, 4, 10)] == [1 / 4, 1 / 3, 1 / 2, 1]
    assert [row["success"][:5] for row in figures["success_tests"]] == ["100.0", "the s"]


def queues(chances, callers=300, seed=0):
    """Each caller rings once, and again a day later with their queue's chance at that time."""
    random, lines = np.random.default_rng(seed), ["call_id,caller,time,Queue"]
    for queue, (early, late) in chances.items():
        for caller in range(callers if queue != "tiny" else 4):
            day = random.uniform(0, 90)
            for again in range(1 + (random.random() < (early if day < 42 else late))):
                time = datetime(2025, 1, 1) + timedelta(minutes=round((day + again) * 1440))
                lines.append(f"{len(lines)},{queue}-{caller},{time},{queue}")
    return "\n".join(lines)


def test_the_worst_queue_and_its_trend_are_found(report, tmp_path):
    text = queues({"billing": (0.9, 0.3), "sales": (0.1, 0.1), "tiny": (1, 1)})
    page = report(text, "--by", "queue", "--tables", tmp_path / "t").out
    found = [*csv.DictReader((tmp_path / "t/by_queue.csv").read_text("utf-8-sig").splitlines())]
    assert [*found[0]][:3] == ["queue", "calls", "called_back"]
    assert [(row["queue"], row["against_the_rest"], row["trend"]) for row in found] == [
        ("billing", "higher", "falling"),
        ("sales", "lower", "no clear change"),
        ("tiny", "too small to judge", "too small to judge"),
    ]
    assert re.search(r"By queue:\s+<b><bdi>billing</bdi></b> \(\S+%\)\s+has clearly more", page)


def test_chance_seldom_marks_one_of_many_queues(tmp_path):
    def is_marked(seed):
        text = queues(dict.fromkeys("abcdefghij", (0.3, 0.3)), 60, seed)
        (tmp_path / "calls.csv").write_text(text)
        found = whoagain.report(tmp_path / "calls.csv", by="queue").figures["by_queue"]
        assert not any(row["too_small"] for row in found)
        return any(row["against_the_rest"] != "no clear difference" for row in found)

    assert sum(map(is_marked, range(60))) <= 5


def test_page_json_python_and_tables_agree(report, tmp_path):
    text, flags = queues({"a": (0.5, 0.5), "b": (0.2, 0.2)}), ("--by", "Queue", "--within", "36h")
    figures = json.loads(report(text, *flags, "--json", "-o", tmp_path / "r.html").out)
    page, contact = (tmp_path / "r.html").read_text(), figures["repeat_contact"]
    assert whoagain.report(tmp_path / "callers.csv", by="Queue", within="1d 12h").figures == figures
    assert report(text, *flags, "--json", "-o", tmp_path / "r.json").out == ""
    assert json.loads((tmp_path / "r.json").read_text()) == figures
    assert f"Called back within 36 hours</dt><dd><b>{contact['rate']:.1%}</b>" in page
    assert sum(int(row[2]) for row in rows(page, "by_Queue")) == contact["called_back"]
    assert sum(int(row[1]) for row in rows(page, "trend")) == contact["calls"]


def test_a_months_two_repeat_rates_are_named(report):
    whole, month = report(CALLS).out, report(CALLS, "--from", "2025-02", "--to", "2025-02").out
    february = "".join(re.findall(r"call_id.*\n|.*2025-02.*\n", CALLS))
    assert [rows(whole, "months")[1][n] for n in (3, -1)] == ["0.5000", "0.0000"]
    assert rows(month, "months") == rows(whole, "months")[1:]
    assert rows(month, "summary") == rows(report(february).out, "summary")
    assert "0.0% follow another of these same calls" in month
    assert "50.0% are by a caller who was heard before" in month


@pytest.mark.parametrize("times", [("", ""), ("2025-01-05", "2025-01-05")])
def test_what_cannot_be_known_is_not_zero(report, times):
    page = report("call_id,caller,callback_of,time\n1,a,,{}\n2,a,,{}\n".format(*times)).out
    assert rows(page, "summary")[0][4] == rows(page, "frequent-callers")[0][2] == ""
    assert rows(page, "repeat-contact")[0][1:4] == ["0", "", ""]
    assert "<b>Not known</b>" in page


def test_an_earlier_runs_tables_are_removed_and_no_others(report, tmp_path):
    header = "call_id,caller,time,success,phone,account,watch,callback_of,queue\n"
    text = header + "".join(
        f"{n},{'aab'[n % 3] * (n < 9)},2025-01-{n + 1:02} 09:00,no,555010{n % 2},{n % 2},why,"
        f"{'0' * (n == 1)},q\n"
        for n in range(10)
    )
    folder, own = tmp_path / "t", {"by_site.csv", "months.csv.bak", "notes.csv"}
    report(text + "x,c,,,,,,,\n", "--by", "queue", "--exclude", "c", "--tables", folder)
    assert len([*folder.iterdir()]) == 23
    for name in own:
        (folder / name).write_text("site,calls\n")
    page = report("call_id,caller\n1,a\n", "--tables", folder).out
    assert {path.name for path in folder.iterdir()} == own | downloads(page).keys()
    assert len(downloads(page)) == 3


def test_groups_are_text_in_any_case_and_stay_in_the_folder(report, tmp_path):
    text = queues({"=$x$<i>": (0.5, 0.5), "Sales": (0, 0), "sales ": (0, 0)}, 40)
    flags = ("--by", "../<q>", "--tables", tmp_path / "t")
    page = report(text.replace("Queue", "../<q>"), *flags).out
    assert [row[0].lower() for row in rows(page, "by_..__q_")] == ["'=$x$<i>", "sales"]
    assert (tmp_path / "t" / "by_..__q_.csv").exists()
    assert not re.search(r"\$<i>|<q>", page)


def test_joined_tables_and_totals_give_the_same_page(report):
    header, *lines = CALLS.splitlines(keepends=True)
    text = "Calls in 2025\n\n" + "".join(
        [header, *lines[:4], ",,\n", header, *lines[4:], "Total,11\nSaved on Monday\n```"]
    )
    assert report(text).out == report(CALLS).out


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        (("--within", "7"), 2, "such as 24h or 7d"),
        (("--within", "0d"), 2, "such as 24h or 7d"),
        (("--within", "3m"), 2, "such as 24h or 7d"),
        (("--from", "2025"), 2, "--from needs a month"),
        (("--from", "2025-03", "--to", "2025-02"), 2, "is later than"),
        (("--from", "2026-01"), 1, "from 2025-01-05 to 2025-02-23"),
        (("--by", "queue"), 1, "link --keep"),
        (("--column", "colour=note"), 2, "the roles are"),
    ],
)
def test_bad_options_are_explained(report, flags, code, cause):
    result = report(CALLS, *flags)
    assert (result.code, result.out) == (code, "")
    assert cause in result.err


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
