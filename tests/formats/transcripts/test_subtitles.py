import pytest
from support import parse, rows_of, said, srt, with_names

from whoagain import InputError


def marks(*cues):
    return [(row.text, row.changes_speaker) for row in rows_of(srt(*cues))]


def test_only_the_names_are_added():
    text = "\ufeff1\r\n0:00:01.5 --> 0:00:03 X1:40\r\n<i>Hello,\r\nthere.</i>\r\n\r\n\r\n"
    file = parse(text + "2\r\n00:00:04,000 --> 00:00:05,000\r\n[door slams]")

    output = file.render(with_names(file, "Jane"))

    assert output.replace("Jane: ", "", 1) == file.source.text
    assert said(rows_of(output, "out.srt"))[0][1].endswith("Hello, there.")


def test_two_dashes_in_a_cue_are_two_speakers():
    expected = [("Come.", None), ("Yes!", True)]

    assert marks("- Come.\n- Yes!") == marks("- Come. - Yes!") == marks("Come.\n-Yes!") == expected


def test_a_dash_on_both_sides_of_a_break_continues_the_speaker():
    assert marks("we went -", "- home.") == [("we went -", None), ("home.", False)]


def test_a_dash_can_mark_every_change():
    found = marks("- Who is it?", "- Me.", "Open up.", "- Why?\n- Now!", "- No.")

    assert [mark for _, mark in found] == [None, True, None, True, True, True]


def test_arrows_mark_a_change():
    assert marks("Good evening.", ">> Thank you.")[1] == ("Thank you.", True)


def test_names_for_the_hard_of_hearing():
    rows = rows_of(
        srt("MAN: Hi.\nFRED: Yeah.", "Note: this is no name.", "Oh.", "Ah.", "(sighs)", "♪ ♪")
    )

    assert said(rows[:3]) == [("MAN", "Hi."), ("FRED", "Yeah."), (None, "Note: this is no name.")]
    assert [row.spoken for row in rows] == [True] * 5 + [False] * 2


def test_a_name_given_only_at_changes_holds_until_the_next():
    rows = rows_of(srt("Ann: One,", "two.", "Bob: Three.", "Ann: Four,", "five.", "Bob: Six."))

    assert [row.speaker for row in rows] == ["Ann", "Ann", "Bob", "Ann", "Ann", "Bob"]


def test_teams_names_are_kept_and_the_missing_one_is_filled():
    cues = ["<v Ann Lee>Shall we start?</v>", "Yes.", "<v Bob>Go on.</v>"]
    body = "".join(f"\nid/{n}\n00:0{n}.000 --> 00:0{n}.900\n{cue}\n" for n, cue in enumerate(cues))
    file = parse(f"WEBVTT\n{body}")

    output = file.render(with_names(file, "A <b> & C"))

    assert output == file.source.text.replace("Yes.", "<v A &lt;b&gt; &amp; C>Yes.")


def test_rolling_captions_keep_a_real_repetition():
    rows = rows_of(
        "WEBVTT\n\n00:00.000 --> 00:01.990\n \nno,<00:00:00.500><c> no</c>\n\n"
        "00:01.990 --> 00:02.000\nno, no\n \n\n"
        "00:02.000 --> 00:04.000\nno, no\nno,<00:00:02.500><c> no</c>\n"
    )

    assert " ".join(row.text for row in rows) == "no, no no, no"
    assert [start for start, _ in rows[-1].word_times_s] == [2.0, 2.5]


def test_an_ass_event_with_two_speakers_names_both():
    event = "Dialogue: 0,0:00:01.00,0:00:03.00,Default,{},0,0,0,,{{\\i1}}- Come, now.\\N- Yes!\n"
    file = parse("[Script Info]\n[Events]\n" + event.format(""))

    output = file.render(with_names(file, "Lee, Ann", "Bob"))

    assert output.endswith(event.format("Lee; Ann / Bob"))
    assert said(rows_of(output)) == [("Lee; Ann", "Come, now."), ("Bob", "Yes!")]


@pytest.mark.parametrize("ending", ["3", "3\n00:00:0", "3\n00:00:04,000 --> 00:0"])
def test_a_file_cut_off_in_a_cue_is_refused(ending):
    with pytest.raises(InputError, match=r"truncated|cut off"):
        rows_of(srt("One.", "Two.") + ending, "talk.srt")


def test_only_the_tags_that_players_know_are_markup():
    cues = ('<font color="red"><I>So</I></font> <inaudible>.', "<i think> No.", "<laughs>")

    assert [(row.text, row.spoken) for row in rows_of(srt(*cues))] == [
        ("So <inaudible>.", True),
        ("<i think> No.", True),
        ("<laughs>", False),
    ]


@pytest.mark.parametrize("lit", ["<u>{}</u>", '<font color="#00ff00">{}</font>'])
def test_a_sentence_shown_for_each_highlighted_word_is_read_once(lit):
    no, way = lit.format("No"), lit.format("way.")
    text = srt(f"{no} way.", "No way.", f"No {way}", f"{no} way.", f"No {way}")
    file = parse(text)

    output = file.render(with_names(file, "ANN", "BO"))

    assert [(row.text, row.word_times_s) for row in file.document.rows] == [
        ("No way.", ((0, 2), (4, 6))),
        ("No way.", ((6, 8), (8, 10))),
    ]
    assert (output.count("ANN: "), output.count("BO: ")) == (3, 2)
    assert output.replace("ANN: ", "").replace("BO: ", "") == text


def test_whisper_cpps_unsure_speaker_is_a_missing_one():
    file = parse(srt("(speaker 0) Where?", "(speaker ?) Leeds."))

    assert said(file.document.rows) == [("speaker 0", "Where?"), (None, "Leeds.")]
    assert file.render(with_names(file, "BO")) == srt("(speaker 0) Where?", "BO: Leeds.")
