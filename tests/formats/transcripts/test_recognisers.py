import json

import pytest
from dialects import ONE_ROW, TEXT, WORDS
from support import pattern, rows_of

import whoagain


@pytest.mark.parametrize("name", ONE_ROW)
def test_the_content_tells_the_format(name):
    assert [row.text for row in rows_of(ONE_ROW[name], "unnamed")] == [TEXT]


@pytest.mark.parametrize("name", ONE_ROW)
def test_a_row_with_two_speakers_is_split_and_written_back(name, tmp_path):
    (tmp_path / name).write_text(ONE_ROW[name])

    output = whoagain.label(tmp_path / name, speakers=2).render()

    rows = rows_of(output, "unnamed")
    assert [row.text for row in rows] == ["Where do you live?", "In Leeds."]
    assert pattern(row.speaker for row in rows) == "AB"
    assert not name.endswith(".json") or json.loads(output)["mine"] == [1]


@pytest.mark.parametrize(
    "name",
    [
        *("whisperx", "whisper-cpp", "amazon", "deepgram", "assemblyai", "elevenlabs", "google"),
        *("google-2", "azure", "azure-batch", "rev", "speechmatics", "podcast-words"),
    ],
)
def test_word_times_survive_a_conversion(name, tmp_path):
    (tmp_path / "talk.json").write_text(ONE_ROW[f"{name}.json"])

    segments = json.loads(whoagain.label(tmp_path / "talk.json").render("whisper"))["segments"]

    words = [word for segment in segments for word in segment["words"]]
    assert [(word["word"].strip(), word["start"], word["end"]) for word in words] == WORDS


def test_a_word_without_times_is_placed_between_its_neighbours():
    words = [
        {"word": "on", "start": 1, "end": 1.2},
        {"word": "1"},
        {"word": "June", "start": 1.5, "end": 1.9},
    ]

    (row,) = rows_of(json.dumps({"segments": [{"text": "on 1 June", "words": words}]}))

    assert row.word_times_s == ((1, 1.2), (1.3, 1.4), (1.5, 1.9))


def test_json_of_no_known_kind_is_refused():
    with pytest.raises(whoagain.InputError, match="not the JSON of any known kind"):
        rows_of('{"name": "package"}')
