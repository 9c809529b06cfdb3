import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CALLS

from whoagain.lab import metrics


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=20))
def test_b_cubed_follows_its_definition(labels):
    true, predicted = np.array(labels).T
    precision = np.mean([np.mean(true[predicted == p] == t) for t, p in labels])
    recall = np.mean([np.mean(predicted[true == t] == p) for t, p in labels])

    assert metrics.b_cubed(true, predicted) == pytest.approx((precision, recall))


def test_false_links_count_people_not_pairs():
    assert (
        metrics.false_links(np.array([0, 0, 0, 1, 1, 2, 3]), np.array([0, 0, 0, 0, 0, 0, 2])) == 2
    )


def test_error_rates_of_two_gaussians():
    same = np.arange(40_000) % 2 == 0
    values = np.random.default_rng(0).normal(np.where(same, 1, -1))

    assert metrics.equal_error_rate(values, same) == pytest.approx(0.159, abs=0.005)
    assert metrics.log_ratio_cost(0 * values, same) == pytest.approx(1)
    true_ratios = metrics.log_ratio_cost(2 * values, same)
    assert true_ratios < min(metrics.log_ratio_cost(slope * values, same) for slope in (1, 4))


def test_evaluate_measures_both_methods(run, tmp_path):
    voices = dict(zip(sorted(CALLS.iterdir()), "aabbca", strict=True))
    table = tmp_path / "calls.csv"
    table.write_text("path,speaker\n" + "".join(f"{path},{who}\n" for path, who in voices.items()))

    outcome = run("evaluate", table, "--voice-model", "builtin", "--json", "--analysis", tmp_path)

    paper, ours = map(json.loads, outcome.out.splitlines())
    assert (paper["recall"], ours["f1"], ours["equal_error_rate"]) == (0, 1, 0)
    assert "| default | 3 or 4     | 1        | 100%" in next(tmp_path.glob("*.md")).read_text()
    assert next(tmp_path.glob("*.png")).read_bytes().startswith(b"\x89PNG")
