"""The front end, on SYNTHETIC recordings of the example voices."""

import wave
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from signals import ringing, silence, sound, write

from whoagain.audio.decoding import SAMPLE_RATE_HZ, TELEPHONE_RATE_HZ
from whoagain.audio.frontend import LIVE_WINDOW, FrontEnd, Segment, scan
from whoagain.audio.vad import framed

ANN, BOB = (sound(name)[: 8 * SAMPLE_RATE_HZ] for name in ("mon-0912", "mon-1430"))
FIRST, SECOND = np.append(ANN, silence(8)), np.append(silence(8), BOB)
HISS = np.random.default_rng(0).normal(0, 0.02, len(FIRST))


def in_a_room(samples, seed):
    random = np.random.default_rng(seed)
    echoes = random.normal(size=800) * np.exp(-np.arange(800) / 150) * (random.random(800) < 0.02)
    return np.convolve(samples, np.append(0.6, 0.3 * echoes))[: len(samples)]


LAYOUTS = {
    "a channel each": (FIRST, SECOND, [1, 2]),
    "both at once": (ANN, BOB, [1, 2]),
    "with crosstalk": (FIRST + 0.03 * SECOND, SECOND + 0.03 * FIRST, [1, 2]),
    "one noisy line": (FIRST, SECOND + HISS, [1, 2]),
    "after long ringing on both": (
        *(np.append(np.tile(ringing(), 11), x) for x in (ANN, BOB)),
        [1, 2],
    ),
    "after a long announcement on both": (
        *(np.append(np.tile(ANN, 5), x) for x in (FIRST, SECOND)),
        [1, 2],
    ),
    "a copy after a word on one": (
        *(np.concatenate([x, silence(29), ANN, BOB]) for x in (ANN[:32_000], silence(2))),
        [0],
    ),
    "a copy": (FIRST + SECOND, 0.5 * (FIRST + SECOND), [0]),
    "in opposite phase": (ANN, -ANN, [0]),
    "a weaker copy in opposite phase": (ANN, -0.7 * ANN, [0]),
    "a late copy": (ANN, np.roll(ANN, 400), [0]),
    "a noisy copy": (FIRST + SECOND, FIRST + SECOND + 8 * HISS, [0]),
    "panned": (FIRST + 0.4 * SECOND, SECOND + 0.4 * FIRST, [0]),
    "two microphones in a room": (*(in_a_room(FIRST + SECOND, seed) for seed in (1, 2)), [0]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_channels_are_kept_apart_only_if_the_parties_are(layout, tmp_path):
    left, right, channels = LAYOUTS[layout]

    recording = scan(write(tmp_path / "call.wav", left, right))

    assert [track.channel for track in recording.tracks] == channels
    assert recording.is_downmixed == (channels == [0])
    assert all(track.speech_s > 5 for track in recording.tracks)


def test_crosstalk_is_not_speech(tmp_path):
    left, right = scan(write(tmp_path / "call.wav", *LAYOUTS["with crosstalk"][:2])).speech

    assert left[260:].sum() + right[:240].sum() < 0.1 * (left.sum() + right.sum())


def test_loud_noise_on_one_channel_hides_no_speech_on_the_other(tmp_path):
    alone = scan(write(tmp_path / "alone.wav", 0.1 * ANN))

    beside = scan(write(tmp_path / "call.wav", 0.1 * ANN, 10 * HISS[: len(ANN)]))

    assert beside.any_speech[alone.any_speech].mean() > 0.95


def test_a_scan_stops_at_its_limit_and_says_so(tmp_path):
    path = write(tmp_path / "call.wav", np.tile(ANN, 9))

    opening, whole = scan(path, opening_s=10), scan(path)

    assert (round(opening.duration_s), opening.is_partial) == (30, True)
    assert (round(whole.duration_s), whole.is_partial) == (72, False)


def test_segments_are_read_across_blocks(tmp_path):
    path = write(tmp_path / "call.wav", np.tile(ANN, 5))
    wanted = [np.arange(900, 1000), np.array([3, 4, 1200])]

    found = dict(scan(path).read([Segment(0, each) for each in wanted], TELEPHONE_RATE_HZ))

    for index, frames in enumerate(wanted):
        assert np.array_equal(found[index], framed(sound(path))[frames].ravel())


@settings(max_examples=5)
@given(st.lists(st.integers(0, len(ANN)), max_size=20))
def test_how_a_stream_is_cut_changes_nothing(cuts):
    def speech(cuts):
        front_end, edges = FrontEnd(Path("live"), window=LIVE_WINDOW), [0, *sorted(cuts), len(ANN)]
        flags = [front_end.push(ANN[None, start:stop])[1] for start, stop in pairwise(edges)]
        return np.concatenate([*flags, front_end.push(ANN[None, :0], last=True)[1]])

    whole = speech([])
    assert (len(whole), whole.mean() > 0.5) == (len(framed(ANN)), True)
    assert np.array_equal(speech(cuts), whole)


def surround(path, *channels):
    with wave.open(str(path), "wb") as file:
        file.setparams((len(channels), 2, SAMPLE_RATE_HZ, 0, "NONE", ""))
        file.writeframes((np.column_stack(channels).clip(-1, 1) * 32767).astype("<i2").tobytes())
    return path


def test_spare_channels_are_no_parties(tmp_path):
    quiet = 0 * FIRST
    centre = scan(surround(tmp_path / "film.wav", quiet, quiet, FIRST + SECOND, *[quiet] * 3))
    pair = scan(surround(tmp_path / "desk.wav", quiet, quiet, FIRST, SECOND))

    assert centre.is_mono
    assert [track.channel for track in pair.tracks] == [3, 4]


def test_the_last_frame_is_there_in_either_band(tmp_path):
    recording = scan(surround(tmp_path / "call.wav", ANN[: 512 * 200 - 1]))
    last = Segment(0, np.array([recording.speech.shape[1] - 1]))

    assert len(next(recording.read([last], SAMPLE_RATE_HZ))[1]) == 512
