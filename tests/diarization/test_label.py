import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import INTERVIEW, INTERVIEW_SPEAKERS, pattern, rows_of, srt

import whoagain
from whoagain import InputError, UsageError, Utterance

LINES = [row.text for row in rows_of(INTERVIEW.read_bytes())]


def speakers(result):
    return pattern(row.speaker for row in result.utterances)


@pytest.fixture
def label_text(tmp_path):
    def label_text(text, name="talk.srt", **options):
        (tmp_path / name).write_text(text)
        return whoagain.label(tmp_path / name, **options)

    return label_text


@pytest.mark.parametrize("count", [2, "2-4", (1, 3), None])
def test_the_example_interview(count):
    assert speakers(whoagain.label(LINES, speakers=count)) == INTERVIEW_SPEAKERS


def test_the_papers_method_on_the_example():
    assert speakers(whoagain.label(LINES, speakers=2, method="paper"))[:4] == "ABBA"


def test_an_interview_of_many_windows_keeps_its_two_speakers():
    found = speakers(whoagain.label(LINES * 8))

    assert set(found) == {"A", "B"}
    assert sum(a == b for a, b in zip(found, INTERVIEW_SPEAKERS * 8, strict=True)) > 0.9 * 112


@given(st.integers(1, 60), st.integers(1, 40))
def test_an_exact_count_is_met_at_any_length(length, count):
    result = whoagain.label((LINES * 5)[:length], speakers=min(count, length))

    assert len(result.transcripts[0].speakers) == min(count, length)
    assert all(0 <= row.confidence <= 1 for row in result.utterances)


@given(st.dictionaries(st.integers(1, 42), st.sampled_from(["Jane", "Andy", "Sam"]), max_size=8))
def test_known_speakers_are_always_kept(known):
    rows = whoagain.label(LINES * 3, known=known).utterances

    assert {number: rows[number - 1].speaker for number in known} == known


def test_known_names_spread_to_the_rest(label_text):
    cues = ["I'm Jane, and with me is Andy.", *LINES[:5]]

    result = label_text(srt(*cues), known={1: "Jane", 3: "Andy"})

    assert " ".join(row.speaker for row in result.utterances) == "Jane Jane Andy Andy Jane Andy"


def test_stated_speakers_stay_unless_relabelled():
    rows = [Utterance(text, "Sam") for text in LINES]

    assert speakers(whoagain.label(rows)) == "A" * 14
    assert speakers(whoagain.label(rows, relabel=True)) == INTERVIEW_SPEAKERS


def test_a_name_in_another_case_is_the_same_speaker():
    rows = [Utterance(LINES[0], "Jane"), Utterance(LINES[1]), Utterance(LINES[3], "JANE")]

    labelled = whoagain.label(rows, speakers=2).utterances

    assert [row.speaker for row in labelled] == ["Jane", "Speaker 1", "JANE"]


def test_rows_offered_for_review_are_open_and_numbered_for_known():
    result = whoagain.label(LINES * 3, known={1: "Jane"})

    offered = result.to_check(5)

    assert len(offered) == 5
    assert 1 not in offered
    assert all(row.text == (LINES * 3)[number - 1] for number, row in offered.items())


def test_a_sentence_across_cues_has_one_speaker_and_a_sound_has_none(label_text):
    cues = ["Can you tell me where", "you live?", "[door slams]", "In Leeds."]

    rows = label_text(srt(*cues), speakers=2).utterances

    assert [row.speaker for row in rows] == ["Speaker 1", "Speaker 1", None, "Speaker 2"]


def test_a_files_dashes_overrule_the_words(label_text):
    result = label_text(srt("- I went out.\n- I bought some milk.", "Was it -", "- cold?"))

    found = speakers(result)
    assert found[0] != found[1]
    assert found[2] == found[3]


