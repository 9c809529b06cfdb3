import numpy as np
import pytest
from signals import keypad, ringing, sound, tone
from support import SHARED, needs_shared

from whoagain.audio.decoding import SAMPLE_RATE_HZ
from whoagain.audio.dtmf import is_dtmf
from whoagain.audio.vad import FRAME_S, Vad, framed


@pytest.fixture(scope="module")
def speech():
    return sound("mon-0912")


def test_silence_tones_and_ringing_around_speech_are_dropped(speech):
    before = np.concatenate([ringing(), keypad(), np.zeros(2 * SAMPLE_RATE_HZ, np.float32)])

    found = Vad().is_speech(framed(np.concatenate([before, speech, keypad()])))

    start, end = (
        round(n / SAMPLE_RATE_HZ / FRAME_S) for n in np.cumsum([len(before), len(speech)])
    )
    assert found[start:end].mean() > 0.7
    assert not found[: start - 5].any()
    assert not found[end + 5 :].any()


@pytest.mark.parametrize("seed", range(5))
def test_keys_pressed_right_after_speech_on_a_noisy_line_are_dropped(speech, seed):
    call = np.concatenate([speech[: 5 * SAMPLE_RATE_HZ], keypad()])
    call += np.random.default_rng(seed).normal(0, 0.03, len(call))

    assert not Vad().is_speech(framed(call))[round(5.1 / FRAME_S) :].any()


@needs_shared
def test_hold_music_is_not_speech():
    vad = Vad()
    tunes = sorted((SHARED / "data" / "speech" / "nonspeech").glob("hold_*"))

    assert [vad.is_speech(framed(sound(tune))).sum() * FRAME_S < 1 for tune in tunes] == [True] * 5


def test_very_quiet_speech_is_found(speech):
    loud, quiet = (Vad().is_speech(framed(gain * speech)) for gain in (1, 0.002))

    assert np.mean(loud == quiet) > 0.9


@pytest.mark.parametrize(
    ("pitches_hz", "is_key"),
    [((697, 1209), True), ((941, 1633), True), ((770,), False), ((697, 1000), False)],
)
def test_a_key_is_a_rows_tone_with_a_columns(pitches_hz, is_key):
    assert set(is_dtmf(framed(tone(0.2, *pitches_hz)))) == {is_key}


def test_a_key_must_be_held_for_two_frames():
    first, second = (framed(tone(0.1, row_hz, 1209))[0] for row_hz in (697, 852))

    assert is_dtmf(np.array([first, second, second])).tolist() == [False, True, True]
