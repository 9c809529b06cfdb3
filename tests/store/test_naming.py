"""One label for one person across files, on SYNTHETIC conversations of the example voices."""

import json
import shutil
from dataclasses import replace
from itertools import permutations

import pytest
from dialogue import CHAT, Dialogue
from support import CAMPLUSPLUS, INTERVIEW, SHARED, needs_shared

import whoagain
from whoagain.embedding.models import load_voice_model
from whoagain.linking.options import LinkOptions
from whoagain.linking.pipeline import find_callers
from whoagain.records import Speaker
from whoagain.store.enrolment import enrol
from whoagain.store.naming import Namer
from whoagain.store.store import Store

PAIRS = {"AB": 0, "BC": 10, "CA": 20}


@pytest.fixture(scope="module")
def talks(tmp_path_factory):
    """By pair of voices: the rows, with `Speaker 1` and `Speaker 2`, and the recording."""
    folder, found = tmp_path_factory.mktemp("talks"), {}
    for pair, skip_s in PAIRS.items():
        talk = Dialogue([(pair["AB".index(who)], text) for who, text in CHAT], skip_s=skip_s)
        rows = [replace(r, speaker=f"Speaker {pair.index(r.speaker) + 1}") for r in talk.rows]
        found[pair] = rows, talk.save(folder / pair)[1]
    return found


@pytest.fixture(scope="module")
def enrolled(talks):
    return {pair: enrol_builtin(*talk) for pair, talk in talks.items()}


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "voices.db", create=True) as store:
        yield store


def enrol_builtin(rows, audio):
    return enrol(rows, audio, load_voice_model("builtin"))


def names(store, speakers):
    return list(Namer(store, "builtin").names([speakers])[0].values())


@pytest.mark.parametrize("order", [*permutations(PAIRS)], ids="-".join)
def test_three_people_get_three_ids_in_any_order(store, enrolled, order):
    found = {
        each for pair in order for each in zip(pair, names(store, enrolled[pair]), strict=True)
    }

    assert len(found) == len({id_ for _, id_ in found}) == len(store.callers()) == 3


def test_a_batch_is_named_alike_and_a_rerun_shows_later_names(run, talks, tmp_path):
    folder, store = talks["AB"][1].parent, tmp_path / "voices.db"
    command = ["label", folder, "--audio", folder, "--store", store, "-o", tmp_path / "out"]

    def speakers(*more):
        outcome = run(*command, "--speakers", 2, "--jobs", 1, *more)
        assert outcome.code == 0, outcome.err
        files = (json.loads((tmp_path / "out" / f"{pair}.json").read_text()) for pair in PAIRS)
        return [(file["segments"][0]["speaker"], file["segments"][2]["speaker"]) for file in files]

    (a, b), (again, c), last = speakers("--voice-model", "builtin")
    assert (again, last, len({a, b, c})) == (b, (c, a), 3)
    assert run("callers", "name", b, "Bea Ortiz", "--store", store).code == 0
    assert speakers() == [(a, "Bea Ortiz"), ("Bea Ortiz", c), (c, a)]
    with Store(store) as opened:
        assert len(opened.calls()) == 6


def test_a_moved_and_relabelled_file_adds_nothing(store, talks, enrolled, tmp_path):
    rows, audio = talks["AB"]
    a, b = names(store, enrolled["AB"])

    moved = shutil.copy(audio, tmp_path / "renamed.wav")

    assert names(store, enrol_builtin(rows[2:], moved)) == [b, a]
    assert len(store.calls()) == 2


def test_two_speakers_of_a_file_are_one_only_if_a_person_says_so(store, enrolled):
    first, second = enrolled["AB"].speakers.values()
    twins = {"Speaker 1": first, "Speaker 2": replace(second, embedding=first.embedding)}
    speakers = replace(enrolled["AB"], speakers=twins)

    a, b = names(store, speakers)
    assert a != b
    store.name(a, "Sam")
    store.name(b, "sam")
    assert names(store, speakers) == [a, b]
    store.merge(a, b)
    assert names(store, speakers) == ["Sam", "Sam"]


