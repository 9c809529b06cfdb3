"""`label --diarization`."""

import json
import shutil

import pytest
from dialogue import CHAT, Dialogue, rttm
from support import INTERVIEW

import whoagain
from whoagain import InputError

CALL = Dialogue(
    [
        ("A", "Good morning, this is the booking office. How can I help you?"),
        ("B", "Hello, I would like to book a table for Friday."),
        ("A", "Certainly. Would you like a table by the window?"),
        ("B", "Yes."),
        ("A", "How many people will be in your party?"),
        ("B", "There will be four of us, at about eight. That's all."),
        ("A", "Thank you, goodbye."),
    ],
    gap_s=0,
)


def turns_of(talk):
    return [[row.speaker, row.start_s, row.end_s] for row in talk.rows]


@pytest.fixture
def label(tmp_path):
    def label(talk, turns, **options):
        words = [word for word, _ in talk.words()]
        text = "".join(word["word"] for word in words)
        segment = {"start": 0.3, "end": words[-1]["end"], "text": text, "words": words}
        (tmp_path / "talk.json").write_text(json.dumps({"segments": [segment]}))
        (tmp_path / "talk.rttm").write_text(turns if isinstance(turns, str) else rttm(turns))
        done = whoagain.label(tmp_path / "talk.json", diarization=tmp_path / "talk.rttm", **options)
        return "".join(row.speaker for row in done.utterances for _ in row.text.split())

    return label


def truth(talk):
    return "".join(speaker for _, speaker in talk.words())


def test_a_right_diarization_is_kept_with_its_names(label):
    assert label(Dialogue(CHAT), turns_of(Dialogue(CHAT))) == truth(Dialogue(CHAT))


@pytest.mark.parametrize("late_s", [0.25, -0.25])
def test_the_words_move_an_edge_to_the_end_of_the_sentence(label, late_s):
    turns = turns_of(CALL)
    turns[-2][2] = turns[-1][1] = turns[-1][1] + late_s

    assert label(CALL, turns) == truth(CALL)


def test_the_words_repair_a_short_turn(label):
    turns = turns_of(CALL)
    turns[2:5] = [["A", turns[2][1], turns[4][2]]]

    assert label(CALL, turns) == truth(CALL)


def test_the_words_do_not_overrule_a_long_turn(label):
    unlikely = Dialogue([("BAABBAB"[n], row.text) for n, row in enumerate(CALL.rows)], gap_s=0)

    found = label(unlikely, turns_of(unlikely))

    assert found[:21] == truth(unlikely)[:21]
    assert found[-14:-5] == "A" * 9


def test_a_surplus_speaker_goes_when_the_count_is_given(label):
    turns = turns_of(CALL)
    turns[3][0] = "C"

    assert label(CALL, turns, speakers=2) == truth(CALL)


def test_the_right_recording_is_taken_from_a_file_of_several(label):
    other = rttm([("Z", 0, 30)], "other")

    assert label(CALL, other + rttm(turns_of(CALL))) == truth(CALL)
    with pytest.raises(InputError, match="none of its recordings is named talk"):
        label(CALL, other + rttm(turns_of(CALL), "third"))


def test_the_diarization_of_something_else_is_refused(label):
    with pytest.raises(InputError, match="has nobody speaking during most of it"):
        label(CALL, [("A", 0, 2), ("B", 100, 200)])


def test_one_recordings_diarization_is_not_given_to_a_whole_batch(run, tmp_path):
    talks = [shutil.copy(INTERVIEW, tmp_path / name) for name in ("a.srt", "b.srt")]
    turns, answers = [("X", 0, 20), ("Y", 20, 60)], tmp_path / "all.rttm"

    answers.write_text(rttm(turns, "a"))
    refused = run("label", *talks, "--diarization", answers)
    answers.write_text(rttm(turns, "a") + rttm(turns, "b"))

    assert (refused.code, "a file that has them all" in refused.err) == (2, True)
    assert run("label", *talks, "--diarization", answers).code == 0
