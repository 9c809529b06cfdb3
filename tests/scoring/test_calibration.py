import numpy as np
import pytest
from scipy.special import logit

from whoagain.parameters import STRANGERS
from whoagain.scoring.calibration import Calibration, estimate_log_prior

CALIBRATION = Calibration(0.7, location=0.2, scale=0.03)


def strangers(count, width, kinds, seed=0):
    """SYNTHETIC. Voices of one kind share a part, as do those of one language."""
    shared = np.random.default_rng(9).normal(0, 0.7, (kinds, width)) * (kinds > 1)
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(count, width)) + shared[random.integers(kinds, size=count)]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("callers", "width", "kinds"), [(100, 64, 1), (1000, 192, 1), (1000, 192, 20)]
)
def test_the_threshold_keeps_new_callers_out_and_is_not_far_above_them(callers, width, kinds):
    known = strangers(callers, width, kinds)
    best = (strangers(3000, width, kinds, seed=1) @ known.T).max(axis=1)

    threshold = CALIBRATION.adapted(known, np.arange(callers), known).threshold(0.02)

    assert np.quantile(best, 0.98) < threshold < np.quantile(best, 0.98) + 0.15


def test_repeats_that_were_missed_are_not_taken_for_strangers():
    known = strangers(500, 192, 1)
    twice = np.vstack([known[:250]] * 2) + 0.5 * strangers(500, 192, 1, seed=1)
    twice /= np.linalg.norm(twice, axis=1, keepdims=True)

    threshold = CALIBRATION.adapted(twice, np.arange(500), twice).threshold(0.02)

    assert threshold < (twice[:250] * twice[250:]).sum(axis=1).min() / 1.5


def test_a_link_needs_evidence_however_few_the_callers_and_loose_the_rate():
    assert CALIBRATION.threshold(0.2) == pytest.approx(0.2 + 0.03 * STRANGERS.min_log_rarity)


def test_the_prior_is_the_share_of_pairs_that_match_or_else_one_match_an_item():
    plain = np.repeat([20.0, -20.0], [1000, 9000])

    assert estimate_log_prior(plain, 50) == pytest.approx(logit(0.1), abs=0.01)
    assert estimate_log_prior(np.zeros(1000), 50) == pytest.approx(logit(1 / 51))
