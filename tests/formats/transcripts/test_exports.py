"""Text in which a name, a time or both lead a line or stand on their own, also in Word files."""

import re
from dataclasses import replace
from io import BytesIO

import docx
import pytest
from support import parse, rows_of, said, with_names

import whoagain
from whoagain import InputError
from whoagain.formats.transcripts.times import seconds

TALK = [
    ("Ann Lee", 1, "When does the ferry leave?"),
    ("Bo", 5, "About 10:30"),
    ("Ann Lee", 9, "Is it ever late?"),
    ("Bo", 13, "Note: only in winter."),
]
LAYOUTS = {
    "Otter": "{name}  0:{s}\n{text}\n\n",
    "one blank": "{name} 0:{s}\n{text}\n",
    "Zoom captions": "[{name}] 00:00:{s}\n{text}\n\n",
    "Zoom lines": "00:00:{s} {name}: {text}\n",
    "Zoom chat": "00:00:{s}\t{name}:\t{text}\n",
    "Teams": "{name}   0:{s}\n{text}\n",
    "older Teams": "0:0:{s}.0 --> 0:0:{s}.900\n{name}\n{text}\n",
    "Teams with hours": "00:00:{s}.000 --> 00:00:{s}.900\n{name}\n{text}\n\n",
    "noScribe": "{name}: [00:00:{s}] {text}\n\n",
    "older noScribe": "{name} [00:00:{s}]: {text}\n\n",
    "Premiere": "00;00;{s};00 - 00;00;{s};15\n{name}\n{text}\n\n",
    "Resolve": "[00:00:{s}:00 - 00:00:{s}:20]\n{name}\n {text}\n\n",
    "name above time": "{name}\n00:{s}\n{text}\n\n",
    "Rev": "{name} (00:{s}):\n{text}\n\n",
    "columns": "{name}    00:00:{s}    {text}\n",
    "tabs": "0:{s}\t{name}\t{text}\n",
    "Word's dictation": "00:00:{s} {name}\n{text}\n",
    "dash": "0:{s} - {name}\n  {text}\n\n",
    "name and dash": "{name} - 00:{s}\n{text}\n\n",
    "name and colon": "{name}: 00:{s}\n{text}\n\n",
    "Markdown": "[00:00:{s}] **{name}:** {text}\n\n",
    "bold heading": "**{name}** 0:{s}\n{text}\n\n",
    "seconds": "[{s}.00s -> {s}.90s] {name}: {text}\n",
    "units": "{name} (0m {s}s): {text}\n",
    "range on the line": "00:00:{s} --> 00:00:{s}.9 {name}: {text}\n",
    "dated": "[05/03/2024, 00:00:{s}] {name}: {text}\n",
    "colours": "\x1b[32m{name}: [00:00:{s}] {text}\x1b[0m\n",
    "chat log": "[00:{s}] <{name}> {text}\n",
}


def export(layout):
    return "".join(layout.format(name=name, s=f"{s:02}", text=text) for name, s, text in TALK)


def read(rows):
    return [(row.speaker, row.start_s, row.text) for row in rows]


def renamed(file, names):
    (talk,) = file.document.transcripts
    rows = tuple(replace(row, speaker=names[row.speaker]) for row in talk.utterances)
    return file.render([replace(talk, utterances=rows)])


def word_file(*paragraphs):
    document, file = docx.Document(), BytesIO()
    for runs in paragraphs:
        paragraph = document.add_paragraph()
        for text in [runs] if isinstance(runs, str) else runs:
            paragraph.add_run(text.strip("*")).bold = text.startswith("*")
    document.save(file)
    return file.getvalue()


def runs_of(content):
    paragraphs = docx.Document(BytesIO(content)).paragraphs
    return [[(run.text, run.bold) for run in each.runs] for each in paragraphs]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_reads_alike_and_only_its_names_change(layout, newline):
    text = export(layout).replace("\n", newline)
    file = parse(text)

    assert read(file.document.rows) == TALK
    assert file.render(file.document.transcripts) == text
    new = renamed(file, {"Ann Lee": "Speaker 1", "Bo": "Eve"})
    assert new == text.replace("Ann Lee", "Speaker 1").replace("Bo", "Eve")


