from datetime import datetime, timedelta

import numpy as np
import pytest

from whoagain import Call
from whoagain.parameters import CONTEXT
from whoagain.scoring.context_evidence import MISSING, context_signals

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
