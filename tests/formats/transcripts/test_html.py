import re

from support import parse

from whoagain.formats.transcripts.registry import output_format
from whoagain.records import Transcript, Utterance

write = output_format("html").write


def test_a_long_turn_has_a_time_about_every_half_minute_and_one_name():
    rows = [Utterance(f"Line {n}.", "Ann", 10 * n, 10 * n + 10) for n in range(8)]

    page = write([Transcript(tuple(rows))])

    assert re.findall(r"<time>(.*?)</time><b>(.*?)</b>", page) == [
        ("0:00", "Ann"),
        ("0:30", ""),
        ("1:00", ""),
    ]
    assert re.findall(r"Line \d\.", page) == [row.text for row in rows]


def test_a_labelled_table_keeps_its_marks_of_doubt():
    rows = (Utterance("Sure.", "Ann", confidence=0.9), Utterance("Hm.", "Bea", confidence=0.5))
    table = output_format("csv").write([Transcript(rows, "talk")])

    page = write(parse(table, "talk.csv").document.transcripts)

    assert page == write([Transcript(rows, "talk")])
    assert re.findall(r"<mark title.*?>(.*?)</mark>", page) == ["Hm."]


def test_a_recognisers_confidence_marks_no_speaker_as_doubtful():
    table = "speaker,confidence,text\nAnn,0.2,Mumble.\n"

    assert "<mark" not in write(parse(table, "talk.csv").document.transcripts)
