import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whoagain.scoring.decision import NEW, decide


def decided(chances, new, proposed, speech_s):
    """What `chances` and `new` leave over belongs to callers who are not listed."""
    unlisted = np.log(max(1 - sum(chances) - new, 1e-12) / new)
    return decide(
        np.log([chances]) - np.log(new), np.array([unlisted]), np.array([proposed]), speech_s
    )


@pytest.mark.parametrize(
    ("chances", "new", "proposed", "speech_s", "answer"),
    [
        ([0.9, 0.05], 0.05, 0, 2, "known"),
        ([0.6, 0.35], 0.05, 0, 30, "unsure"),
        ([0.6, 0.05], 0.35, 0, 30, "unsure"),
        ([0.6, 0.05], 0.35, 0, None, "known"),
        ([0.6, 0.35], 0.05, 0, None, "unsure"),
        ([0.3, 0.1], 0.2, NEW, None, "new"),
        ([0.4, 0.1], 0.5, NEW, None, "unsure"),
        ([0.6, 0.2], 0.2, 0, 8, "unsure"),
        ([0.2, 0.1], 0.7, NEW, 2, "new"),
        ([0.2, 0.1], 0.5, NEW, 8, "new"),
        ([0.2, 0.1], 0.5, NEW, 4, "unsure"),
        ([0.4, 0.1], 0.5, NEW, 8, "unsure"),
        ([0.3, 0.1], 0.2, NEW, 8, "unsure"),
        ([0.9, 0.05], 0.05, NEW, 30, "unsure"),
    ],
)
def test_answers(chances, new, proposed, speech_s, answer):
    found = decided(chances, new, proposed, speech_s)

    assert found.answer(0) == answer
    assert found.posteriors[0] == pytest.approx([*chances, new])


@given(st.lists(st.floats(-30, 30), min_size=2, max_size=6), st.integers(NEW, 1))
def test_a_sure_answer_is_the_likeliest_and_its_rival_the_next(log_odds, proposed):
    found = decide(np.array([log_odds]), np.array([-np.inf]), np.array([proposed]), 10)
    posteriors = found.posteriors[0]

    assert posteriors.sum() == pytest.approx(1)
    assert found.is_unsure[0] or posteriors[proposed] == posteriors.max()
    others = [each for n, each in enumerate(posteriors[:-1]) if n != proposed]
    assert posteriors[found.rivals[0]] == max(others)
