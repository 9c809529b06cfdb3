import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whoagain.clustering.partition import (
    Constraints,
    best_expected_ari,
    expected_ari,
    partition,
    to_band,
    together,
)
from whoagain.records import UNKNOWN

seeds = st.integers(0, 2**32 - 1)


def all_partitions(length):
    found = [[0]]
    for _ in range(length - 1):
        found = [[*labels, new] for labels in found for new in range(max(labels) + 2)]
    return np.array(found)


def total(weights, labels):
    return (weights * together(labels, weights.shape[1])).sum()


@given(seeds, st.integers(2, 7), st.integers(1, 7), st.integers(0, 3))
def test_search_finds_the_best_partition_with_an_allowed_count(seed, length, fewest, slack):
    weights = to_band(np.random.default_rng(seed).normal(size=(length, length)))
    fewest = min(fewest, length)
    allowed = [p for p in all_partitions(length) if fewest <= p.max() + 1 <= fewest + slack]

    found = partition(weights, Constraints.on_count(length, fewest, fewest + slack))

    assert fewest <= len(set(found)) <= fewest + slack
    assert total(weights, found) == pytest.approx(max(total(weights, p) for p in allowed))


def test_search_matches_brute_force_on_ten_turns():
    partitions = all_partitions(10)
    later, earlier = np.tril_indices(10, -1)
    joined = (partitions[:, later] == partitions[:, earlier]).astype(np.float32)
    random = np.random.default_rng(0)
    for _ in range(30):
        truth = random.integers(3, size=10)
        matrix = np.where(truth[:, None] == truth, 0.5, -0.5) + random.normal(size=(10, 10))

        found = partition(to_band(matrix), Constraints.on_count(10, 1, 10))

        best = (joined @ matrix[later, earlier]).max()
        assert total(to_band(matrix), found) == pytest.approx(best, abs=1e-4)


@given(seeds, st.integers(3, 7), st.integers(2, 3))
def test_expected_ari_is_maximised(seed, length, count):
    same = to_band(np.random.default_rng(seed).uniform(0.05, 0.8, (length, length)))
    rivals = [p for p in all_partitions(length) if p.max() + 1 == count]

    listed = Constraints.on_count(length, count, count)
    # Naming the first speaker rules nothing out, but takes the search in place of the list.
    searched = Constraints(count, count, np.array([0] + [UNKNOWN] * (length - 1)), listed.changes)

    found = [expected_ari(same, best_expected_ari(same, each)) for each in (listed, searched)]

    best = max(expected_ari(same, each) for each in rivals)
    assert found == pytest.approx([best, best], abs=1e-5)


@given(seeds)
def test_known_labels_and_marked_changes_hold(seed):
    random = np.random.default_rng(seed)
    weights = to_band(random.normal(size=(30, 30)))[:, :6]
    known, changes = np.full(30, UNKNOWN), np.zeros(30, int)
    known[[3, 17, 25]] = 0, 1, 0
    changes[[8, 12]] = 1, -1

    found = partition(weights, Constraints(3, 3, known, changes))

    assert found[[3, 17, 25]].tolist() == [0, 1, 0]
    assert found[8] != found[7]
    assert found[12] == found[11]
    assert set(found) == {0, 1, 2}
