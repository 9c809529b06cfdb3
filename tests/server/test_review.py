"""The page of callers, in headless Chromium."""

import json
import re
import shutil
from datetime import datetime
from itertools import pairwise

import pytest
from crowd import fill
from server.browsing import MARKUP, PHONE, Held, assert_accessible, button, downloaded, expect, told

from whoagain.records import Call
from whoagain.server import pages
from whoagain.server.pages import Timeline, Waterfall
from whoagain.store.queries import Caller, StoredCall
from whoagain.store.review import Review
from whoagain.store.store import Policy

TOKEN = "a token for this test"


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    return fill(tmp_path_factory.mktemp("crowd") / "crowd.db", calls_each=(5, *[4] * 7, 3, 3, 1, 1))


@pytest.fixture
def server(serve, crowd, tmp_path):
    return serve(shutil.copy(crowd, tmp_path))


def question(page):
    card = page.locator("#doubts article:visible")
    return {card.get_attribute("data-call"), card.get_attribute("data-other")}


def standing(server):
    decisions = (each for each in server.store.decisions() if not each.undone)
    return [(each.kind, {*each.together, *each.apart}) for each in decisions]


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

    players.first.click(position={"x": 20, "y": 18})  # which must not take the keys away
    expect(players.first).to_have_js_property("paused", False)
    page.keyboard.press("j")
    assert question(page) == second
    page.keyboard.type("kd")
    told(page, "two people")
    assert question(page) == second
    page.keyboard.press("s")
    told(page, "one person")
    assert standing(server) == [("different", first), ("same", second)]

    page.keyboard.press("u")
    assert question(page) == second
    button(page, "Undo").click()
    told(page, "two people")
    assert (standing(server), question(page)) == ([], first)
    button(page, "Same").dblclick()
    told(page, "one person")
    assert standing(server) == [("same", first)]


def test_the_queue_keeps_its_order_and_a_late_page_is_dropped(visit, server):
    order = [{each.call.ref, each.other.ref} for each in server.store.doubts()]
    page = visit(server)
    held = Held(page, "/parts/panel")
    page.keyboard.press("d")
    late = held.next()
    stale = late.fetch()
    page.keyboard.press("d")
    latest = held.next()
    head, *cards, tail = re.split(r"(?s)(<article.*?</article>)", latest.fetch().text())
    latest.fulfill(body="".join([head, *cards[::-1], tail]), content_type="text/html")
    late.fulfill(response=stale)
    told(page, "two people")

    seen = []
    for _ in range(int(page.inner_text("#place").split()[-1])):
        seen.append(question(page))
        page.keyboard.press("j")
    known = [pair for pair in seen if pair in order]
    assert len(known) > 1
    assert seen[: len(known)] == [pair for pair in order[2:] if pair in seen]


def test_answers_wait_out_a_sign_in_an_outage_and_a_lost_reply(visit, serve, crowd, tmp_path):
    server = serve(shutil.copy(crowd, tmp_path), token=TOKEN)

    def sign_in():
        page.get_by_label("token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator("#place")).to_contain_text("of")

    page = visit(server)
    sign_in()
    page.context.clear_cookies()
    first = question(page)
    page.keyboard.press("d")
    second = question(page)
    page.keyboard.press("s")
    expect(page.locator("#waiting")).to_contain_text("run out. 2 changes will be sent later")

    page.reload()
    held = Held(page, "/v1/decisions/")
    sign_in()
    lost = held.next()
    assert lost.fetch().ok
    lost.abort()
    expect(page.locator("#waiting")).to_contain_text("cannot be reached")
    assert question(page) not in (first, second)
    held.release()

    told(page, "one person")
    assert standing(server) == [("different", first), ("same", second)]
    expect(page.locator("#notices > :visible")).to_have_count(0)


def test_the_second_reviewer_is_told_and_each_answer_has_its_name(visit, server):
    page = visit(server, reviewer=None)
    pair, long_name = question(page), "Maria de las Mercedes " * 4 + "Zoë"
    server.store.same(*pair, review=Review("Ann"))
    server.store.name(server.store.call(min(pair)).caller, long_name)

    page.keyboard.press("d")
    page.get_by_role("textbox", name="Your name").fill("Béa")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Ann has already said")
    told(page, "")
    page.keyboard.press("d")
    told(page, "two people")

    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    assert [each.reviewer for each in server.store.decisions()] == ["Ann", None, "Béa"]
    button(page, "Dismiss").click()
    page.set_viewport_size(PHONE)
    assert_accessible(page)
    page.get_by_role("link", name="Decisions").click()
    expect(page.locator(".decisions li").first).to_contain_text("Béa")
    expect(page.locator(".decisions li").last).to_contain_text(long_name)
    assert_accessible(page)


def test_nothing_is_done_to_a_caller_who_was_merged_meanwhile(visit, server):
    kept, *_, third, second, first = sorted(server.store.callers(), key=lambda c: -c.call_count)

    def forget():
        button(page, "Forget…").click()
        button(page, "Forget permanently").click()

    def name():
        page.get_by_label("Name", exact=True).fill("Ada")
        page.keyboard.press("Enter")

    page = visit(server)
    for gone, act in ((first, forget), (second, name), (third, button(page, "Export").click)):
        page.click(f"#open-{gone.id}")
        expect(page.locator("#panel-title")).to_have_text(gone.id)
        server.store.merge(kept.id, gone.id)
        calls = server.store.calls()
        act()
        expect(page.get_by_role("alert")).to_contain_text(f"{gone.id} has since been merged into")
        expect(page.locator("#panel-title")).to_have_text(kept.id)
        expect(page.get_by_label("Name", exact=True)).to_have_value("")
        button(page, "Dismiss").click()
        assert server.store.calls() == calls

    assert {each.action for each in server.store.audit_log()}.isdisjoint({"name", "export"})
    assert json.loads(downloaded(page, "Export")[1])["caller"] == kept.id
    assert_accessible(page)


def test_no_page_shows_a_forgotten_caller(server):
    store = server.store
    person, merged, other = sorted(store.callers(), key=lambda each: -each.call_count)[:3]
    store.name(person.id, "Ada")
    store.name(merged.id, "Bodil")
    store.merge(person.id, merged.id)
    store.different(person.calls[0].ref, other.calls[0].ref)
    store.undo(store.split(person.id, person.calls[1].ref).number)
    traces = ["Ada", "Bodil", person.id, merged.id]
    traces += [row.call.id for row in store.caller(person.id).calls]

    def shown():
        text = "".join(server.client.get(path).text for path in ("/", "/?panel=decisions"))
        return [trace for trace in traces if trace in text]

    assert shown() == traces
    server.client.delete(f"/v1/callers/{person.id}").raise_for_status()
    assert shown() == []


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
    server = serve(fill(tmp_path / "two.db", calls_each=[1, 1]), token=TOKEN)
    kept, lost = server.store.calls()
    lost.call.path.unlink()
    page = visit(server)
    page.get_by_label("token").fill(TOKEN)
    button(page, "Sign in").click()
    expect(page.get_by_text("No matches need review")).to_be_visible()

    page.goto(f"{server.url}/?caller={kept.caller}")
    page.locator("audio").press("Space")
    expect(page.locator("audio")).not_to_have_js_property("currentTime", 0)
    page.goto(f"{server.url}/?caller={lost.caller}")
    expect(page.locator(".unplayable")).to_contain_text("moved or changed")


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
