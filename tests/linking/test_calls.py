from datetime import datetime, timedelta

import pytest

from whoagain import Call
from whoagain.linking.calls import CallFile, files_of, is_callback, is_transfer, speaking_legs
from whoagain.records import Skipped

START = datetime(2025, 5, 1, 9)


@pytest.mark.parametrize(
    ("duration_s", "later_s", "transfer", "callback"),
    [
        (60, 30, True, True),
        (60, 62, True, True),
        (60, 63, False, True),
        (60, 3660, False, True),
        (60, 3661, False, False),
        (None, 1, False, True),  # nothing says when the first one ended
        (60, 0, False, False),  # a table that has only dates
    ],
)
def test_the_pause_makes_a_transfer_or_a_call_back(duration_s, later_s, transfer, callback):
    earlier = Call("a", None, time=START, duration_s=duration_s)
    later = Call("b", None, time=START + timedelta(seconds=later_s))

    assert (is_transfer(earlier, later), is_callback(earlier, later)) == (transfer, callback)


def test_one_rows_refusal_holds_for_every_row_of_its_file(tmp_path):
    refused, other = tmp_path / "a.wav", tmp_path / "b.wav"
    calls = [Call("1", refused), Call("2", refused, consent=False), Call("3", other)]

    assert files_of(calls, None) == [*[Skipped("no consent")] * 2, CallFile.at(other)]


def test_the_first_leg_with_enough_speech_speaks_for_its_call():
    legs, speech_s = [[0, 1], [2, 3], [4]], {0: 12, 1: 50, 2: 3, 3: 8}

    assert speaking_legs(legs, speech_s) == {0: [0, 1], 3: [2, 3]}
