"""Centring and whitening, on SYNTHETIC embeddings."""

import numpy as np
import pytest

from whoagain.records import Embedding
from whoagain.scoring.normalisation import Normaliser

WIDTH = 64
SPEAKERS = np.repeat(np.arange(300), 3)
STRANGERS = SPEAKERS[:, None] < SPEAKERS


def scores(lines, sure=None):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(300, WIDTH))[SPEAKERS] + lines
    vectors += random.normal(0, 0.3, vectors.shape)
    embeddings = [Embedding(each / np.linalg.norm(each), "synthetic", 10.0) for each in vectors]
    found = Normaliser.fitted(embeddings, SPEAKERS, sure).applied(embeddings).vectors
    return found @ found.T * np.sqrt(WIDTH)  # so that random directions score 0 ± 1


def test_strangers_score_zero_give_or_take_one_on_a_line_that_all_share():
    strangers = scores(np.ones(WIDTH))[STRANGERS]

    assert (strangers.mean(), strangers.std()) == pytest.approx((0, 1), abs=0.05)


def test_what_differs_among_one_callers_calls_counts_less():
    handsets = np.random.default_rng(1).choice([-1, 1], len(SPEAKERS))
    alike = handsets[:, None] == handsets

    def handset_gain(sure):
        found = scores(0.5 * np.outer(handsets, np.ones(WIDTH)), sure)
        return found[STRANGERS & alike].mean() - found[STRANGERS & ~alike].mean()

    assert handset_gain(SPEAKERS) < 0.2
    assert handset_gain(None) > 1