def test_unpunctuated_text_is_split_between_speakers(label_text):
    text = "so how many hives do you have now um about fourteen most of them are on the roof"

    rows = label_text(json.dumps({"segments": [{"text": text}]}), "a.json", speakers=2).utterances

    assert " ".join(row.text for row in rows) == text
    assert rows[0].text == "so how many hives do you have now"


def test_scenes_end_at_a_long_silence():
    starts = [0, 2, 4, 36, 38]
    rows = [Utterance(text, None, at, at + 1.8) for text, at in zip(LINES, starts, strict=False)]

    names = [row.speaker for row in whoagain.label(rows, scope="scene").utterances]

    assert [name.split(" Speaker")[0] for name in names] == ["Scene 1"] * 3 + ["Scene 2"] * 2


def test_turns_are_numbered_and_never_return():
    names = [row.speaker for row in whoagain.label(LINES[:5], scope="turn").utterances]

    assert names == ["Turn 1", "Turn 2", "Turn 2", "Turn 3", "Turn 4"]


def test_times_that_all_abut_change_nothing():
    rows = [Utterance(text, None, 2 * n, 2 * n + 2) for n, text in enumerate(LINES * 3)]

    untimed = [replace(row, start_s=None, end_s=None) for row in whoagain.label(rows).utterances]

    assert untimed == list(whoagain.label(LINES * 3).utterances)


def test_native_rows_come_back_one_for_one(label_text):
    talk = {"id": 7, "utterances": [{"text": text, "n": n} for n, text in enumerate(["", *LINES])]}

    output = label_text(f"{json.dumps(talk)}\n" * 2, "talks.jsonl").render()

    for line in output.splitlines():
        rows = json.loads(line)["utterances"]
        assert [row["n"] for row in rows] == list(range(15))
        assert all(row["speaker"] and 0 < row["confidence"] <= 1 for row in rows)
    assert len(output.splitlines()) == 2


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"speakers": 0}, UsageError, "from 1 to 1000"),
        ({"speakers": "4-2"}, UsageError, "runs backwards"),
        ({"speakers": (2, 3, 4)}, UsageError, "a count such as 2 or a range"),
        ({"speakers": (2, None)}, UsageError, "a count such as 2 or a range"),
        ({"speakers": 15}, InputError, "15 speakers cannot share 14"),
        ({"known": {15: "Jane"}}, InputError, "no row 15"),
        ({"known": {1: "A", 2: "B"}, "speakers": 1}, InputError, "already names 2"),
        ({"scope": "page"}, UsageError, "file or scene or turn"),
    ],
)
def test_impossible_requests_are_explained(options, error, cause):
    with pytest.raises(error, match=cause):
        whoagain.label(LINES, **options)


def test_a_blank_segment_cannot_be_named(label_text):
    texts = [" Hello there.", " ", " How are you?"]
    segments = [{"start": n, "end": n + 1, "text": text} for n, text in enumerate(texts)]

    with pytest.raises(InputError, match="row 2 has no words"):
        label_text(json.dumps({"segments": segments}), "talk.json", known={2: "Jo"})


@pytest.mark.parametrize("name", ["Speaker 1", "speaker 1"])
def test_moving_a_row_to_the_other_speaker_does_not_swap_their_names(name, run):
    before = [row.speaker for row in whoagain.label(INTERVIEW).utterances]
    result = whoagain.label(INTERVIEW, known={10: name})
    after = [row.speaker.capitalize() for row in result.utterances]

    assert (before[9], after[9]) == ("Speaker 2", "Speaker 1")
    assert after[:7] == before[:7]
    assert len(result.estimated) == 13
    assert all(row.confidence < 1 for row in result.estimated)
    assert run("label", INTERVIEW, "--known", f"10={name}").out == result.render()


def test_a_made_up_name_is_a_new_name_where_no_more_speakers_are_allowed():
    result = whoagain.label(LINES, speakers=2, known={2: "Speaker 7"})

    assert speakers(result) == INTERVIEW_SPEAKERS
    assert result.utterances[2].speaker == "Speaker 7"