def test_a_label_that_mixes_two_people_poisons_nobody(store, talks, enrolled, caplog):
    rows, audio = talks["AB"]
    c, a = names(store, enrolled["CA"])

    assert (
        names(store, enrol_builtin([replace(row, speaker="Speaker 1") for row in rows], audio))
        == []
    )
    assert "more than one voice" in caplog.text
    assert len(store.calls()) == 2
    b, again = names(store, enrolled["BC"])
    assert again == c
    assert b not in (a, c)


def test_a_surplus_label_and_a_few_words_make_no_new_person(talks):
    rows, audio = talks["AB"]
    labels = {0: "Speaker 3", 1: "Speaker 3", 2: "Speaker 4"}
    rows = [replace(row, speaker=labels.get(n, row.speaker)) for n, row in enumerate(rows)]

    voices = enrol_builtin(rows, audio).speakers

    assert voices["Speaker 3"].note == "it sounds the same as Speaker 1"
    assert voices["Speaker 4"].note == "less than 3 s of clear speech"


@needs_shared
def test_the_faint_caller_of_a_real_call_is_not_taken_for_the_agent():
    call = SHARED / "data" / "speech" / "meetings" / "harpervalley_call.opus"
    rows = whoagain.label(call.with_suffix(".segments.csv")).utterances

    voices = enrol(rows, call, load_voice_model(CAMPLUSPLUS)).speakers

    assert [type(voice) for voice in voices.values()] == [Speaker] * 2


def test_whoever_is_forgotten_is_not_stored_again(store, enrolled):
    a, b = names(store, enrolled["AB"])

    store.forget(a)

    assert names(store, enrolled["AB"]) == [b]
    assert len(store.calls()) == 1


def test_a_new_encoder_never_takes_the_whole_recording_for_one_speaker(store, enrolled):
    names(store, enrolled["AB"])

    found = find_callers([row.call for row in store.calls()], LinkOptions(), store.voice_model())

    assert ["without the transcript" in each.note for each in found.outcomes] == [True, True]


@pytest.mark.parametrize("name", ["Al", "Cho"])
def test_python_keeps_real_names(name, talks, tmp_path):
    rows, audio = talks["AB"]
    result = whoagain.label(
        [replace(r, speaker=r.speaker.replace("Speaker 1", name)) for r in rows]
    )

    named = whoagain.name_speakers(
        result, audio=audio, store=tmp_path / "v.db", voice_model="builtin"
    )

    assert named.transcripts[0].speakers == (name, "caller-0002")


def test_a_stored_speaker_is_offered_the_command_that_would_name_them(run, tmp_path):
    audio = ["--audio", INTERVIEW.with_suffix(".opus"), "--voice-model", "builtin"]
    done = run("label", INTERVIEW.with_suffix(".json"), *audio, "--store", tmp_path / "voices.db")

    assert "caller-0001 may be Interviewer" in done.err
    assert "callers name" in done.err
    assert "--apply-names" not in done.err  # which leaves a store's ids as they are


def test_a_store_needs_the_recording(run, tmp_path):
    outcome = run("label", "talk.srt", "--store", tmp_path / "voices.db")

    assert (outcome.code, list(tmp_path.iterdir())) == (2, [])
    assert "--audio" in outcome.err


def test_an_unsure_row_counts_towards_the_speech_that_is_stored(talks):
    rows, audio = talks["AB"]
    rows = [
        replace(rows[0], end_s=rows[0].start_s + 2),
        replace(rows[1], confidence=0.6, end_s=rows[1].start_s + 1.6),
    ]

    (speaker,) = enrol_builtin(rows, audio).speakers.values()

    assert speaker.speech_s > 3
