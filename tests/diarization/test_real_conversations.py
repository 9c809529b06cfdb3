"""Floors under the figures in docs/results.md, on enough real conversations to notice a break."""

from dataclasses import replace
from itertools import groupby

import pytest
from support import SHARED, needs_shared

import whoagain
from whoagain.lab.corpus import read_split, segments
from whoagain.lab.metrics import Score, numbered, score

DIALOGUES = SHARED / "data" / "dialogues"

pytestmark = needs_shared


def measured(talks, count_given=True):
    total = Score()
    for talk in talks:
        count = len(talk.speakers) if count_given else None
        rows = whoagain.label([row.text for row in talk.utterances], speakers=count).utterances
        total += score(*(numbered(r.speaker for r in each) for each in (talk.utterances, rows)))
    return total


def test_ten_turn_meeting_segments():
    pieces = segments(read_split(DIALOGUES / "mrda", "test"), 10)

    total = measured(pieces[::3])

    assert len(pieces) == 1664
    assert total.accuracy >= 0.70
    assert total.ari >= 0.30


# Map Task is unseen in training. It scores .68 with the count given, and a guess at the count
# splits the speakers of three of its sixteen talks, which costs .02.
@pytest.mark.parametrize(("corpus", "accuracy"), [("star", 0.97), ("maptask", 0.65), ("swda", 0.6)])
def test_whole_two_party_conversations_without_a_count(corpus, accuracy):
    total = measured(read_split(DIALOGUES / corpus, "test")[:16], count_given=False)

    assert total.accuracy >= accuracy
    assert total.count_exact >= 0.75


def test_french_calls_without_a_count():
    calls = read_split(SHARED / "data" / "french" / "simsamu.jsonl.gz", "test")

    total = measured(calls, count_given=False)

    assert total.accuracy >= 0.82
    assert total.count_exact >= 0.9


def test_a_prepared_speech_is_one_speaker():
    call = read_split(DIALOGUES / "earnings", "test")[0]
    turns = [list(rows) for _, rows in groupby(call.utterances, key=lambda row: row.speaker)]
    speech = replace(call, utterances=tuple(max(turns, key=len)))

    assert len(speech.utterances) > 40
    assert measured([speech], count_given=False).count_exact == 1
