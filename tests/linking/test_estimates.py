"""What `link` says of its own errors, against the truth of SYNTHETIC embeddings."""

import logging

import numpy as np
import pytest

from whoagain import Call, LinkedCall
from whoagain.embedding.models import SHIPPED_FOLDER
from whoagain.lab.metrics import false_links
from whoagain.lab.voice.evaluation import labels
from whoagain.linking.callers import cluster_callers
from whoagain.linking.estimates import Estimate, report_estimate
from whoagain.linking.result import rows_of
from whoagain.linking.verdicts import verdicts
from whoagain.records import Embedding
from whoagain.scoring.calibration import Calibration

CALIBRATION = Calibration.load(SHIPPED_FOLDER / "neural.json")
SPEAKERS = np.repeat(np.arange(300), [3] * 100 + [1] * 200)


def linked(noise, speakers=SPEAKERS, rate=0.02):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(300, 192))[speakers]
    vectors += random.normal(0, noise, vectors.shape)
    embeddings = [Embedding(each / np.linalg.norm(each), "synthetic", 5.0) for each in vectors]
    found = verdicts(*cluster_callers(embeddings, CALIBRATION, rate))
    rows = [LinkedCall(Call(str(n), None), speech_s=5.0) for n in range(len(found))]
    return rows_of(rows, [[n] for n in range(len(rows))], dict(enumerate(found)))


@pytest.mark.parametrize("noise", [0.7, 1.4, 1.6])
def test_the_estimates_are_near_the_truth(noise):
    rows = linked(noise)
    true, groups = labels(rows, SPEAKERS.tolist())
    false = false_links(true, groups)

    estimate = Estimate.of(rows, 0.02)

    assert estimate.false_link_rate == pytest.approx(false / 300, abs=0.025)
    assert estimate.recall == pytest.approx((499 - groups.max() - false) / 200, abs=0.15)


def test_low_recall_is_explained_and_a_few_callers_get_no_estimate(caplog):
    caplog.set_level(logging.INFO, "whoagain")

    report_estimate(linked(0.7, SPEAKERS[:20]), 0.02, "builtin")
    assert not caplog.text
    report_estimate(linked(0.7), 0.02, "builtin")
    assert "0.02 was asked" in caplog.text
    assert "because" not in caplog.text
    report_estimate(linked(1.6), 0.02, "builtin")
    assert "because the built-in encoder is weaker" in caplog.text
    assert "5.0 s of speech or less" in caplog.text
