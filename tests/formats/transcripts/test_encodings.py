import pytest
from support import parse, rows_of, srt, with_names

from whoagain import InputError

WESTERN = srt("Is the café open?", "Only for crème brûlée.")


@pytest.mark.parametrize(
    ("encoding", "cues"),
    [
        ("cp1250", ["O której odpływa prom?", "Już za pięć minut, proszę się pośpieszyć."]),
        ("cp1256", ["متى تغادر السفينة من الميناء؟", "تغادر في الساعة العاشرة صباحا"]),
        ("cp1253", ["Πότε φεύγει το πλοίο από το λιμάνι;", "Φεύγει σε πέντε λεπτά."]),
    ],
)
def test_any_code_page_is_read_and_the_guess_is_named(encoding, cues, caplog):
    rows = rows_of(srt(*cues * 3).encode(encoding), "talk.srt")

    assert [row.text for row in rows] == cues * 3
    assert caplog.messages == [
        f"talk.srt: read as {encoding}, a guess; if it is wrong, give --encoding"
    ]


@pytest.mark.parametrize(("saved", "given"), [("utf-8", None), ("utf-16", None), ("cp1252",) * 2])
def test_unicode_and_a_given_encoding_need_no_word(saved, given, caplog):
    assert rows_of(WESTERN.encode(saved), encoding=given) == rows_of(WESTERN)
    assert not caplog.messages


@pytest.mark.parametrize("given", [None, "utf-8"])
def test_a_cut_character_spoils_no_other_and_keeps_its_bytes(given, tmp_path):
    content = '{"transcription": [{"text": "Zoë? 船"}]}'.encode().replace(b"\xb9", b"")
    file = parse(content, "talk.json", encoding=given)

    file.save(with_names(file, "0"), tmp_path / "out.json")

    assert file.document.rows[0].text == "Zoë? \ufffd\ufffd"
    assert (tmp_path / "out.json").read_bytes() == content[:-3] + b', "speaker": "0"}]}'


def test_a_whole_file_in_another_encoding_is_not_taken_for_cut_characters():
    with pytest.raises(InputError, match="not text in the encoding utf-8"):
        rows_of(srt("Когда отходит паром?").encode("cp1251"), encoding="utf-8")


def test_a_name_that_the_encoding_lacks_makes_the_output_utf_8(tmp_path, caplog):
    file = parse(WESTERN.encode("cp1252"), "talk.srt", encoding="cp1252")

    file.save(with_names(file, "Łucja"), tmp_path / "out.srt")

    assert (tmp_path / "out.srt").read_text("utf-8").replace("Łucja: ", "") == WESTERN
    assert "has no Ł, so the result is written in UTF-8" in caplog.text
