"""Decisions, erasure and identification, on SYNTHETIC embeddings."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from signals import tone, write
from support import pattern

from whoagain import Call, InputError, UsageError, WhoagainError
from whoagain.embedding.models import load_voice_model
from whoagain.records import Embedding
from whoagain.store.db.database import Database
from whoagain.store.db.rows import read_settings
from whoagain.store.encoder import calibration_of
from whoagain.store.identities import Identity, assign_ids
from whoagain.store.queries import NotStoredError
from whoagain.store.store import Policy, Store

MODEL = load_voice_model("builtin")
WIDTH = 173
NOW = datetime.now(timezone(timedelta(hours=-5))).replace(microsecond=0)
IDS = ["a1", "a2", "a3", "b1", "b2", "c1"]


def voice(call_id):
    """The letters are who speaks."""
    speakers = (np.random.default_rng(ord(each)) for each in call_id if each.isalpha())
    vector = sum(each.normal(size=WIDTH) for each in speakers)
    vector += np.random.default_rng([*call_id.encode()]).normal(0, 0.4, WIDTH)
    vector = (vector / np.linalg.norm(vector)).astype(np.float32)
    return Embedding(vector, MODEL.encoder.stamp, 10.0)


def add(store, call_id, days_ago=None, **details):
    time = NOW - timedelta(days=days_ago) if days_ago else None
    return store.add(Call(call_id, None, time=time, **details), voice(call_id))


def callers(store):
    return [row.caller for row in store.calls()]


@pytest.fixture
def filled(store):
    for place, call_id in enumerate(IDS):
        add(store, call_id, 10 * (place + 1), transcript=f"words of {call_id}")
    store.relink()
    assert pattern(callers(store)) == "AAABBC"
    return store


def test_identify_and_provisional_calls(filled):
    a = filled.call("a1").caller
    known = filled.identify(voice("a9"))

    assert (known.answer, known.caller, len(known.runners_up)) == ("known", a, 2)
    assert [row.call.id for row in known.history] == ["a3", "a2", "a1"]
    assert known.history[0].call.time.utcoffset() == timedelta(hours=-5)
    assert filled.identify(voice("d1")).answer == "new"
    assert filled.identify(voice("ab1")).caller in (None, a, filled.call("b1").caller)

    # A match that no link has confirmed leaves the profile alone.
    assert add(filled, "aad4").provisional
    assert filled.call("aad4").caller == a
    assert filled.identify(voice("a9")).candidates == known.candidates
    newcomer = add(filled, "e1")
    assert filled.identify(voice("e2")).caller == newcomer.caller
    assert add(filled, "e1") == newcomer

    filled.relink()
    assert filled.call("e1").caller == newcomer.caller
    assert not any(row.provisional for row in filled.calls())
    with pytest.raises(WhoagainError, match="store reembed"):
        filled.identify(replace(voice("a9"), encoder="another"))
    with filled.database.reading() as db:
        assert calibration_of(read_settings(db)) == MODEL.calibration


def test_a_stranger_on_the_same_line_is_not_a_small_stores_only_caller(store):
    for call_id in ("abx1", "abx2"):  # ab is the person, and x the line
        add(store, call_id)
    store.relink()

    assert store.identify(voice("abx3")).answer == "known"
    assert store.identify(voice("cdx1")).answer != "known"


def test_decisions_outlive_a_link_and_can_be_undone(filled):
    before = callers(filled)
    a, b, c = before[0], before[3], before[5]

    filled.merge(c, a)
    assert callers(filled) == [c, c, c, b, b, c]
    assert filled.caller(a).former_ids == (a,)
    filled.undo()
    assert callers(filled) == before

    merge = filled.merge(a, b)
    filled.split(a, "a3")  # the later decision holds where the two clash
    add(filled, "d1")
    filled.relink()
    assert pattern(callers(filled)) == "AABAACD"
    assert filled.caller(b).id == a
    filled.undo(merge.number)
    assert pattern(callers(filled)) == "AABCCDE"
    filled.undo()
    assert callers(filled)[:6] == before

    filled.different("b1", "b2")
    filled.same("b2", "c1")
    assert pattern(callers(filled)) == "AAABCCD"
    assert filled.call("b1").maybe_caller is None
    with pytest.raises(UsageError, match="not one of"):
        filled.split(a, "c1")
    with pytest.raises(NotStoredError, match="no decision 1 to undo"):
        filled.undo(1)


def test_names_stay_and_keep_people_apart(filled):
    a = filled.call("a1").caller
    filled.name(a, "Ann")
    split = filled.split("ann", "a3")
    filled.name(filled.call("a3").caller, "Her twin\0")
    filled.undo(split.number)
    assert [row.call.id for row in filled.caller("her twin\ufffd").calls] == ["a3"]
    assert filled.caller("Ann").id == a

    filled.name(a, "Anne")
    filled.undo()
    filled.merge(filled.call("c1").caller, "Ann")
    assert (filled.call("c1").caller, filled.caller(a).name) == (a, "Ann")


def test_a_doubt_is_asked_until_it_is_answered(filled):
    add(filled, "adefghi1")
    filled.relink()
    first = filled.doubts(1)[0]
    filled.different(first.call.ref, first.other.ref)

    asked = [{each.call.ref, each.other.ref} for each in filled.doubts()]
    assert {first.call.ref, first.other.ref} not in asked
    assert first.probability < 0.99


def files_of(store, request):
    if store.database.file:
        return b"".join(each.read_bytes() for each in store.database.file.parent.iterdir())
    with store.database.reading() as db:
        db.exec_driver_sql("CHECKPOINT")
        oid = db.exec_driver_sql("SELECT oid FROM pg_database WHERE datname = current_database()")
        folder = request.getfixturevalue("postgresql") / "data" / "base" / str(oid.scalar())
    return b"".join(each.read_bytes() for each in folder.iterdir())


def test_forget_leaves_nothing_and_holds(filled, where, request):
    a, c = filled.call("a1").caller, filled.call("c1").caller
    filled.name(c, "Cecilia Quist")
    filled.name(a, "Annabel Quist")
    filled.merge(a, c)
    exported = filled.export(a)
    assert len(exported["voiceprints"]) == 4
    assert [each["action"] for each in exported["audit"]] == ["export"]
    assert '"vector"' not in json.dumps(exported)
    assert filled.export(a, True)["voiceprints"][0]["vector"] == voice("a1").vector.tolist()
    traces = [voice(each).vector.tobytes()[:32] for each in ("a1", "a2", "a3", "c1")]
    traces += [b"Annabel Quist", b"Cecilia Quist", b"words of a1"]
    assert all(each in files_of(filled, request) for each in traces)
    with filled.database.writing() as db:
        db.exec_driver_sql("ANALYZE")  # which PostgreSQL also does unasked

    with Store(where) as other:
        assert other.identify(voice("a9")).caller == a
        receipt = filled.forget("Annabel Quist")
        left = other.identify(voice("a9"))
        assert left.answer == "new"
        assert [each.caller for each in left.candidates] == [filled.call("b1").caller]

    held = files_of(filled, request)
    assert not any(each in held for each in traces)
    assert voice("b1").vector.tobytes() in held
    assert (receipt.calls, receipt.voiceprints, receipt.decisions) == (4, 4, 3)
    assert add(filled, "a1", 10).note == "forgotten"
    assert add(filled, "d1").caller not in (a, c)
    with pytest.raises(NotStoredError, match="has been erased"):
        filled.caller(c)


def test_an_erasure_that_is_cut_short_is_finished_by_the_next_run(filled, monkeypatch, caplog):
    def no_room(store, patience_s):
        raise InputError(store.name, "the disk is full")

    scrubs = []
    monkeypatch.setattr(Database, "scrub", no_room)
    assert filled.forget(filled.call("c1").caller).pending.endswith("files: the disk is full")
    filled.tidy()
    assert len(filled.calls()) == 5
    assert "still in the database's files" in caplog.text
    monkeypatch.setattr(Database, "scrub", lambda store, patience_s: scrubs.append(store))
    filled.tidy()
    filled.tidy()

    assert len(scrubs) == 1


def test_retention_goes_by_call_date_and_yields_to_a_hold(filled):
    filled.set_policy(Policy(25, "explicit consent", legal_hold=True))
    assert len(filled.calls()) == 6
    with pytest.raises(WhoagainError, match="legal hold"):
        filled.forget(filled.call("a1").caller)
    assert filled.add(replace(filled.call("a1").call, consent=False)).caller

    filled.set_policy(Policy(25))
    assert [row.call.id for row in filled.calls()] == ["a1", "a2"]
    assert add(filled, "d1", 30).note == "past the retention period"
    assert filled.audit_log()[-1].detail["voiceprints"] == 4


@pytest.fixture
def recorded(store, tmp_path):
    """A call with a file, which is in the store."""
    call = Call("7", write(tmp_path / "7.wav", tone(1, 300)), time=NOW - timedelta(days=30))
    store.add(call, voice("a1"))
    return call


@pytest.mark.parametrize("known_by", ["its path", "its sound", "its id and time"])
def test_any_one_hash_keeps_a_forgotten_call_out(store, recorded, known_by):
    store.forget(store.call("7").caller)
    elsewhere = recorded.path.with_name("other.wav")
    again = {
        "its path": lambda: Call("8", write(recorded.path, tone(1, 400))),
        "its sound": lambda: Call("8", recorded.path.rename(elsewhere)),
        "its id and time": lambda: Call("7", None, time=recorded.time.astimezone(UTC)),
    }[known_by]()

    assert store.add(again, voice("a1")).note == "forgotten"
    assert store.add(Call("7", None, time=NOW), voice("b1")).caller  # an id alone may repeat


def test_an_expired_recording_stays_out_but_its_name_is_free(store, recorded):
    store.set_policy(Policy(25))
    copy = recorded.path.rename(recorded.path.with_name("copy.wav"))

    assert store.add(Call("copy", copy), voice("a1")).note == "past the retention period"
    assert store.add(Call("7", write(recorded.path, tone(1, 400))), voice("b1")).caller


def test_an_unsure_call_is_no_candidate_until_it_is_named(filled):
    def candidates():
        return {each.caller for each in filled.identify(voice("bc2")).candidates}

    before = candidates()
    torn = add(filled, "bc1")

    assert torn.maybe_caller in before
    assert candidates() == before
    filled.name(torn.caller, "Abe")
    assert candidates() == before | {torn.caller}


def test_ids_may_repeat_and_legs_may_come_apart(store):
    start = datetime(2025, 3, 1, 9, tzinfo=UTC)
    store.add(Call("7", None, time=start), voice("a1"))
    store.add(Call("7", None, time=start + timedelta(days=9)), voice("b1"))
    leg = store.add(Call("8", None, time=start + timedelta(minutes=2), linked_id="7"), voice("c1"))
    store.relink()

    assert (leg.leg_of, pattern(callers(store))) == ("7", "ABA")
    with pytest.raises(NotStoredError, match="give one of @1, @2"):
        store.call("7")


def test_a_short_or_mixed_call_poisons_nobody(store):
    for call_id in ("a1", "a2", "a3", "a4", "a5", "c1", "d1"):
        add(store, call_id)
    store.relink()
    a = store.call("a1").caller
    short = store.add(Call("short", None), replace(voice("b9"), speech_s=0.4))
    add(store, "ab1")
    add(store, "b1")
    store.relink()

    assert (short.caller, short.note) == (None, "less than 1 s of speech")
    assert store.call("b1").caller != a
    assert {store.call(f"a{n}").caller for n in range(1, 6)} == {a}
    assert store.identify(voice("b2")).caller != a


def test_threads_share_a_store(filled):
    def work(number):
        add(filled, f"a{number}")
        if number % 2:
            filled.relink()
        return filled.identify(voice("b9")).caller

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(10, 16))) == {filled.call("b1").caller}
    assert filled.caller(filled.call("a1").caller).call_count == 9


def test_a_merged_id_follows_its_calls_and_comes_back():
    identities = {1: Identity(), 2: Identity(), 3: Identity(merged_into=2, anchor=99)}
    ids, identities = assign_ids(
        {10: 0, 11: 0, 12: 0}, {10: 1, 11: 1, 12: 2}, identities, {}, {}, 4
    )
    assert (ids, identities[2].merged_into, identities[3].merged_into) == ({0: 1}, 1, 1)

    ids, _ = assign_ids(
        {10: 5, 11: 5, 12: 6}, dict.fromkeys((10, 11, 12), 1), identities, {}, {}, 4
    )
    assert ids == {5: 1, 6: 2}
