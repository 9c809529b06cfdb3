import gzip
import json

import pytest
from support import INTERVIEW, INTERVIEW_SPEAKERS, pattern, rows_of

import whoagain
from whoagain.server import uploads
from whoagain.text.model import cached, load_model

SUBTITLES = INTERVIEW.read_bytes()


@pytest.fixture
def post(serve):
    client = serve().client

    def post(path, content=SUBTITLES, name="interview.srt", **fields):
        data = {k: json.dumps(v) if isinstance(v, dict) else v for k, v in fields.items()}
        return client.post(f"/v1/{path}", files={"file": (name, content)}, data=data)

    return post


def speakers(response):
    return [line["speaker"] for line in response.json()["lines"]]


def test_a_file_comes_back_as_the_library_labels_it(post):
    response = post("label", gzip.compress(SUBTITLES), "talks/Zoë.srt.gz")

    assert response.text == whoagain.label(INTERVIEW).render()
    assert response.headers["content-disposition"].endswith("''Zo%C3%AB.labelled.srt")


def test_a_file_keeps_its_encoding_and_line_ends(post):
    saved = SUBTITLES.decode().replace("\n", "\r\n").encode("utf-16")

    labelled = post("label", saved).content.decode("utf-16")

    assert labelled == post("label").text.replace("\n", "\r\n")


def test_every_format_on_offer_can_be_downloaded(post):
    offered = post("label/lines").json()["converts_to"]

    assert {"vtt", "csv", "xlsx", "docx"} <= set(offered)
    assert {post("label", to=name).status_code for name in offered} == {200}


def test_speakers_are_renamed_in_the_download(post):
    names = {"Speaker 1": "Host", "Speaker 2": "Guest"}

    rows = rows_of(post("label", to="vtt", names=names).content, "a.vtt")

    assert [row.speaker for row in rows] == [
        "Host" if letter == "A" else "Guest" for letter in INTERVIEW_SPEAKERS
    ]


def test_a_known_name_spreads(post):
    response = post("label/lines", known={2: "Guest"})

    assert pattern(speakers(response)) == INTERVIEW_SPEAKERS
    assert speakers(response).count("Guest") == INTERVIEW_SPEAKERS.count("B")
    assert [line["row"] for line in response.json()["lines"] if line["stated"]] == [2]
    assert 2 not in response.json()["to_check"]


def test_moving_a_line_to_the_other_speaker_does_not_swap_their_names(post):
    before = speakers(post("label/lines"))

    after = post("label/lines", known={10: "Speaker 1"})

    assert (before[9], speakers(after)[9]) == ("Speaker 2", "Speaker 1")
    assert speakers(after)[:7] == before[:7]
    assert all(line["confidence"] < 1 for line in after.json()["lines"] if not line["stated"])


def test_someone_else_gets_a_name_that_is_not_in_use(post):
    unused = post("label/lines").json()["unused_name"]

    after = speakers(post("label/lines", known={14: unused}))

    assert (after[-1], len(set(after))) == ("Speaker 3", 3)


def test_a_correction_does_not_run_the_network_again():
    model, texts = cached(load_model()), ["Is this thing on?", "It is."]
    first = model.score(texts)

    assert model.score(texts) is first
    assert model.score(["Is this thing on? It", "is."]) is not first


def test_a_language_that_the_model_cannot_read_comes_with_a_warning(serve, english_model):
    german = "Guten Morgen, wie geht es Ihnen heute?\nDanke, mir geht es wirklich sehr gut.\n" * 8

    def warning(server):
        files = {"file": ("a.txt", german.encode())}
        return server.client.post("/v1/label/lines", files=files).json()["warning"]

    assert "English" in warning(serve(text_model=load_model(english_model)))
    assert warning(serve()) is None


def test_half_a_surrogate_pair_is_carried(post):
    content = json.dumps({"segments": [{"start": 0, "end": 1, "text": "Hello \ud83d there."}]})

    assert post("label/lines", content.encode(), "a.json").json()["lines"][0]["speaker"]


def test_bad_input_is_refused_with_its_cause(post, monkeypatch):
    def refusal(*file, **fields):
        response = post("label", *file, **fields)
        assert response.status_code == 422
        return response.json()["detail"]

    assert refusal(b"").startswith("interview.srt: ")
    assert refusal(bytes(range(256)) * 9, "photo.png").startswith("photo.png: ")
    assert "truncated" in refusal(gzip.compress(SUBTITLES)[:50], "a.srt.gz")
    assert "no row 99" in refusal(known={99: "Jane"})
    assert "known" in refusal(known="{")
    assert "many" in refusal(speakers="many")
    assert "speekers" in refusal(speekers="2")
    assert "pdf" in refusal(to="pdf")
    assert "empty" in refusal(names={"Speaker 1": " "})
    monkeypatch.setattr(uploads, "MAX_ROWS", 13)
    assert "over 13 rows" in refusal()
    monkeypatch.setattr(uploads, "MAX_BYTES", 2**20)
    assert "over 1 MiB" in refusal(gzip.compress(b"a" * 2**21), "a.txt.gz")


def test_no_refusal_speaks_of_the_command_line(post):
    table = post("label", b"start,end,said\n0,1,Hi.\n", "a.csv")
    named = post("label", b"Ann: Hi.\nBea: Hello.\nAnn: Well?\nBea: Well.\n", "a.txt", speakers="1")

    assert table.json()["detail"].endswith("give that heading to the column with the words")
    assert named.json()["detail"].endswith("allow that many, or have its names replaced")


def test_corrected_lines_are_written_as_they_are(serve):
    client, file = serve().client, ("a.txt", b"Is it on?\nIt is.\n")

    def finish(*lines):
        keys = ("row", "speaker", "text")
        sent = json.dumps([dict(zip(keys, line, strict=True)) for line in lines])
        return client.post("/v1/label/finish", files={"file": file, "lines": sent})

    done = finish((1, "Ann", "Is it"), (1, "Bea", "off?"), (2, "Bea", "It is."))

    assert done.text == "Ann: Is it\nBea: off?\nBea: It is.\n"
    assert "rows 1 to 2" in finish((2, "Bea", "It is.")).json()["detail"]
    assert finish((1, "Ann", None)).status_code == 422
