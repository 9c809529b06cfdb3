import io

import openpyxl
import pytest
from support import parse, rows_of, said, with_names

from whoagain import InputError

CLEAN = "start,end,text\n0.5,2,Where do you live?\n2.5,3.25,In Leeds.\n"


@pytest.mark.parametrize(
    "saved",
    [
        "Start;End;Text\n0,5;2;Where do you live?\n2,5;3,25;In Leeds.\n",
        'Interview, 3 May\n\nSTART TIME,END TIME,Utterance\n0.5,2,"Where do you live?"\n,,\n'
        "2.5,3.25,In Leeds.\n\n",
        "text\tstart_ms\tend_ms\nWhere do you live?\t500\t2000\nIn Leeds.\t2500\t3250\n",
        "begin, stop, words\n0:00:00.5, 0:00:02, Where do you live?\n0:02.5, 0:03.25, In Leeds.",
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace("text\n", "text\n(s),(s),\n") + "Total,5.25,\n",
        "start,end,text\n2.5,3.25,In Leeds.\n0.5,2,Where do you live?\n",
    ],
)
def test_tables_as_people_save_them_read_alike(saved):
    assert rows_of(saved, "talk.csv") == rows_of(CLEAN, "talk.csv")


def test_a_cell_that_is_no_time_costs_only_that_time():
    rows = rows_of(CLEAN.replace("0.5", "#REF!"), "talk.csv")

    assert [row.start_s for row in rows] == [None, 2.5]


def test_a_column_is_added_and_nothing_else_changes():
    file = parse('Title\r\nText;Note\r\n"Where?";"a;b"\r\n\r\nLeeds.\r\n', "talk.csv")

    output = file.render(with_names(file, "=Jane", "Andy"))

    assert output == 'Title\r\nText;Note;speaker\r\n"Where?";"a;b";\'=Jane\r\n\r\nLeeds.;;Andy\r\n'


def test_conversations_are_told_apart_by_their_column():
    talks = parse("call_id,text\n7,Hello.\n,Hi.\n8,Yes?\n", "calls.csv").document.transcripts

    assert [(talk.id, len(talk.utterances)) for talk in talks] == [("7", 2), ("8", 1)]


def test_unusual_headings_are_named_by_option():
    table = "Wer,Was\nAnna,Hallo\n"
    with pytest.raises(InputError, match="--column text=NAME"):
        rows_of(table, "talk.csv")

    rows = rows_of(table, "talk.csv", columns={"text": "was", "speaker": "Wer"})

    assert said(rows) == [("Anna", "Hallo")]


def test_a_workbook_keeps_its_other_sheets_and_formulas():
    workbook, saved = openpyxl.Workbook(), io.BytesIO()
    workbook.active["A1"] = "=1+1"
    sheet = workbook.create_sheet("Talk")
    for row in (["Interview"], [], ["Speaker", "Text"], ["Jane", "Where?"], [None, "Leeds."]):
        sheet.append(row)
    workbook.save(saved)
    file = parse(saved.getvalue(), "talk.xlsx")

    output = openpyxl.load_workbook(io.BytesIO(file.render(with_names(file, "Andy"))))

    assert output.worksheets[0]["A1"].value == "=1+1"
    assert list(output["Talk"].values)[3:] == [("Jane", "Where?"), ("Andy", "Leeds.")]


def test_a_time_that_cannot_be_read_is_pointed_out(caplog):
    rows_of(CLEAN.replace("3.25", "soon"), "talk.csv")
    rows_of("from,text\nAnn,Hello.\n", "mail.csv")

    (message,) = caplog.messages
    assert "column \"end\" are not read as times, such as 'soon' in row 3" in message


@pytest.mark.parametrize("name", ["talk.csv", "talk"])
def test_a_cue_in_a_cell_makes_no_subtitle_file(name):
    cue = "1\n00:00:01,000 --> 00:00:02,000\nHello."

    assert said(rows_of(f'speaker,text\nNan,"{cue}"\nnan,Hi.\n', name)) == [
        ("Nan", cue),
        (None, "Hi."),
    ]


@pytest.mark.parametrize(
    ("table", "starts"),
    [
        ("Start Time,Text\n00:00:01:00,Where?\n00:00:02:20,Leeds.\n", [1, 2.8]),
        ("Timestamp,Text\n0:01,Where?\n0:03,Leeds.\n", [1, 3]),
        ("Time,Text\n12:59,Where?\n1:00,Leeds.\n", [None, None]),
    ],
)
def test_timecodes_and_a_bare_time_column(table, starts):
    assert [row.start_s for row in rows_of(table, "talk.csv")] == starts


def test_a_stray_stop_makes_no_new_speaker():
    rows = rows_of("speaker,text\nAnn.,Where?\nBo,Leeds.\nAnn,Why?\nAnn,Well?\n", "talk.csv")

    assert [row.speaker for row in rows] == ["Ann", "Bo", "Ann", "Ann"]
