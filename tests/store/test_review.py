"""Searching, names, and changes that are refused because the reviewer saw something else."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from whoagain.formats.phones import parse_numbers, spellings
from whoagain.records import Call, Embedding
from whoagain.store.review import ChangedError, Review, version_of


@pytest.fixture
def three(store):
    """Three callers with a call each, from SYNTHETIC embeddings."""
    stamp = store.voice_model().encoder.stamp
    for number, vector in enumerate(np.eye(3, 173, dtype=np.float32), 6):
        call = Call(f"call-{number}", None, number=f"212555010{number}")
        store.add(call, Embedding(vector, stamp, 20))
    store.relink()
    callers = store.callers()
    assert len(callers) == 3
    return callers


def test_a_change_to_a_caller_who_has_changed_is_refused(store, three):
    first, second, third = three
    store.name(first.id, "Ada")
    store.merge(first.id, second.id)
    stale = Review(versions=[version_of(second)])

    for change in (
        lambda: store.forget(second.id, review=stale),
        lambda: store.export(second.id, review=stale),
        lambda: store.name(second.id, "Bo", review=stale),
        lambda: store.merge(third.id, second.id, review=stale),
        lambda: store.split(second.id, second.calls[0].ref, review=stale),
    ):
        with pytest.raises(ChangedError, match=rf"merged into Ada \({first.id}\), who has 2 calls"):
            change()
    with pytest.raises(ChangedError, match="now has 2 calls, not 1"):
        store.forget(first.id, review=Review(versions=[version_of(first)]))
    with pytest.raises(ChangedError, match="is now called Ada"):
        store.name(first.id, "Bo", review=Review(named=(first.id, "")))

    assert len(store.decisions()) == 2
    keys = [first.id, second.id, second.calls[0].ref]
    assert store.names([*keys, third.id, third.calls[0].ref]) == dict.fromkeys(keys, "Ada")
    assert [each.id for each in store.roster("+1 212 555 0107").callers] == [first.id]
    assert store.forget(third.id, review=Review("Ann", [version_of(third)])).calls == 1
    assert store.audit_log()[-1].actor == f"Ann via {store.actor}"


def test_of_two_answers_at_once_one_stands_and_the_other_is_told(store, three):
    with ThreadPoolExecutor() as pool:
        answers = [
            pool.submit(answer, *pair, review=Review(who, unanswered=pair))
            for answer, who, pair in (
                (store.same, "Ann", ("@1", "@2")),
                (store.different, "Bea", ("@2", "@1")),
            )
        ]

    (standing,) = store.decisions()
    (refusal,) = filter(None, (each.exception() for each in answers))
    who, what = {"same": ("Ann", "one person"), "different": ("Bea", "two people")}[standing.kind]
    assert standing.reviewer == who
    assert str(refusal).startswith(f"{who} has already said that these calls are by {what}")


@pytest.mark.parametrize(
    "ways",
    [
        ["+1 212 555 0106", "1-212-555-0106", "(212) 555-0106", "tel:+12125550106"],
        ["+44 113 496 0101", "0113 496 0101", "0044 113 4960101", "+44 (0)113 496 0101"],
    ],
)
def test_a_number_is_found_however_it_was_stored_and_typed(ways):
    for way in ways:
        (stored,) = parse_numbers({1: way}, "calls.csv").values()
        for typed in ways:
            assert any(each in stored for each in spellings(typed))
            assert not any(each in stored[:-1] + "9" for each in spellings(typed))
