"""What is particular to one recogniser's JSON."""

import json
from dataclasses import replace

import pytest
from dialects import ONE_ROW, TEXT, WORDS
from support import parse, rows_of, said

from whoagain.formats.transcripts.words import part_of

QUESTION, ANSWER = "Where do you live?", "In Leeds."


def sample(name):
    return json.loads(ONE_ROW[f"{name}.json"])


def read(root):
    return said(rows_of(json.dumps(root), "talk.json"))


def split(root, asks="0", answers="1"):
    """The file, whose one row becomes two."""
    file = parse(json.dumps(root), "talk.json")
    (talk,) = file.document.transcripts
    (row,) = talk.utterances
    parts = replace(part_of(row, 0, 4), speaker=asks), replace(part_of(row, 4, 6), speaker=answers)
    return json.loads(file.render([replace(talk, utterances=parts)]))


def test_azure_phrases_are_split_in_every_spelling_of_their_times():
    first, second = split(sample("azure-batch"), "1", "2")["recognizedPhrases"]

    assert (first["speaker"], first["duration"], first["durationInTicks"]) == (1, "PT1.9S", 19e6)
    assert (second["speaker"], second["offset"], second["offsetInTicks"]) == (2, "PT2.0S", 20e6)
    assert [word["displayText"] for word in second["nBest"][0]["displayWords"]] == ANSWER.split()
    assert (second["nBest"][0]["display"], second["nBest"][0]["lexical"]) == (ANSWER, "")


def test_channels_are_speakers_and_are_merged_by_time():
    phrases = [
        {"channel": 0, "offsetMilliseconds": 2000, "text": ANSWER},
        {"channel": 1, "offsetMilliseconds": 0, "text": QUESTION},
    ]

    assert read({"phrases": phrases}) == [("Channel 1", QUESTION), ("Channel 0", ANSWER)]


def test_googles_last_result_repeats_the_words_with_speakers():
    root = sample("google")
    words = root["results"][0]["alternatives"][0]["words"]
    tagged = [word | {"speakerTag": 1 + (number > 3)} for number, word in enumerate(words)]
    root["results"][1] = {"alternatives": [{"words": tagged}]}

    assert read(root) == read({"response": root}) == [("1", QUESTION), ("2", ANSWER)]


def test_google_keeps_its_tags_whole_numbers():
    words = split(sample("google"), "Jane", "1")["results"][0]["alternatives"][0]["words"]

    assert (words[0]["speakerLabel"], words[-1]["speakerTag"]) == ("Jane", 1)
    assert all(type(word.get("speakerTag", 0)) is int for word in words)


def test_google_as_its_python_client_saves_it():
    word = {"word": "Hi.", "start_time": {"seconds": 1, "nanos": 5 * 10**8}, "speaker_tag": 0}
    root = {"results": [{"alternatives": [{"transcript": "Hi.", "words": [word]}]}]}

    (row,) = rows_of(json.dumps(root))

    assert (row.speaker, row.start_s) == (None, 1.5)


def test_rev_monologues_are_split_with_all_their_elements():
    root = sample("rev")
    root["monologues"][0] |= {"speaker": 0, "speaker_info": {"id": 0, "display_name": "Ann"}}

    first, second = split(root, "Ann", "Bo")["monologues"]

    assert first["elements"] + second["elements"] == root["monologues"][0]["elements"]
    assert first["speaker"] == 0
    assert (second["speaker"], second["speaker_info"]) == (1, {"id": 1, "display_name": "Bo"})


def test_a_listed_blank_does_not_hide_a_pause():
    words = [
        {"text": "Well.", "start": 0, "end": 1, "type": "word"},
        {"text": " ", "start": 1, "end": 9, "type": "spacing"},
        {"text": "Yes.", "start": 9, "end": 10, "type": "word"},
    ]

    rows = rows_of(json.dumps({"words": words}))

    assert [(row.text, row.start_s, row.end_s) for row in rows] == [
        ("Well.", 0, 1),
        ("Yes.", 9, 10),
    ]


@pytest.mark.parametrize(
    ("contents", "text"),
    [
        (["What", "the", "***", "***", "?"], "What the *** ***?"),
        (["Hola", ".", "¿", "Qué", "tal", "?"], "Hola. ¿Qué tal?"),
        (["大概", "九年", "了", "。", "好"], "大概九年了。好"),
    ],
)
def test_listed_words_are_joined_as_they_are_written(contents, text):
    items = [{"alternatives": [{"content": content}]} for content in contents]

    assert read({"results": {"items": items}}) == [(None, text)]


def test_a_masked_word_has_its_own_time_and_speaker():
    items = [
        {"alternatives": [{"content": text}], "start_time": f"{n}", "speaker_label": f"spk_{n}"}
        for n, text in enumerate(["Sorry", "***"])
    ]

    rows = rows_of(json.dumps({"results": {"items": items}}))

    assert [(row.speaker, row.text, row.start_s) for row in rows] == [
        ("spk_0", "Sorry", 0),
        ("spk_1", "***", 1),
    ]


def test_deepgrams_paragraphs_follow_the_new_speakers():
    root = sample("deepgram")
    span = {"start": 0, "end": WORDS[-1][2]}
    paragraph = {"sentences": [{"text": TEXT, **span}], "speaker": 7, "num_words": 6, **span}
    reading = root["results"]["channels"][0]["alternatives"][0]
    reading["paragraphs"] = {"transcript": f"\nSpeaker 7: {TEXT}", "paragraphs": [paragraph]}

    new = split(root)["results"]["channels"][0]["alternatives"][0]["paragraphs"]

    assert new["transcript"] == f"\nSpeaker 0: {QUESTION}\n\nSpeaker 1: {ANSWER}"
    assert [(p["speaker"], p["num_words"], p["start"]) for p in new["paragraphs"]] == [
        (0, 4, 0),
        (1, 2, 2),
    ]


def test_call_analytics_has_the_new_roles_everywhere():
    roles = ("AGENT", "CUSTOMER")
    root = {
        "Transcript": [{"Content": TEXT, "ParticipantRole": role} for role in roles],
        "Participants": [{"ParticipantRole": role} for role in roles],
        "ConversationCharacteristics": {"Sentiment": {"Overall": {"AGENT": 2, "CUSTOMER": -1}}},
    }
    file = parse(json.dumps(root))
    (talk,) = file.document.transcripts
    rows = [replace(row, speaker=row.speaker[0]) for row in talk.utterances]

    output = file.render([replace(talk, utterances=tuple(rows))])

    assert output == json.dumps(root).replace("AGENT", "A").replace("CUSTOMER", "C")


@pytest.mark.parametrize(
    "line", ["talk 1 {n} 0.4 {word} NA lex speaker_{n}\n", "talk speaker_{n} {n} 0.4 {word} 0\n"]
)
def test_nemo_has_speakers_in_its_ctm(line):
    text = line.format(n=0, word="where") + line.format(n=1, word="leeds")

    assert said(rows_of(text)) == [("speaker_0", "where"), ("speaker_1", "leeds")]
