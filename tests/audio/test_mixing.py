"""The mixer, on SYNTHETIC layouts of the example voices."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import correlate
from signals import silence, sound, tone, write

from whoagain.audio.decoding import SAMPLE_RATE_HZ, channel_of
from whoagain.records import MIX

ANN, BOB = (sound(name)[: 8 * SAMPLE_RATE_HZ] for name in ("mon-0912", "mon-1430"))
FIRST, SECOND = np.append(ANN, silence(8)), np.append(silence(8), BOB)
TALK = FIRST + SECOND
HISS = np.random.default_rng(0).normal(0, TALK.std(), (8, len(TALK)))
CHORD = tone(16, 220, 277, 330) * TALK.std() / 0.18
LATER = np.arange(len(TALK)) > 5 * SAMPLE_RATE_HZ


def mix(*channels):
    return channel_of(np.array(channels, np.float32), MIX, Path("call.wav"))


def likeness(mixed, voice=TALK):
    return abs(correlate(mixed, voice)).max() / np.linalg.norm(mixed) / np.linalg.norm(voice)


HARMFUL = {
    "opposite phase": (TALK, -TALK),
    "opposite phase in part": (TALK, np.where(LATER, -TALK, TALK)),
    "opposite phase, unequal": (TALK, -0.8 * TALK),
    "opposite phase, over a hum": (TALK + CHORD / 3, -TALK + CHORD / 3),
    "half a millisecond late": (TALK, np.roll(TALK, 8)),
    "late and opposite": (-np.roll(TALK, 300), TALK),
    "loud noise": (10 * HISS[0], TALK),
    "noise that begins later": (TALK, 10 * HISS[0] * LATER),
    "dialogue in the centre": (CHORD, CHORD, TALK, 0 * TALK, CHORD / 2, CHORD / 2),
    "one of nine": (*HISS / 2, TALK),
}


@pytest.mark.parametrize("layout", HARMFUL)
def test_the_mix_keeps_the_speech(layout):
    mixed = mix(*HARMFUL[layout])

    assert likeness(mixed) > 0.97
    assert mixed.std() > 0.45 * TALK.std()


@pytest.mark.parametrize(
    "channels",
    [
        (TALK, TALK / 2),
        (FIRST, SECOND),
        (ANN, BOB),
        (0 * TALK, TALK),
        (FIRST + 0.4 * SECOND, SECOND + 0.4 * FIRST),
        (TALK + HISS[0] / 3, TALK + HISS[1] / 3),
    ],
)
def test_ordinary_stereo_is_exactly_the_mean(channels):
    """Stored voiceprints were made from it."""
    assert np.array_equal(mix(*channels), np.array(channels, np.float32).mean(axis=0))


def test_a_party_on_a_loud_and_noisy_line_stays_in_the_mix():
    mixed = mix(FIRST / 10, SECOND + HISS[0] / 2)

    first, second = np.split(mixed, 2)
    assert min(likeness(first, ANN), likeness(second, BOB)) > 0.8
    assert 0.1 < second.std() / first.std() < 10


def test_the_turns_of_a_folder_are_mixed_alike(tmp_path):
    write(tmp_path / "1.wav", ANN, -ANN)

    assert likeness(sound(tmp_path), ANN) > 0.97


@settings(max_examples=30, deadline=None)
@given(st.lists(st.sampled_from([0, 1, -1, 1e-6]), min_size=2, max_size=6), st.integers(0, 9000))
def test_a_block_of_any_length_is_mixed(gains, length):
    mixed = mix(*(gain * ANN[16_000:][:length] for gain in gains))

    assert (mixed.shape, mixed.dtype) == ((length,), np.float32)
    assert (abs(mixed) <= 1).all()
