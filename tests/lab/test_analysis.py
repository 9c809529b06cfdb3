from types import SimpleNamespace

import numpy as np
import pytest

from whoagain.lab.analysis import correlation_table
from whoagain.lab.evaluation import Scored
from whoagain.records import Utterance


def test_a_model_that_follows_speakers_is_correct_and_not_confused():
    random = np.random.default_rng(0)
    truth = np.array([0, 0, 1, 1])
    rows = [Utterance(text) for text in "abcd"]

    def segment():
        same = np.where(truth[:, None] == truth, 0.7, 0.3) + random.normal(0, 0.1, (4, 4))
        window = SimpleNamespace(same=same.astype(np.float32))
        return Scored(rows, truth, SimpleNamespace(windows=[window]), None)

    def unrelated_meanings(texts):
        return random.normal(size=(len(texts), 8)).astype(np.float32)

    correctness, confusion, _ = correlation_table(
        [segment() for _ in range(200)], unrelated_meanings
    )

    assert float(correctness["Accuracy"].split()[1]) > 0.95
    assert float(confusion["Accuracy"].split()[1]) == pytest.approx(0.5, abs=0.08)
    assert 0 < float(correctness["p of Student's t"].split()[1]) < 1e-100
