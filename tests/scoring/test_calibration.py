import numpy as np
import pytest
from scipy.special import logit

from whoagain.parameters import LINKAGE
from whoagain.scoring.calibration import Calibration, estimate_log_prior

CALIBRATION = Calibration(0.7, (0, 0, 0), (1, 0, 0), tail=0.05)


@pytest.mark.parametrize(("callers", "rate"), [(5, 0.02), (100, 0.02), (100, 0.05)])
def test_the_asked_share_of_new_callers_passes_the_threshold(callers, rate):
    """Against each caller, a stranger passes t with a chance of `tail * exp(-t)`."""
    ratios = np.log(CALIBRATION.tail / np.random.default_rng(0).random((20_000, callers)))

    passes = ratios.max(axis=1) >= CALIBRATION.threshold(callers, rate)

    assert passes.mean() == pytest.approx(rate, rel=0.15)


def test_a_link_needs_evidence_however_few_the_callers_and_loose_the_rate():
    assert CALIBRATION.threshold(1, 0.2) == LINKAGE.min_threshold > 0


def test_the_prior_is_the_share_of_pairs_that_match_or_else_one_match_an_item():
    plain = np.repeat([20.0, -20.0], [1000, 9000])

    assert estimate_log_prior(plain, 50) == pytest.approx(logit(0.1), abs=0.01)
    assert estimate_log_prior(np.zeros(1000), 50) == pytest.approx(logit(1 / 51))