@pytest.mark.parametrize("name", ["Otter", "Teams", "older Teams", "Premiere", "noScribe", "Rev"])
def test_a_word_file_reads_as_its_text_does(name):
    content = word_file(*export(LAYOUTS[name]).splitlines())

    assert read(rows_of(content, "talk.docx")) == TALK


@pytest.mark.parametrize(
    "layout", ["{name}\n{text}\n\n", "{name}\n{text}\n", "{name}\t{text}\n", "[{name}]\n{text}\n"]
)
def test_names_without_times(layout):
    assert said(rows_of(export(layout))) == [(name, text) for name, _, text in TALK]


@pytest.mark.parametrize(
    "layout", ["0:{s}\n{text}\n", "00:00:{s}:00 - 00:00:{s}:20\nUnknown\n{text}\n\n"]
)
def test_times_without_names_get_names(layout):
    file = parse(export(layout).replace("Note: ", ""))

    output = file.render(with_names(file, "Speaker 1", "Speaker 2"))

    assert [(row.speaker, row.start_s) for row in file.document.rows] == [
        (None, start_s) for _, start_s, _ in TALK
    ]
    assert [row.speaker for row in rows_of(output)] == ["Speaker 1", "Speaker 2"] * 2
    assert [row.text for row in rows_of(output)] == [row.text for row in file.document.rows]


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("Ferry\nTue, Mar 05, 2024 10:02AM \u2022 25:13\nSUMMARY KEYWORDS\nferry, late\n\n", ""),
        ("", "Transcribed by https://otter.ai\n"),
        (
            "Ferry-20240305_100201-Meeting Recording\nMarch 5, 2024, 10:02AM\n25m 13s\n\n"
            "Ann Lee started transcription\n",
            "Ann Lee stopped transcription\n",
        ),
    ],
)
def test_what_a_program_puts_around_the_turns_is_no_speech(above, below):
    assert read(rows_of(above + export(LAYOUTS["Otter"]) + below)) == TALK


@pytest.mark.parametrize("names", [("राम", "सीता"), ("张三", "李四"), ("Lee, Ann", "bo@home")])
@pytest.mark.parametrize("layout", ["Otter", "Zoom captions", "Premiere", "noScribe"])
def test_names_of_any_spelling(layout, names):
    text = export(LAYOUTS[layout]).replace("Ann Lee", names[0]).replace("Bo", names[1])

    assert [row.speaker for row in rows_of(text)] == [*names] * 2


def test_a_sentence_above_the_first_time_is_speech():
    rows = rows_of("Good morning.\n" + export(LAYOUTS["Zoom lines"]))

    assert read(rows) == [(None, None, "Good morning."), *TALK]


def test_a_heading_holds_for_all_the_paragraphs_under_it():
    rows = rows_of("Ann  0:01\nOne.\n\nTwo [00:00:03] three.\n\nBo  0:05\nFour.\n")

    assert read(rows) == [("Ann", 1, "One. Two three."), ("Bo", 5, "Four.")]


def test_a_time_after_the_words_is_their_end():
    rows = rows_of("I: Where? #00:00:02-5#\n\nB: Leeds. #00:00:04-0#\n")

    assert [(r.speaker, r.text, r.start_s, r.end_s) for r in rows] == [
        ("I", "Where?", None, 2.5),
        ("B", "Leeds.", 2.5, 4),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "When is the train?\nAbout 10:30\nAnd the next?\nAround 11:15\nThat is late.\nIt is.\n"
        + "Well, then.\n" * 20,
        "10:30 is too early.\nWhat about noon?\n12:00 is fine.\nGood.\nBye.\nBye.\n",
        "so we went there\nYeah\nand it rained\nOkay\nall day\nYeah\nreally\nOkay\nthe end\n",
        "[laughs] No.\n[sighs] Yes.\n[laughs] Maybe.\n",
        "Where?\n(1.5)\nLeeds.\n(0.4) I think.\n(0.2)\nOh.\n[2 s] Why?\n",
        "5 seconds later he left.\nWhy?\n",
        "他说：走吧。\n好。\n去哪里？\n他说：回家。\n好。\n",  # noqa: RUF001
    ],
)
def test_speech_that_looks_like_a_lead_stays_speech(text):
    assert read(rows_of(text)) == [(None, None, line) for line in text.splitlines()]


