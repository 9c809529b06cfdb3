import numpy as np
import pytest
from scipy.special import expit

from whoagain import Utterance
from whoagain.diarization.evidence import timing_log_ratios


@pytest.fixture
def talk():
    """Where the speaker changes, and a calibrated but unsure guess at that."""
    random = np.random.default_rng(0)
    changes = random.random(600) < 0.5
    return changes, expit(2 * random.normal(np.where(changes, 1, -1)))


def timed(gaps):
    starts = np.cumsum(np.asarray(gaps) + 2)
    return [Utterance("words", None, start, start + 2) for start in starts.round(3)]


def test_rows_that_all_abut_say_nothing(talk):
    assert timing_log_ratios(timed(np.zeros(600)), talk[1]) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("pause_means_change", [True, False])
def test_what_a_pause_means_is_learnt_from_the_file(talk, pause_means_change):
    changes, guesses = talk

    ratios = timing_log_ratios(timed(np.where(changes == pause_means_change, 1, 0)), guesses)

    assert ratios[1:][changes[1:]].min() > 1
    assert ratios[1:][~changes[1:]].max() < -1


def test_random_gaps_say_little(talk):
    gaps = np.random.default_rng(1).choice([0, 0.1, 0.4, 1], 600)

    assert np.abs(timing_log_ratios(timed(gaps), talk[1])).max() < 0.4


def test_rows_without_times_say_nothing(talk):
    assert not timing_log_ratios([Utterance("words")] * 600, talk[1]).any()


def test_two_sentences_of_one_cue_suggest_one_speaker():
    rows = [Utterance("Hello.", None, 0, None), Utterance("Come in.", None, None, 2)]

    ratios = timing_log_ratios([*rows, Utterance("Thanks.", None, 2, 3)], np.full(3, 0.5))

    assert ratios[1] < 0 < ratios[2]


def test_untimed_rows_of_a_partly_timed_file_say_nothing():
    cue = [Utterance("a", None, 9, None), Utterance("b"), Utterance("c", None, None, 12)]
    rows = [
        *timed([0, 1]),
        *[Utterance("words")] * 3,
        Utterance("d", None, 7),
        Utterance("e"),
        *cue,
    ]
    ratios = timing_log_ratios(rows, np.full(len(rows), 0.5))

    assert not ratios[2:8].any()
    assert (ratios[8:] < 0).all()
