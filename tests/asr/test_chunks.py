import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whoagain.asr.chunks import chunks_of, language_sample, true_times
from whoagain.asr.languages import NAMES, language_code
from whoagain.audio.vad import FRAME_S
from whoagain.errors import UsageError
from whoagain.parameters import RECOGNITION

RUNS = st.lists(st.tuples(st.integers(0, 400), st.integers(1, 12_000)), min_size=1, max_size=12)


def flags(runs):
    """From the frames of each pause and of the speech after it."""
    return np.concatenate([np.repeat([False, True], run) for run in runs])


@given(RUNS)
def test_all_speech_is_heard_once_and_in_bounded_chunks(runs):
    speech = flags(runs)

    chunks = chunks_of(speech)

    heard = np.concatenate(chunks)
    assert (np.diff(heard) > 0).all()
    assert speech[heard].sum() == speech.sum()
    assert all(0 < len(chunk) * FRAME_S <= RECOGNITION.chunk_s + FRAME_S for chunk in chunks)
    sample = language_sample(speech)
    assert speech[sample].all()
    assert 0 < len(sample) * FRAME_S <= RECOGNITION.language_s


def test_short_pauses_stay_and_long_ones_go():
    [heard] = chunks_of(flags([(0, 100), (50, 100), (1000, 100)]))

    assert {*range(250)} <= {*heard}
    assert not {*range(270, 1230)} & {*heard}


@pytest.mark.parametrize("pause", [10, 500])
def test_a_chunk_ends_in_a_pause(pause):
    speech = flags([(0, 5200), (pause, 4800)])

    first, second = chunks_of(speech)

    assert not speech[[first[-1], second[0]]].any()


def test_times_go_back_on_the_recordings_clock():
    chunk = np.r_[100:200, 1000:1100]  # joined 3.2 s in

    assert true_times(chunk, 1.0, 1.5) == (4.2, 4.7)
    assert true_times(chunk, 4.0, 4.5) == (32.8, 33.3)
    assert true_times(chunk, 3.1, 3.6) == (32.0, 32.4)
    assert true_times(chunk, 2.8, 3.3) == (6.0, 6.4)
    assert true_times(chunk, 7.0, 9.0) == (35.2, 35.2)


@given(st.lists(st.integers(0, 350), min_size=2, max_size=20))
def test_words_keep_their_order_and_span_no_skipped_sound(steps):
    chunk = np.r_[100:200, 1000:1010, 2000:2100]
    edges_s = np.sort(steps) * 0.02

    times = np.array([true_times(chunk, *edges_s[n : n + 2]) for n in range(len(steps) - 1)])

    assert (np.diff(times.ravel()) >= 0).all()
    assert (np.diff(times).ravel() <= np.diff(edges_s) + 1e-6).all()


@pytest.mark.parametrize(
    ("code", "spellings"),
    [
        ("en", ["en", "EN", "en-US", "en_GB.UTF-8", "eng", " English ", "American English"]),
        ("fr", ["French", "français", "FRANCAIS", "fr-BE", "French (Canada)"]),
        ("zh", ["zh-Hant-TW", "Mandarin", "中文"]),
        ("no", ["nb-NO"]),
        (None, [None, "", "Auto"]),
    ],
)
def test_a_language_is_known_by_its_usual_spellings(code, spellings):
    assert {language_code(each) for each in spellings} == {code}


@pytest.mark.parametrize("given", ["Klingon", "xx-BE", "-"])
def test_an_unknown_language_is_refused(given):
    with pytest.raises(UsageError, match="such as fr"):
        language_code(given)


def test_the_languages_are_those_of_whisper():
    from faster_whisper.tokenizer import _LANGUAGE_CODES

    assert sorted(NAMES) == sorted(_LANGUAGE_CODES)
    assert all(language_code(name) == code == language_code(code) for code, name in NAMES.items())
