"""SYNTHETIC calls with the agent and the caller in one channel."""

import csv
import logging
import shutil

import numpy as np
import pytest
from dialogue import Dialogue
from signals import seconds, sound, write
from support import CALLS as EXAMPLE_CALLS
from support import CAMPLUSPLUS, SHARED, needs_shared, pattern

import whoagain

AGENT = ["Thank you for calling the ferry office.", "Is there anything else I can do for you?"]
CALLER = ["I am calling about my booking for Friday.", "It was for two people and one small car."]


def call(caller, skip_s, caller_first=False):
    turns = [[("A", text) for text in AGENT], [(caller, text) for text in CALLER]]
    pairs = zip(*(turns[::-1] if caller_first else turns), strict=True)
    return Dialogue([row for pair in pairs for row in pair], gap_s=0.4, skip_s=skip_s)


CALLS = [call("B", 0), call("C", 7, caller_first=True), call("B", 14)]


@pytest.fixture(params=["builtin", pytest.param(CAMPLUSPLUS, marks=needs_shared, id="cam++")])
def voice_model(request):
    return request.param


@pytest.fixture
def folder(tmp_path):
    for number, each in enumerate(CALLS):
        write(tmp_path / "calls" / f"{number}.wav", each.mix)
    return tmp_path / "calls"


def first_roles(rows):
    return [row.turns[0].speaker for row in rows]


def test_the_voice_that_recurs_is_the_agent_whoever_speaks_first(folder, voice_model):
    rows = whoagain.link(folder, voice_model=voice_model).calls

    assert pattern(row.caller for row in rows) == "ABA"
    assert [row.agent for row in rows] == ["agent-01"] * 3
    assert first_roles(rows) == ["agent", "caller", "agent"]


def test_a_named_channel_does_not_keep_a_mono_call_whole(folder):
    rows = whoagain.link(folder, voice_model="builtin", channel="right", mono="mixed").calls

    assert first_roles(rows) == ["agent", "caller", "agent"]


def test_mono_caller_takes_the_whole_recording(folder):
    rows = whoagain.link(folder, voice_model="builtin", mono="caller").calls

    assert all(row.agent is None and row.speech_s > 11 for row in rows)


def test_a_sample_names_the_agent_and_the_roles_are_written(run, folder, tmp_path):
    sample = write(tmp_path / "Dana.wav", seconds(sound("fri-1122"), 2, 11))
    (folder / "0.wav").unlink()
    (folder / "2.wav").unlink()

    done = run(
        *("link", folder, "--voice-model", "builtin"),
        *("--agent", sample, "--roles", tmp_path / "roles.rttm"),
    )

    assert [row["agent"] for row in csv.DictReader(done.out.splitlines())] == ["Dana"]
    roles = [line.split()[7] for line in (tmp_path / "roles.rttm").read_text().splitlines()]
    assert roles == ["caller", "agent"] * 2


def test_the_wording_of_a_transcript_shows_the_agent_of_a_single_call(tmp_path, caplog):
    caplog.set_level(logging.WARNING)
    transcript, audio = CALLS[1].save(tmp_path / "call")

    assert first_roles(whoagain.link([audio], voice_model="builtin").calls) == ["caller"]
    assert not caplog.text

    transcript.unlink()

    assert first_roles(whoagain.link([audio], voice_model="builtin").calls) == ["agent"]
    assert "whoever speaks first is taken for the agent" in caplog.text


@needs_shared
@pytest.mark.parametrize("mono", ["mixed", "auto"])
def test_both_parties_of_a_real_call_are_found(mono, voice_model, tmp_path):
    real = SHARED / "data" / "speech" / "meetings" / "harpervalley_call.opus"
    alone = shutil.copy(real, tmp_path)  # away from its transcripts
    (row,) = whoagain.link([alone], voice_model=voice_model, mono=mono).calls

    truth = whoagain.label(real.with_suffix(".rttm")).utterances
    right_s = sum(
        max(min(true.end_s, turn.end_s) - max(true.start_s, turn.start_s), 0)
        for true in truth
        for turn in row.turns
        if turn.speaker == true.speaker
    )
    least = 0.8 if voice_model == "builtin" else 0.9  # i-vectors of one second are weak
    assert right_s > least * sum(true.end_s - true.start_s for true in truth)


def test_a_call_with_one_voice_is_not_said_to_be_separated(voice_model, caplog):
    caplog.set_level(logging.INFO, "whoagain")
    path = EXAMPLE_CALLS / "wed-0847.wav"
    (row,) = whoagain.link([path], voice_model=voice_model, mono="mixed").calls

    assert (row.caller, row.agent, row.turns) == ("caller-0001", None, ())
    assert "could not be separated into caller and agent: 1 (wed-0847.wav)" in caplog.text
    assert "was separated" not in caplog.text


@pytest.mark.parametrize(("shift_s", "rows"), [(600, 4), (0, 1)], ids=["too late", "too short"])
def test_a_transcript_that_does_not_fit_is_set_aside(shift_s, rows, tmp_path, caplog):
    audio = write(tmp_path / "call.wav", CALLS[0].mix)
    cues = [
        f"{row.start_s + shift_s},{row.end_s + shift_s},{row.speaker},{row.text}"
        for row in CALLS[0].rows[:rows]
    ]
    table = "\n".join(["start,end,speaker,text", *cues, "700,701,B,Bye."])
    (tmp_path / "call.tsv").write_text(table.replace(",", "\t"))

    (row,) = whoagain.link([audio], voice_model="builtin", mono="mixed").calls

    assert [turn.speaker for turn in row.turns] == ["agent", "caller"] * 2
    assert "call.tsv: its times do not cover the recording's speech" in caplog.text


@needs_shared
def test_the_real_call_is_separated_when_its_channels_are_mixed():
    stereo = SHARED / "data" / "speech" / "meetings" / "harpervalley_call.stereo.flac"
    (row,) = whoagain.link([stereo], voice_model=CAMPLUSPLUS, channel="mix", mono="mixed").calls

    assert row.agent == "agent-01"
    assert 6 < row.speech_s < 11  # the caller's channel holds 8.4 s


@needs_shared
def test_long_calls_of_one_voice_are_not_taken_for_mixed(tmp_path):
    """Speech on a loop makes two halves of one voice seem further apart than they are."""
    clips = sorted((SHARED / "data" / "speech" / "librispeech_phone" / "audio").iterdir())[:8]
    for clip in clips:
        write(tmp_path / clip.name, np.resize(sound(clip), 40 * 16_000))

    assert {row.agent for row in whoagain.link(tmp_path, voice_model=CAMPLUSPLUS).calls} == {None}
