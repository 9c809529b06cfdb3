"""The two pages, in headless Chromium."""

import json
import re
import shutil
from datetime import datetime
from itertools import pairwise

import pytest
from crowd import fill
from support import INTERVIEW, rows_of, srt

from whoagain.records import Call
from whoagain.server import pages
from whoagain.server.pages import Timeline, Waterfall
from whoagain.store.queries import Caller, StoredCall
from whoagain.store.store import Policy

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)  # only a failure waits so long

MARKUP = '<img src=x> "Zoë" & <b>co</b>'


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """A test fails if a script does, or if the page asks for anything but its own server."""
    context, faults = browser.new_context(), []
    context.set_default_timeout(60_000)

    def visit(server, path="/"):
        def check(request):
            if not request.url.removeprefix("blob:").startswith((server.url, "data:")):
                faults.append(request.url)

        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line))
        page.on("request", check)
        page.goto(server.url + path)
        return page

    yield visit
    context.close()
    assert not faults


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    return fill(tmp_path_factory.mktemp("crowd") / "crowd.db")


@pytest.fixture
def server(serve, crowd, tmp_path):
    return serve(shutil.copy(crowd, tmp_path))


def button(page, name):
    return page.get_by_role("button", name=name)


def told(page, text):
    """The page has said it, and has drawn itself again."""
    expect(page.locator("#status")).to_contain_text(text)
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def question(page):
    card = page.locator("#doubts article:visible")
    return {card.get_attribute("data-call"), card.get_attribute("data-other")}


def standing(server):
    decisions = (each for each in server.store.decisions() if not each.undone)
    return [(each.kind, {*each.together, *each.apart}) for each in decisions]


def downloaded(page, name):
    with page.expect_download() as download:
        button(page, name).click()
    return download.value.suggested_filename, download.value.path().read_text()


def drop(page, name, text):
    make = "([n, t]) => { const d = new DataTransfer(); d.items.add(new File([t], n)); return d }"
    page.dispatch_event("#drop", "drop", {"dataTransfer": page.evaluate_handle(make, [name, text])})


def test_the_queue_is_played_answered_and_undone_from_the_keyboard(visit, server):
    doubts, page = server.store.doubts(), visit(server)
    first, second = ({each.call.ref, each.other.ref} for each in doubts[:2])
    weights = page.locator("article:visible .waterfall tbody td:last-child").all_inner_texts()
    assert question(page) == first
    assert [float(each.replace("\N{MINUS SIGN}", "-")) for each in weights] == pytest.approx(
        [*doubts[0].evidence.values(), sum(doubts[0].evidence.values())], abs=0.051
    )

    players = page.locator("article:visible audio")
    page.keyboard.press("1")
    expect(players.first).not_to_have_js_property("currentTime", 0)
    page.keyboard.press("2")
    expect(players.last).not_to_have_js_property("currentTime", 0)
    expect(players.first).to_have_js_property("paused", True)

    page.keyboard.press("j")
    assert question(page) == second
    page.keyboard.type("kd")
    told(page, "two people")
    assert question(page) == second
    page.keyboard.press("s")
    told(page, "one person")
    assert standing(server) == [("different", first), ("same", second)]

    page.keyboard.press("u")
    told(page, "Undone")
    assert standing(server) == [("different", first)]
    assert question(page) == second


def test_callers_are_found_named_merged_and_split(visit, server):
    first, second = sorted(server.store.callers(), key=lambda each: -each.call_count)[:2]
    page = visit(server)
    row = page.locator(f"tr[data-caller={first.id}]")
    expect(row.locator("circle")).to_have_count(first.call_count)

    page.get_by_label("Search callers").press_sequentially("sd")  # not answers to the queue
    told(page, "No caller matches")
    page.get_by_label("Search callers").fill("")
    row.locator("circle").last.click()
    expect(page.locator("details[open]")).to_have_count(1)
    page.get_by_label("Name", exact=True).fill(MARKUP)
    page.keyboard.press("Enter")
    told(page, MARKUP)
    expect(row.locator("th")).to_have_text(MARKUP)
    expect(page.locator("#panel-title")).to_have_text(MARKUP)

    for each in (second, first):
        page.check(f"#pick-{each.id}")
    button(page, "Merge into one").click()
    told(page, "Merged")
    expect(page.locator("#caller details")).to_have_count(first.call_count + second.call_count)

    leaving = first.calls[0].call.id
    page.get_by_label(f"Select {leaving} to split off").check()
    button(page, "Split off").click()
    told(page, "Split 1 call")
    assert server.store.call(leaving).caller != first.id

    page.get_by_role("link", name="Decisions").click()
    button(page, "Undo decision 3").click()
    told(page, "Undone")
    assert server.store.call(leaving).caller == first.id
    assert [kind for kind, _ in standing(server)] == ["name", "merge"]
    page.locator(".undone").get_by_role("link", name=leaving).click()
    expect(page.locator("details[open] summary")).to_contain_text(leaving)


