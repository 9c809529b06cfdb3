"""What a writer writes, its reader reads back."""

import json
from dataclasses import replace
from html.parser import HTMLParser
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import parse, said, with_names

from whoagain import Transcript, Utterance
from whoagain.formats.transcripts.registry import FORMATS, output_format

# A Word document has turns, not rows, and its own tests.
READ_BACK = [each for each in FORMATS if each.write and each.parse and each.name != "docx"]
# Each of these is markup, a separator or a quote in some format.
AWKWARD = (
    "a,b",
    "x;y",
    '"so"',
    "it's",
    "R&D",
    "1<2",
    "3>2",
    "é",
    "東京",
    "a\\nb",
    "{x}",
    "7",
)
TAGS = ("&amp;", "<b>", "</v>", "<script>", "-->", "{\\an8}")


def transcripts(words):
    def build(rows):
        return Transcript(
            tuple(
                Utterance(" ".join(["so", *text]), name, 3.0 * number + 0.25, 3.0 * number + 2.5)
                for number, (name, text) in enumerate(rows)
            ),
            "talk",
        )

    row = st.tuples(
        st.sampled_from(["Jane", "Zoë", "O'Neil", "SPEAKER_01"]),
        st.lists(st.sampled_from(words), max_size=5),
    )
    return st.lists(row, min_size=2, max_size=6).map(build)


def written(to, talk):
    return parse(to.write([talk]), f"talk{to.suffixes[0]}", encoding="utf-8")


@pytest.mark.parametrize("to", READ_BACK, ids=lambda each: each.name)
@given(data=st.data())
def test_a_new_file_reads_back(to, data):
    # SRT has no way to escape markup.
    talk = data.draw(transcripts(AWKWARD if to.name == "srt" else AWKWARD + TAGS))

    file = written(to, talk)

    assert file.format is to
    rows, expected = file.document.rows, talk.utterances
    assert [row.speaker for row in rows] == [row.speaker for row in expected]
    assert [row.text for row in rows] == [row.text * (to.name != "rttm") for row in expected]
    if to.name != "txt":
        assert [(r.start_s, r.end_s) for r in rows] == [(r.start_s, r.end_s) for r in expected]


@pytest.mark.parametrize(
    "to", [each for each in READ_BACK if each.name != "textgrid"], ids=lambda each: each.name
)
@given(talk=transcripts(AWKWARD))
def test_speakers_go_into_a_file_that_has_none(to, talk):
    bare = replace(talk, utterances=tuple(replace(row, speaker=None) for row in talk.utterances))
    file = written(to, bare)

    labelled = with_names(file, *(row.speaker for row in talk.utterances))
    again = parse(file.render(labelled), file.source.path.name)

    assert [row.speaker for row in again.document.rows] == [row.speaker for row in talk.utterances]
    assert [replace(row, speaker=None) for row in again.document.rows] == file.document.rows


def test_comparisons_in_a_cue_are_not_a_tag():
    talk = Transcript((Utterance("so 1<2 and 3>2", "Jane", 0, 1),))

    assert written(output_format("srt"), talk).document.rows[0].text.endswith("1<2 and 3>2")


@given(transcripts(AWKWARD + TAGS))
def test_turns_merge_a_speakers_rows(talk):
    by_speaker = groupby(talk.utterances, key=lambda row: row.speaker)
    merged = [(name, " ".join(row.text for row in rows)) for name, rows in by_speaker]

    rows = written(output_format("turns"), talk).document.rows

    assert [text for _, text in merged] == [
        row.text.removeprefix(f"{merged[0][0]}: ") for row in rows
    ]
    assert len(merged) == 1 or said(rows) == merged


@given(transcripts(AWKWARD + TAGS))
def test_the_page_shows_text_as_text(talk):
    tags, texts = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.handle_data = texts.append

    parser.feed(output_format("html").write([replace(talk, id="<script>")]))

    assert "script" not in tags
    assert {row.text for row in talk.utterances} <= set(texts)


@given(transcripts(AWKWARD + TAGS))
def test_convokit_keeps_the_chain_of_replies(talk):
    folder = output_format("convokit").write([talk, talk])

    lines = [json.loads(line) for line in folder["utterances.jsonl"].splitlines()]
    speakers = json.loads(folder["speakers.json"])
    named = [(speakers[line["speaker"]]["meta"]["name"], line["text"]) for line in lines]
    assert named == said(talk.utterances) * 2
    assert len({line["id"] for line in lines}) == len(lines)
    assert sum(line["reply-to"] is None for line in lines) == 2


MUSIC = Transcript(
    (Utterance("Hello.", "Jane", 0, 1), Utterance("Thanks for watching.", None, 2, 3, spoken=False))
)


@pytest.mark.parametrize("name", ["stm", "seglst", "textgrid"])
def test_a_row_with_no_speaker_keeps_its_words(name):
    assert said(written(output_format(name), MUSIC).document.rows) == said(MUSIC.utterances)


def test_convokit_keeps_such_a_row_and_rttm_says_that_it_cannot(caplog):
    assert "Thanks for watching." in output_format("convokit").write([MUSIC])["utterances.jsonl"]
    assert len(output_format("rttm").write([MUSIC]).splitlines()) == 1
    assert "leaves out its 1 row(s) with no speaker" in caplog.text
