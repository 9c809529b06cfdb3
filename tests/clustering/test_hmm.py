from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whoagain.clustering.hmm import HISTORIES, MOVES, PASS, RETURN, STAY, forward_backward, viterbi

seeds = st.integers(0, 2**32 - 1)


def weight_of(labels, before, moves, fits, presence):
    count = fits.shape[1]
    weight, history, current = fits[0, labels[0]] / (count * (count - 1)), 0, labels[0]
    for item, label in enumerate(labels[1:], 1):
        odds = moves[item, history]
        if label == current:
            weight *= odds[STAY]
        elif label == before:
            weight *= odds[RETURN] + (odds[PASS] if count == 2 else 0)
        else:
            spare = presence[item].sum() - presence[item, [current, before]].sum()
            weight *= odds[PASS] * presence[item, label] / spare
        weight *= fits[item, label]
        history = (2 * history + (label != current)) % HISTORIES
        if label != current:
            current, before = label, current
    return weight


@given(seeds, st.integers(2, 5), st.integers(2, 4))
def test_posterior_equals_the_sum_over_every_labelling(seed, length, count):
    random = np.random.default_rng(seed)
    moves = random.dirichlet(np.ones(MOVES), (length, HISTORIES))
    fits, presence = random.uniform(0.1, 1, (2, length, count))
    speakers, changes = np.zeros((length, count)), np.zeros(length)
    for first, before in permutations(range(count), 2):
        for rest in product(range(count), repeat=length - 1):
            labels = [first, *rest]
            weight = weight_of(labels, before, moves, fits, presence)
            speakers[np.arange(length), labels] += weight
            changes[1:] += weight * (np.diff(labels) != 0)
    whole = speakers[0].sum()

    posterior = forward_backward(moves, fits, presence)

    assert posterior.speakers == pytest.approx(speakers / whole, abs=1e-5)
    assert posterior.changes == pytest.approx(changes / whole, abs=1e-5)
    assert posterior.log_likelihood == pytest.approx(np.log(whole), abs=1e-4)


@given(seeds, st.integers(1, 6))
def test_best_path_matches_brute_force(seed, length):
    random = np.random.default_rng(seed)
    gains, change_gains = random.normal(size=(length, 3)), random.normal(size=length)

    def total(labels):
        return gains[range(length), labels].sum() + change_gains[1:] @ (np.diff(labels) != 0)

    best = max(map(total, product(range(3), repeat=length)))
    assert total(viterbi(gains, change_gains)) == pytest.approx(best)