def test_forgetting_asks_first_obeys_a_hold_and_gives_a_receipt(visit, server):
    person = server.store.callers()[0]
    page = visit(server, f"/?caller={person.id}")
    button(page, "Forget…").click()
    page.keyboard.press("Enter")  # on Cancel
    server.store.set_policy(Policy(legal_hold=True))
    button(page, "Forget…").click()
    button(page, "Forget permanently").click()
    expect(page.get_by_role("alert")).to_contain_text("hold")
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    assert server.store.caller(person.id) == person

    server.store.set_policy(Policy())
    button(page, "Forget…").click()
    button(page, "Forget permanently").click()
    told(page, "is forgotten")

    assert json.loads(downloaded(page, "Save as JSON")[1])["calls"] == person.call_count
    expect(page.locator(f"tr[data-caller={person.id}]")).to_have_count(0)
    assert "has been erased" in server.client.get(f"/?caller={person.id}").text


def test_a_signed_in_page_plays_and_says_when_a_recording_is_gone(visit, serve, tmp_path):
    token = "a token for this test"
    server = serve(fill(tmp_path / "two.db", calls_each=[1, 1]), token=token)
    kept, lost = server.store.calls()
    lost.call.path.unlink()
    page = visit(server)
    page.get_by_label("token").fill(token)
    button(page, "Sign in").click()
    expect(page.get_by_text("No matches need review")).to_be_visible()

    page.goto(f"{server.url}/?caller={kept.caller}")
    page.locator("audio").press("Space")
    expect(page.locator("audio")).not_to_have_js_property("currentTime", 0)
    page.goto(f"{server.url}/?caller={lost.caller}")
    expect(page.locator(".unplayable")).to_contain_text("moved or changed")


def test_a_dropped_transcript_is_corrected_named_and_downloaded(visit, serve):
    page = visit(serve(), "/transcript")
    drop(page, "interview.srt", INTERVIEW.read_text().replace("really", "1 &lt; 2 & so"))
    told(page, "14 lines, 2 speakers")

    page.get_by_label("Speaker of row 10").select_option("Speaker 1")
    told(page, "changed")
    expect(page.locator(".moved[data-row='10']")).to_be_visible()
    expect(button(page, "Row 10 is right")).to_have_attribute("aria-pressed", "true")
    page.get_by_label("Name of Speaker 1").fill("Zoë")
    page.get_by_label("Format").select_option("vtt")
    name, text = downloaded(page, "Download")

    shown = page.locator("#lines option:checked").all_inner_texts()
    assert name == "interview.labelled.vtt"
    assert [row.speaker for row in rows_of(text, name)] == shown
    assert (shown[0], shown[1], shown[9]) == ("Zoë", "Speaker 2", "Zoë")

    button(page, "Row 10 is right").click()
    expect(page.get_by_label("Speaker of row 10")).to_have_value("Speaker 2")


def test_a_bad_file_leaves_the_work_and_a_long_one_is_paged(visit, serve):
    page = visit(serve(), "/transcript")
    lines = [{"speaker": ("Ann", MARKUP)[n % 2], "text": f"{MARKUP} {n}"} for n in range(210)]
    drop(page, "long.jsonl", json.dumps({"id": "talk", "utterances": lines}))
    told(page, "210 lines")

    drop(page, "silent.srt", srt("[music]"))
    expect(page.get_by_role("alert")).to_contain_text("silent.srt")
    page.locator("#pager").get_by_text("Next").click()

    expect(page.locator("#lines p")).to_have_text([line["text"] for line in lines[200:]])


def test_pages_of_callers_hold_each_one_once(server, monkeypatch):
    monkeypatch.setattr(pages, "_PAGE_SIZE", 3)
    everyone = [each.id for each in server.store.callers()]

    def on_page(number):
        page = server.client.get("/", params={"order": "id", "page": number}).text
        return re.findall(r'<tr data-caller="(.*?)"', page)

    paged = [on_page(1 + start // 3) for start in range(0, len(everyone), 3)]
    assert [id_ for page in paged for id_ in page] == everyone
    assert (on_page(-1), on_page(10**20)) == (paged[0], paged[-1])


def test_a_waterfall_runs_from_even_odds_to_its_sum():
    chart = Waterfall.of({"prior": -6.0, "voice": 14.0, "number": -3.0})

    assert [(bar.left, bar.end) for bar in chart.bars] == [(0, 0), (0, 100), (78.57, 78.57)]
    assert (chart.total.left, chart.total.end, chart.total.weight) == (chart.zero, 78.57, 5)


@pytest.mark.parametrize("last", ["2026-03-02T23:59", "2026-03-06T23:59", "2031-01-01"])
def test_a_timeline_holds_its_calls_in_order(last):
    times = map(datetime.fromisoformat, ["2026-03-02T00:00+09:00", last])
    calls = tuple(StoredCall(Call("a", None, time=time), ref="@1") for time in times)
    person = Caller("caller-0001", None, calls)

    places = [0, *(x for x, _ in Timeline.of([person]).dots(person)), 100]

    assert places[2] > 50
    assert all(left <= right for left, right in pairwise(places))
