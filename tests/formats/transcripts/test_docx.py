"""The Word writer, read back with python-docx."""

import re
from io import BytesIO
from zipfile import ZipFile

import docx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import whoagain
from whoagain import Transcript, Utterance
from whoagain.errors import UsageError
from whoagain.formats.transcripts.docx import DOCX

TALK = (
    Utterance("Where did you grow up?", "Ann", 1, 4),
    Utterance("By the sea.", "Bob", 5, 65, confidence=0.9),
    Utterance("Mostly.", "Bob", 60, 74, confidence=0.4),
    Utterance("[door slams]", None, 75, 76, spoken=False),
    Utterance("Go on.", "Ann", 3700, 3703),
)


def written(*rows):
    return docx.Document(BytesIO(DOCX.write([Transcript(rows, "interview")])))


def styled(document, *styles):
    return [each.text for each in document.paragraphs if each.style.name in styles]


def runs(paragraph, style):
    return [run.text for run in paragraph.runs if run.style.name == style]


def cells(table):
    return [[cell.text for cell in row.cells] for row in table.rows]


def test_a_paragraph_for_each_turn_under_a_title_and_a_table():
    document = written(*TALK)

    assert styled(document, "Title") == ["interview"]
    assert styled(document, "Turn", "No Speaker") == [
        "Ann:\t[00:00:01] Where did you grow up?",
        "Bob:\t[00:00:05] By the sea. [00:01:00] Mostly.",
        "\t[00:01:15] [door slams]",
        "Ann:\t[01:01:40] Go on.",
    ]
    assert cells(document.tables[0]) == [
        ["Speaker", "Talk time", "Share", "Turns"],
        ["Ann", "6 s", "8%", "2"],
        ["Bob", "1 min 9 s", "92%", "1"],
    ]


def test_names_times_and_doubts_have_styles():
    _, note, _, bob, *_ = written(*TALK).paragraphs

    assert runs(bob, "Speaker") == ["Bob:"]
    assert runs(bob, "Timestamp") == ["[00:00:05]", "[00:01:00]"]
    assert runs(bob, "Doubtful") == ["Mostly."]
    assert "(1 of 5)" in note.text


@pytest.mark.parametrize(("stop", "seconds"), [(".", [0, 35, 70, 105]), ("", [0, 60, 120])])
def test_one_long_row_has_times_at_its_words(stop, seconds):
    text = " ".join(f"w{n}{stop * (n % 7 == 6)}" for n in range(130))
    row = Utterance(text, "Ann", 0, 130, word_times_s=tuple((n, n + 1) for n in range(130)))

    (turn,) = styled(written(row), "Turn")

    assert re.findall(r"\[(\S+)\] w(\d+)", turn) == [
        (f"00:{n // 60:02}:{n % 60:02}", str(n)) for n in seconds
    ]


def test_without_times_words_are_counted():
    document = written(Utterance("One two three.", "Ann"), Utterance("Four.", "Bob"))

    assert styled(document, "Turn") == ["Ann:\tOne two three.", "Bob:\tFour."]
    assert cells(document.tables[0])[:2] == [
        ["Speaker", "Words", "Share", "Turns"],
        ["Ann", "3", "75%", "1"],
    ]


def test_each_conversation_has_a_heading_and_a_table():
    talks = [Transcript(TALK, "monday"), Transcript(TALK[:1])]

    document = docx.Document(BytesIO(DOCX.write(talks)))

    assert styled(document, "Heading 1") == ["monday", "Conversation 2"]
    assert [len(table.rows) for table in document.tables] == [3, 2]


def test_right_to_left_text_is_marked_by_paragraph_and_by_run():
    rows = Utterance("مرحبا بكم في Zoom", "Speaker 1"), Utterance("She said שלום twice.", "Ann")

    arabic, english = written(*rows).paragraphs[-2:]

    assert [len(each._p.xpath("w:pPr/w:bidi")) for each in (arabic, english)] == [1, 0]
    assert [run.text.strip() for run in arabic.runs if run.font.rtl] == ["مرحبا بكم في"]
    assert [run.text.strip() for run in english.runs if run.font.rtl] == ["שלום"]


@settings(max_examples=15, deadline=None)
@given(st.text('a <&>"\x00\x07\x0b\x1b\n\ud800\uffff😀', max_size=20).map("a{}".format))
def test_any_text_stays_text(text):
    content = DOCX.write([Transcript((Utterance(text, text),), 300 * text)])

    shown = re.sub("[\x00\x07\x1b\ud800\uffff]", "\ufffd", " ".join(text.split()))
    assert styled(docx.Document(BytesIO(content)), "Turn") == [f"{shown}:\t{shown}"]


def test_nothing_of_the_template_is_named():
    with ZipFile(BytesIO(DOCX.write([Transcript(TALK, "interview")]))) as file:
        about = [name for name in file.namelist() if name.startswith("docProps")]

        assert about == ["docProps/core.xml"]
        assert not re.search(b"python-docx|2013-12", file.read(about[0]))


def test_a_result_is_saved_by_its_extension_and_is_not_text(tmp_path):
    (tmp_path / "talk.txt").write_text("Ann: Hello there.\nBob: Hello, Ann.\n")
    result = whoagain.label(tmp_path / "talk.txt")

    result.save(tmp_path / "talk.docx")

    assert len(styled(docx.Document(tmp_path / "talk.docx"), "Turn")) == 2
    with pytest.raises(UsageError, match="docx is not text"):
        result.render("docx")
