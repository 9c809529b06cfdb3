"""Corrected lines go back into the user's own file, or else into a new one of its format."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import parse, rows_of, said, srt

from whoagain.formats.transcripts.edited import finished
from whoagain.formats.transcripts.registry import output_format
from whoagain.records import Transcript, Utterance


def finish(file, *rows, to=None):
    """Each row is a list of (speaker, text)."""
    lines = [[Utterance(text, speaker) for speaker, text in row] for row in rows]
    same, transcripts, anew = finished(file, lines, to and output_format(to))
    return same.render(transcripts, anew), anew


def test_a_mended_word_and_a_split_leave_the_rest_of_a_subtitle_file():
    file = parse(srt("<i>Hello bee, hello bee.</i>", "Hello bee."), "a.srt")

    output, anew = finish(
        file, [("Ann", "Hello bee,"), ("Bea", "hello Ann.")], [("Ann", "Hello bee.")]
    )

    assert output == srt("<i>Ann: Hello bee,\nBea: hello Ann.</i>", "Ann: Hello bee.")
    assert anew is None


def test_a_table_keeps_its_columns_unless_a_row_is_split():
    file = parse("note;text\nbee;A bee flew.\nx;Did it? Yes.\n", "a.csv")

    mended, _ = finish(file, [("Ann", "A wasp flew.")], [("Bea", "Did it? Yes.")])
    split, anew = finish(file, [("Ann", "A bee flew.")], [("Bea", "Did it?"), ("Ann", "Yes.")])

    assert mended == "note;text;speaker\nbee;A wasp flew.;Ann\nx;Did it? Yes.;Bea\n"
    assert anew is file.format
    assert said(rows_of(split, "a.csv"))[1:] == [("Bea", "Did it?"), ("Ann", "Yes.")]


def test_words_keep_their_times_around_a_mended_one():
    words = [{"word": w, "start": n, "end": n + 1} for n, w in enumerate(["a", "cannot", "go"])]
    segment = {"start": 0, "end": 3, "text": "a cannot go", "words": words}
    file = parse(json.dumps({"segments": [segment]}), "a.json")

    output, _ = finish(file, [("Ann", "a can not"), ("Bea", "go")])

    assert [row.word_times_s for row in rows_of(output, "a.json")] == [
        ((0, 1), (1, 1.5), (1.5, 2)),
        ((2, 3),),
    ]


def test_a_line_with_no_words_left_is_dropped():
    output, _ = finish(
        parse(srt("Hi.", "Thanks for watching."), "a.srt"), [("A", "Hi.")], [("A", "")]
    )

    assert said(rows_of(output, "a.srt")) == [("A", "Hi.")]


WORDS = st.lists(st.sampled_from(["a", "1", "00", "text", "x,y", '"q"', "&", "é"]), min_size=1)


@pytest.mark.parametrize("name", ["srt", "vtt", "csv", "txt", "whisper", "jsonl", "textgrid"])
@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=3))
def test_any_mending_reads_back(name, pairs):
    to = output_format(name)
    rows = tuple(
        Utterance(" ".join(["So", *old]), "Speaker 1", n, n + 1) for n, (old, _) in enumerate(pairs)
    )
    talk = replace(parse("Hi.").document.transcripts[0], utterances=rows)
    file = parse(to.write([talk]), f"a{to.suffixes[0]}")
    wanted = [("Speaker 1", " ".join([*new, "too"])) for _, new in pairs]

    output, _ = finish(file, *([each] for each in wanted))

    assert said(rows_of(output, f"a{to.suffixes[0]}")) == wanted


@pytest.mark.parametrize("name", ["csv", "xlsx"])
def test_a_checked_row_of_a_labelled_table_is_no_longer_in_doubt(name):
    rows = (Utterance("Hm.", "Ann", confidence=0.5), Utterance("So.", "Ann", confidence=0.4))
    file = parse(output_format(name).write([Transcript(rows)]), f"a.{name}")

    same, talks, _ = finished(file, [[Utterance("Hm.", "Bea", confidence=1.0)], [rows[1]]], None)

    read = rows_of(same.render(talks), f"a.{name}")
    assert [(row.speaker, row.confidence) for row in read] == [("Bea", 1), ("Ann", 0.4)]
