import textwrap

import pytest
from support import parse, rows_of, said, with_names


def test_each_line_is_an_utterance():
    file = parse("Where do you live?\r\n\r\n  In Leeds.  \r\n[laughs]")

    output = file.render(with_names(file, "Jane", "Andy"))

    assert output == "Jane: Where do you live?\r\n\r\n  Andy: In Leeds.  \r\n[laughs]"


def test_wrapped_paragraphs_are_one_utterance_each():
    paragraphs = [f"{word} " * 40 + "end." for word in ("first", "second")]

    rows = rows_of("\n\n".join(textwrap.fill(each, 72) for each in paragraphs))

    assert [row.text for row in rows] == paragraphs


@pytest.mark.parametrize(
    "text",
    [
        "Jane: Where?\nAndy: Leeds.\n",
        "[Jane]: Where?\n[Andy]: Leeds.\n",
        "[0:01] Jane: Where?\n[0:03] Andy: Leeds.\n",
        "Jane:\nWhere?\n\nAndy:\nLeeds.\n",
    ],
)
def test_names_in_front_are_read(text):
    assert said(rows_of(text)) == [("Jane", "Where?"), ("Andy", "Leeds.")]


def test_a_clause_before_a_colon_is_no_name():
    assert [row.speaker for row in rows_of("He told me: go.\nShe told me: stay.")] == [None, None]


def test_times_as_whisper_prints_them():
    rows = rows_of("[00:00.000 --> 00:04.500]  Where?\n[00:04.500 --> 01:06.000]  Leeds.\n")

    assert [(row.text, row.end_s) for row in rows] == [("Where?", 4.5), ("Leeds.", 66)]
