"""What is kept of a recording: prompts, copies, channels and codecs."""

import logging

import numpy as np
import pytest
from signals import keypad, seconds, silence, sound, write
from support import CAMPLUSPLUS, SHARED, needs_shared, pattern

import whoagain
from whoagain.linking.parties import PartyFinder
from whoagain.parameters import BUILTIN_ENCODER

ANN, ANN_AGAIN, BOB, BOB_AGAIN, CAT = map(
    sound, ("mon-0912", "wed-0847", "mon-1430", "thu-1618", "tue-1005")
)


def link(source, voice_model="builtin", **options):
    return whoagain.link(source, voice_model=voice_model, **options).calls


def on_a_line(seed, *parts):
    random = np.random.default_rng(seed)
    samples = np.concatenate([silence(random.random()), *parts])
    return random.uniform(0.4, 1) * samples + random.normal(0, 0.004, len(samples))


def test_strangers_after_the_same_prompt_and_digits_are_not_linked(tmp_path):
    for seed, own in enumerate([seconds(ANN, 0, 3), seconds(BOB, 0, 3), silence(1)]):
        write(tmp_path / f"{seed}.wav", on_a_line(seed, CAT, keypad(), own), codec="pcm_mulaw")
    write(tmp_path / "3.wav", keypad())

    rows = link(tmp_path)

    assert [row.caller for row in rows] == ["caller-0001", "caller-0002", None, None]
    assert all(2 < row.speech_s < 3.5 for row in rows[:2])
    assert [row.note for row in rows[2:]] == ["only prompts or announcements", "no speech"]


@pytest.fixture
def short_openings(monkeypatch):
    """So that the first block of 30 s is all that is scanned at first."""
    monkeypatch.setattr(BUILTIN_ENCODER, "enough_s", 4)


def test_calls_that_open_with_nothing_but_an_announcement_are_scanned_further(
    tmp_path, short_openings
):
    for seed, own in enumerate([ANN, BOB]):
        write(tmp_path / f"{seed}.wav", on_a_line(seed, CAT, silence(20), own))

    rows = link(tmp_path, mono="caller")

    assert [(row.caller, row.leg_of) for row in rows] == [(f"caller-000{n}", None) for n in (1, 2)]
    assert [row.speech_s for row in rows] == pytest.approx([4, 4], abs=0.1)


def test_a_call_that_proves_mixed_is_scanned_further(tmp_path, short_openings, monkeypatch):
    call = write(tmp_path / "call.wav", on_a_line(0, BOB, ANN, silence(12), BOB_AGAIN, ANN_AGAIN))
    monkeypatch.setattr(PartyFinder, "are_mixed", lambda *_: True)

    whoagain.link([call], voice_model="builtin").save_roles(tmp_path / "roles.rttm")

    turns = (tmp_path / "roles.rttm").read_text().splitlines()
    assert max(float(turn.split()[3]) for turn in turns) > 35


def test_a_sound_that_the_user_names_is_dropped_from_a_single_call(tmp_path):
    call = write(tmp_path / "call.wav", on_a_line(0, CAT, silence(1), seconds(ANN, 0, 3)))

    kept = link([call], ignore=write(tmp_path / "prompt.wav", CAT))[0].speech_s

    assert 2 < kept < 3.5 < 10 < link([call], mono="caller")[0].speech_s
    # Unnamed, the prompt is a second voice that opens the call, and so passes for an agent.
    (separated,) = link([call])
    assert (separated.agent, separated.speech_s) == ("agent-01", pytest.approx(kept, abs=0.3))


def test_an_excerpt_of_a_call_is_neither_a_prompt_nor_a_copy(tmp_path):
    (alone,) = link([write(tmp_path / "a.wav", ANN)], mono="caller")
    write(tmp_path / "b.wav", seconds(ANN, 0, 5))

    whole, excerpt = link(tmp_path, mono="caller")

    assert whole.speech_s == alone.speech_s
    assert (excerpt.caller, excerpt.leg_of) == (whole.caller, None)


def test_one_recording_in_several_codecs_is_one_call(tmp_path):
    clip = seconds(ANN, 0, 3)
    write(tmp_path / "a.wav", clip)
    write(tmp_path / "b.ulaw", clip, codec="pcm_mulaw", container="mulaw")
    write(tmp_path / "c.mp3", clip, codec="mp3", rate_hz=44_100)

    rows = link(tmp_path)

    assert [(row.caller, row.leg_of) for row in rows] == [
        ("caller-0001", leg) for leg in (None, "a", "a")
    ]


@pytest.mark.parametrize("model", ["builtin", pytest.param(CAMPLUSPLUS, marks=needs_shared)])
def test_calls_are_grouped_by_person_not_by_codec(tmp_path, model):
    for name, samples in {"a": ANN, "c": BOB}.items():
        write(tmp_path / f"{name}.opus", samples, codec="libopus", rate_hz=48_000)
    for name, samples in {"b": ANN_AGAIN, "d": BOB_AGAIN}.items():
        write(tmp_path / f"{name}.wav", samples, codec="pcm_mulaw")

    assert pattern(row.caller for row in link(tmp_path, model)) == "AABB"


def test_mono_copied_to_stereo_is_noticed(tmp_path, caplog):
    caplog.set_level(logging.INFO, "whoagain")

    (row,) = link([write(tmp_path / "call.mp3", ANN, 0.8 * ANN, codec="mp3", rate_hz=16_000)])

    assert (row.caller, row.channel) == ("caller-0001", None)
    assert "same voices on every channel" in caplog.text


@pytest.fixture
def stereo(tmp_path):
    """Bob is the agent, on the left, and is faintly heard on the right. Ann and Cat ring."""
    for name, caller, agent in (("a", ANN, BOB), ("b", CAT, BOB_AGAIN)):
        caller = np.concatenate([0.02 * agent[: 9 * 16_000], caller])
        write(tmp_path / f"{name}.wav", agent, caller)
    return tmp_path


def test_the_side_whose_voice_recurs_is_the_agents(stereo):
    rows = link(stereo)

    assert [(row.caller, row.channel) for row in rows] == [("caller-0001", 2), ("caller-0002", 2)]
    assert all(row.speech_s < 12 for row in rows)


def test_calls_to_a_machine_that_always_says_the_same_are_not_copies(tmp_path):
    for name, caller in (("a", ANN), ("b", BOB)):
        write(tmp_path / f"{name}.wav", CAT, np.concatenate([silence(10), caller]))

    assert [(row.channel, row.leg_of) for row in link(tmp_path)] == [(2, None)] * 2


def test_the_channel_can_be_named(stereo):
    assert pattern(row.caller for row in link(stereo, channel="left")) == "AA"
    assert "no channel 3" in link(stereo, channel=3)[0].note


def test_one_stereo_call_cannot_show_its_sides(stereo, caplog):
    assert link([stereo / "a.wav"])[0].channel == 1
    assert "--channel" in caplog.text


@needs_shared
def test_a_real_call_has_two_sides_with_speech():
    call = [SHARED / "data" / "speech" / "meetings" / "harpervalley_call.stereo.flac"]

    sides = [link(call, channel=side)[0].speech_s for side in ("left", "right")]

    assert min(sides) > 3
    # The mix has both parties' speech only if it is not separated into caller and agent.
    assert sum(sides) == pytest.approx(
        link(call, channel="mix", mono="caller")[0].speech_s, rel=0.25
    )
