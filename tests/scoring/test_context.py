from datetime import datetime, timedelta

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from whoagain import Call
from whoagain.parameters import CONTEXT
from whoagain.scoring.context_evidence import MISSING, _tf_idf, context_signals

SPEAKERS = np.repeat(np.arange(200), 3)
START = datetime(2025, 1, 1)


def telling_call(number, who):
    """Each part of its context gives its caller away."""
    time = START + timedelta(days=4 * who + number % 3, minutes=7 * who)
    return Call(str(number), None, number=f"555{who}", time=time, transcript=f"stop{who}")


@pytest.mark.parametrize("name", ["number", "recency", "time_of_day", "words"])
def test_the_most_telling_context_weighs_no_more_than_its_cap(name):
    calls = [telling_call(*each) for each in enumerate(SPEAKERS.tolist())]

    ratios = context_signals(calls, SPEAKERS)[name].log_ratios(SPEAKERS, np.arange(len(calls)))

    cap = getattr(CONTEXT, f"{name}_cap")
    assert (ratios[MISSING], ratios.max()) == (0, cap)
    assert -cap <= ratios.min() < 0


def test_requests_are_weighted_as_scikit_learn_weights_them():
    texts = ["The bus, the BUS!", "", "the 61C to Forbes", "Où est le bus ?", "?", "a bus_stop", ""]
    theirs = TfidfVectorizer(token_pattern=r"\w+", sublinear_tf=True).fit_transform(texts)

    ours = _tf_idf(texts)

    assert (ours @ ours.T).toarray() == pytest.approx((theirs @ theirs.T).toarray())
