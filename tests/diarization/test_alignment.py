"""Fitting words without times to SYNTHETIC speaker activity."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whoagain import Utterance
from whoagain.audio.vad import FRAME_S
from whoagain.diarization.alignment import align, is_heard, word_spans
from whoagain.diarization.segmentation import break_odds

QUESTION, ANSWER = "Which card would you like to replace?", "My debit card."


def activity_of(*turns, length_s=30):
    activity = np.zeros((round(length_s / FRAME_S), 2))
    for speaker, start_s, end_s in turns:
        activity[round(start_s / FRAME_S) : round(end_s / FRAME_S), speaker] = 1
    return activity


def aligned(rows, activity):
    """As in `label`, a new sentence is as likely to have a new speaker as not."""
    words = [word for row in rows for word in row.text.split() or [""]]
    opens_sentence = np.roll([word.endswith(("?", ".")) for word in words], 1)
    return align(rows, activity, np.where(opens_sentence, 0, break_odds(rows, None)))


def speakers(rows, activity):
    return "".join("AB"[each] for each in aligned(rows, activity).log_ratios.argmax(axis=1))


def test_words_keep_out_of_the_pause_that_their_row_swallows():
    rows = [Utterance(QUESTION, None, 0, 12), Utterance(ANSWER, None, 12, 20)]

    spans = aligned(rows, activity_of((0, 9, 11), (1, 12.5, 13.5))).spans

    assert spans[[0, 6, 7, 9], [0, 1, 0, 1]] == pytest.approx([9, 11, 12.5, 13.5], abs=0.1)


@pytest.mark.parametrize("drift_s", [-0.7, 0, 0.7])
def test_rows_that_drift_keep_their_speakers(drift_s):
    edges_s = np.array([2, 4.1, 5.2, 7.3]) + drift_s
    texts = (QUESTION, ANSWER, QUESTION)
    rows = [Utterance(text, None, *edges_s[n : n + 2]) for n, text in enumerate(texts)]

    found = speakers(rows, activity_of((0, 2, 4), (1, 4.2, 5.1), (0, 5.3, 7.3)))

    assert found == "A" * 7 + "B" * 3 + "A" * 7


def test_a_backchannel_that_was_not_written_takes_no_word():
    activity = activity_of((0, 1, 2), (1, 2.1, 2.4), (0, 2.5, 3.5))

    assert speakers([Utterance(QUESTION, None, 1, 3.5)], activity) == "A" * 7


def test_a_row_with_two_voices_changes_at_its_full_stop():
    row = Utterance(f"{QUESTION} {ANSWER}", None, 1, 5)

    assert speakers([row], activity_of((0, 1, 2.8), (1, 2.8, 4.6))) == "A" * 7 + "B" * 3


def test_stated_times_and_missing_ones_stay():
    timed = Utterance("Yes please.", None, 1, 2, word_times_s=((1, 1.4), (1.4, 2)))

    found = aligned([timed, Utterance("No times.")], activity_of((0, 5, 6)))

    assert found.spans[:2].tolist() == [[1, 1.4], [1.4, 2]]
    assert np.isnan(found.spans[2:]).all()
    assert not found.is_fitted.any()


def test_only_a_row_with_no_speech_near_is_unheard():
    times_s = [(1, 3), (3.4, 3.9), (4, 12), (20, 20.5), (None, None)]
    rows = [Utterance(QUESTION, None, *each) for each in times_s]

    heard = is_heard(rows, activity_of((0, 1, 3))[:, 0] > 0)

    assert heard.tolist() == [True, True, False, False, True]


moments = st.floats(0, 40)


@given(
    st.lists(st.tuples(st.integers(0, 12), moments, moments), min_size=1, max_size=6),
    st.lists(st.tuples(st.integers(0, 1), moments, moments), max_size=6),
)
def test_any_rows_and_turns_give_spans_near_their_rows(said, turns):
    rows = [Utterance("word " * count, None, start_s, end_s) for count, start_s, end_s in said]

    found, stated = aligned(rows, activity_of(*turns)), word_spans(rows)

    assert np.isfinite(found.log_ratios).all()
    assert (found.log_ratios.max(axis=1) == 0).all()
    assert (found.spans[:, 0] <= found.spans[:, 1]).all()
    assert stated.min() - 3.1 <= found.spans.min() <= found.spans.max() <= stated.max() + 3.1
