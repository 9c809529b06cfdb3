"""The transcript page, in headless Chromium."""

import json
from io import BytesIO

import docx
import pytest
from server.browsing import (
    MARKUP,
    PHONE,
    Held,
    assert_accessible,
    button,
    downloaded,
    expect,
    told,
)
from signals import seconds, sound, write
from support import INTERVIEW, rows_of, said, srt

from whoagain.linking.options import LinkOptions

SPREAD = "/v1/label/spread"


@pytest.fixture
def page(visit, serve):
    return visit(serve(options=LinkOptions("builtin")))


def drop(page, name, text):
    make = "([n, t]) => { const d = new DataTransfer(); d.items.add(new File([t], n)); return d }"
    page.dispatch_event("body", "drop", {"dataTransfer": page.evaluate_handle(make, [name, text])})
    expect(page.locator("#chosen")).to_contain_text(name)
    expect(page.locator("#label")).to_be_focused()
    page.keyboard.press("Enter")


@pytest.fixture
def interview(page):
    drop(page, "interview.srt", INTERVIEW.read_text().replace("really", "1 &lt; 2 & so"))
    told(page, "14 lines, 2 speakers")
    return page


def shown(page):
    read = "all => all.map(e => [e.querySelector(':checked').text, e.querySelector('p').innerText])"
    return [*map(tuple, page.eval_on_selector_all("#lines li", read))]


def speakers(page):
    return "".join(name[-1] for name, _ in shown(page))


def test_a_transcript_is_finished_by_keyboard_and_resumed(interview):
    page, before = interview, shown(interview)
    page.keyboard.type("je")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("By accident. Was it?\n")
    expect(page.locator("#lines li").nth(1)).to_be_focused()
    page.keyboard.press("s")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    page.get_by_label("Name of Speaker 1").fill(MARKUP)
    page.keyboard.press("Enter")
    wanted = [before[0], ("Speaker 2", "By accident."), ("Speaker 1", "Was it?"), *before[2:]]
    wanted = [(name.replace("Speaker 1", MARKUP), text) for name, text in wanted]
    assert shown(page) == wanted

    button(page, "Close").click()
    expect(page.locator("#shelf")).to_contain_text("3 changes")
    page.reload()
    page.get_by_role("link", name="interview.srt").press("Enter")
    told(page, "15 lines")
    page.get_by_label("Format").select_option("vtt")
    name, content = downloaded(page, "Download")
    assert name == "interview.labelled.vtt"
    assert said(rows_of(content, name)) == wanted

    page.keyboard.type("uuu")
    assert shown(page) == before


def test_a_late_answer_is_shown_and_undone_and_disturbs_nothing(interview):
    page, held = interview, Held(interview, SPREAD)
    assert speakers(page) == "12212121221212"
    page.keyboard.type("2jjc")
    assert speakers(page) == "22212121221212"  # with no answer yet
    page.get_by_label("Name of Speaker 2").fill("Be")
    picker = page.get_by_label("Speaker of line 9").element_handle()

    held.next().fulfill(json={1: "Speaker 1", 2: "Speaker 1", 3: "Speaker 2"})
    held.next().fulfill(json={})

    expect(page.locator(".moved .share")).to_have_text(["was Speaker 2", "was Speaker 1"])
    assert speakers(page) == "21222121221212"  # the third line was checked meanwhile
    page.keyboard.type("a")
    expect(page.get_by_label("Name of Speaker 2")).to_have_value("Bea")
    page.keyboard.press("Tab")
    picker.select_option("Speaker 1")
    held.next().fulfill(json={1: "Speaker 1"})
    expect(page.locator("#moved")).to_contain_text("1 nearby line changed")
    assert speakers(page)[8:10] == "11"
    button(page, "Put them back").click()
    assert speakers(page)[8:10] == "1a"
    page.keyboard.type("uuuuu")
    assert speakers(page) == "12212121221212"


def test_corrections_outlast_an_outage_a_reload_and_a_download(interview):
    page = interview
    page.route(f"**{SPREAD}", lambda route: route.abort())
    page.keyboard.type("jjjjjjjjjjjjj1")
    expect(page.locator("#waiting")).to_contain_text("cannot be reached")
    page.reload()
    expect(page.locator("#waiting")).to_contain_text("changes are kept")
    page.unroute(f"**{SPREAD}")
    expect(page.locator("#waiting")).to_be_hidden()
    assert speakers(page) == "12212121221211"

    held = Held(page, "/v1/label/finish")
    with page.expect_download() as download:
        button(page, "Download").click()
        request = held.next()
        page.keyboard.press("0")
        request.continue_()

    assert rows_of(download.value.path().read_bytes(), "a.srt")[-1].speaker == "Speaker 1"
    assert speakers(page)[-1] == "3"


def test_another_file_starts_clean_and_a_wrong_one_says_what_to_do(interview):
    page, held = interview, Held(interview, SPREAD)
    page.keyboard.press("2")
    held.next()  # and never answered

    drop(page, "photo.png", "\0PNG\0" * 50)
    expect(page.get_by_role("alert")).to_contain_text("photo.png: neither a transcript nor a rec")
    lines = [{"speaker": ("Ann", MARKUP)[n % 2], "text": f"{MARKUP} {n}"} for n in range(210)]
    drop(page, "long.jsonl", json.dumps({"id": "talk", "utterances": lines}))
    told(page, "210 lines")

    expect(button(page, "Undo")).to_be_disabled()
    assert shown(page)[0] == tuple(lines[0].values())
    page.locator("#pager").get_by_text("Next").click()
    assert shown(page) == [tuple(line.values()) for line in lines[200:]]
    button(page, "Close").click()
    expect(page.locator("#shelf a")).to_have_text(["long.jsonl", "interview.srt"])


def test_a_recording_is_cancelled_transcribed_played_and_saved_for_word(
    page, tiny_whisper, tmp_path
):
    speech = seconds(sound(INTERVIEW.with_suffix(".opus")), 0, 11)
    # No browser plays this kind of file, so the server converts it.
    talk = write(tmp_path / "talk.au", speech, codec="pcm_s16be", rate_hz=16_000)
    page.locator("#drop input").set_input_files(talk)
    held = Held(page, "/v1/jobs/")
    page.locator("#label").click()
    held.next()
    held.release()
    button(page, "Cancel").click()
    page.locator("#label").click()
    told(page, "speaker")

    lines, player = page.locator("#lines li"), page.locator("#sound")
    expect(player).to_have_js_property("readyState", 4)
    lines.first.locator("p").click()
    expect(player).not_to_have_js_property("currentTime", 0)
    expect(player).to_have_js_property("paused", True)
    assert player.evaluate("audio => audio.currentTime") < 9
    page.get_by_label("Speed").select_option("2")
    lines.first.press("Space")
    expect(lines.last).to_be_focused()

    expect(page.locator("#spreads")).not_to_be_checked()  # the voices know better
    name, content = downloaded(page, "Download")
    assert name == "talk.labelled.docx"
    assert "bees" in "".join(each.text for each in docx.Document(BytesIO(content)).paragraphs)
    button(page, "Close").click()
    expect(page.locator("#shelf a")).to_have_text(["talk.au"])


def test_the_page_is_accessible_on_a_phone(page):
    page.set_viewport_size(PHONE)
    expect(page.locator("#drop")).to_be_visible()
    assert_accessible(page)
    drop(page, "a.srt", srt("Is it on?", "[music]", "It is. Go ahead."))
    told(page, "speaker")
    assert_accessible(page)
    page.keyboard.press("s")
    assert_accessible(page)
