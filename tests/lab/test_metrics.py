from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from whoagain.lab.metrics import (
    b_cubed,
    bootstrap_margins,
    calibration_error,
    equal_error_rate,
    false_links,
    log_ratio_cost,
    score,
)

labellings = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=12).map(
    lambda pairs: np.array(pairs).T
)


@given(labellings)
def test_accuracy_is_under_the_best_mapping(both):
    true, predicted = both
    best = max(np.mean(np.array(order)[predicted] == true) for order in permutations(range(4)))

    assert score(true, predicted).accuracy == pytest.approx(best)


@given(labellings)
def test_ari_equals_scikit_learns(both):
    assert score(*both).ari == pytest.approx(adjusted_rand_score(*both))


def test_scores_add_up():
    first = score(np.array([0, 1, 0, 1]), np.array([0, 0, 0, 1]), np.array([1, 7, 1, 1]))
    total = first + score(np.array([0, 1]), np.array([0, 0]))

    assert first.word_accuracy == pytest.approx(7 / 10)
    assert total.accuracy == pytest.approx(4 / 6)
    assert total.change_f1 == pytest.approx(2 * 1 / (4 + 1))
    assert (total.count_exact, total.count_error) == (0.5, 0.5)


def test_calibration_error_is_the_gap_in_each_bin():
    stated = np.repeat([0.25, 0.95], 4)
    right = np.array([1, 0, 0, 0, 1, 1, 1, 0], bool)

    assert calibration_error(stated, right) == pytest.approx((0 + 0.2) / 2)


def test_the_bootstrap_margin_is_near_the_normal_one():
    true = np.array([0, 1])
    scores = [score(true, true), score(true, np.zeros(2, int))] * 200

    assert bootstrap_margins(scores)[0] == pytest.approx(1.96 * 0.25 / 20, rel=0.15)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=20))
def test_b_cubed_follows_its_definition(labels):
    true, predicted = np.array(labels).T
    precision = np.mean([np.mean(true[predicted == p] == t) for t, p in labels])
    recall = np.mean([np.mean(predicted[true == t] == p) for t, p in labels])

    assert b_cubed(true, predicted) == pytest.approx((precision, recall))


def test_false_links_count_people_not_pairs():
    assert false_links(np.array([0, 0, 0, 1, 1, 2, 3]), np.array([0, 0, 0, 0, 0, 0, 2])) == 2


def test_error_rates_of_two_gaussians():
    same = np.arange(40_000) % 2 == 0
    values = np.random.default_rng(0).normal(np.where(same, 1, -1))

    assert equal_error_rate(values, same) == pytest.approx(0.159, abs=0.005)
    assert log_ratio_cost(0 * values, same) == pytest.approx(1)
    true_ratios = log_ratio_cost(2 * values, same)
    assert true_ratios < min(log_ratio_cost(slope * values, same) for slope in (1, 4))