@pytest.mark.parametrize(
    ("spelt", "expected"),
    [
        *(("1:02", 62), ("0:1:2.5", 62.5), ("00:01:02,500", 62.5), ("00:01:02;15", 62.5)),
        *(("62.5s", 62.5), ("1m 2.5s", 62.5), ("PT1M2.5S", 62.5), ("#00:01:02-5#", 62.5)),
        *(("1:02 PM", 46920), ("12:00:01 a.m.", 1), ("0 days 00:01:02", 62), ("1,062.5", 1062.5)),
    ],
)
def test_spellings_of_a_time(spelt, expected):
    assert seconds(spelt) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('<?xml version="1.0"?>\n<Trans>\n<Turn>Hello.</Turn>\n</Trans>', "XML or HTML"),
        ("<tt>\n<p>Hello.</p>\n</tt>", "XML or HTML"),
        ("{\\rtf1\\ansi Hello.\\par}", "RTF"),
        ("%PDF-1.4\n1 0 obj", "PDF"),
        ('["Hello.", "Hi."]', "JSON"),
        ("{'text': 'Hello.'}", "printed Python"),
        ("Ann {0:01}\nHello.\nBo {0:03}\nHi.\n", "line 1: its times"),
        ("{1}{50}Hello.\n{51}{90}Hi.\n", "line 1: its times"),
        ("Hello. | 00:00:01 | x\nHi. | 00:00:03 | y\n", "line 1: its times"),
        ("".join(f"{n},0.{n}3,{n * 7}\n" for n in range(20)), "mostly digits"),
    ],
)
def test_what_is_not_understood_is_refused(content, cause):
    with pytest.raises(InputError, match=cause):
        rows_of(content)


def test_names_go_into_a_word_file_and_its_formatting_stays():
    file = parse(word_file(["Where ", "*do*", " you live?"], "", ["*In", " Leeds."]), "talk.docx")

    output = file.render(with_names(file, "Ann", "Bo & <Co>"))

    assert runs_of(output) == [
        [("Ann: Where ", False), ("do", True), (" you live?", False)],
        [("", False)],
        [("[Bo & <Co>]: In", True), (" Leeds.", False)],
    ]


def test_a_name_across_runs_is_replaced_whole():
    turns = (["*An", "*n Lee", "  0:01\nWhere?"], ["*Bo", "  0:05\nLeeds."])

    output = renamed(parse(word_file(*turns), "talk.docx"), {"Ann Lee": "Eve", "Bo": "Bo"})

    assert runs_of(output)[0] == [("Eve", True), ("", True), ("  0:01\nWhere?", False)]


def test_one_paragraph_with_two_speakers_is_split(tmp_path):
    (tmp_path / "talk.docx").write_bytes(word_file("Where do you live? In Leeds."))

    whoagain.label(tmp_path / "talk.docx", speakers=2).save(tmp_path / "out.docx")

    assert runs_of((tmp_path / "out.docx").read_bytes()) == [
        [("Speaker 1: Where do you live?\nSpeaker 2: In Leeds.", False)]
    ]


def test_a_table_in_a_word_file_under_a_heading():
    document, file = docx.Document(), BytesIO()
    document.add_heading("What about the ferry?")
    rows = [("Time", "Speaker", "Text"), *((f"0:{s:02}", name, text) for name, s, text in TALK)]
    for row, texts in zip(document.add_table(len(rows), 3).rows, rows, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    document.save(file)

    assert read(rows_of(file.getvalue(), "talk.docx")) == TALK


def test_our_own_word_file_reads_back(tmp_path):
    (tmp_path / "talk.txt").write_text(export(LAYOUTS["Otter"]))
    whoagain.label(tmp_path / "talk.txt").save(tmp_path / "talk.docx")

    assert read(whoagain.label(tmp_path / "talk.docx").utterances) == TALK


@pytest.mark.parametrize("content", [b"PK\x03\x04", b"\xd0\xcf\x11\xe0\0\0", word_file("a")[:-9]])
def test_a_damaged_word_file_is_refused(content):
    with pytest.raises(InputError, match=re.escape("talk.docx: not a Word document")):
        parse(content, "talk.docx")
