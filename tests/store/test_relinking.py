"""A store too large to link whole after each change, on SYNTHETIC embeddings."""

from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from threading import Event

import numpy as np
import pytest
from sqlalchemy import event, insert

from whoagain import Call, UsageError
from whoagain.embedding.models import load_voice_model
from whoagain.lab.metrics import numbered, pair_counts
from whoagain.parameters import RELINKING
from whoagain.records import Embedding
from whoagain.scoring import search
from whoagain.scoring.normalisation import Normaliser
from whoagain.store import encoder, index, privacy, relinking, snapshots
from whoagain.store.db import schema
from whoagain.store.db.database import Database
from whoagain.store.db.rows import columns_of, mark_changed, write_embedding
from whoagain.store.store import Policy, Store

STAMP = load_voice_model("builtin").encoder.stamp
WIDTH = 173
NOW = datetime.now(UTC)
CALLS_EACH = (6, 3, 2, 1, 1, 1, 1)


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    monkeypatch.setenv("WHOAGAIN_VOICE_MODEL", "builtin")
    monkeypatch.setattr(RELINKING, "whole_calls", 50)
    monkeypatch.setattr(relinking, "WRITTEN_CALLS", 100)
    monkeypatch.setattr(snapshots, "PAGE_CALLS", 120)
    monkeypatch.setattr(index, "PAGE_CALLERS", 30)
    monkeypatch.setattr(Database, "give_way", lambda _: None)


def voiced(who, take, blur=None):
    """Call `who.take`. Some are so blurred that their link is in doubt."""
    random = np.random.default_rng([who, take, 1])
    vector = np.random.default_rng(who).normal(size=WIDTH)
    vector += random.normal(0, blur or random.choice([0.5, 0.7, 2.2], p=[0.5, 0.4, 0.1]), WIDTH)
    time, number = NOW - timedelta(days=random.uniform(1, 100)), f"555{who}" if who % 2 else None
    voice = Embedding((vector / np.linalg.norm(vector)).astype(np.float32), STAMP, 10.0)
    return Call(f"{who}.{take}", None, time=time, number=number), voice


def clear(who):
    return voiced(who, 999, 0.3)[1]


def stock(store, people):
    """As an import leaves them before it links."""
    with store.database.writing() as db:
        encoder.adopt(db, STAMP, "builtin")
        for who in people:
            for take in range(CALLS_EACH[who % len(CALLS_EACH)]):
                call, voice = voiced(who, take)
                row = {"key": call.id, "whole": call.id, "date_s": call.time.timestamp()}
                row |= {"note": "", "failed": False, "speech_s": 10, "added_s": 0}
                row |= {"evidence": {}, "provisional": False, **columns_of(call)}
                added = db.execute(insert(schema.calls).returning(schema.calls.c.id), row)
                write_embedding(db, added.scalar_one(), voice)
        mark_changed(db, link_due=True)


def relink_whole(store):
    with store.database.writing() as db:
        relinking.ask_for_whole_link(db)
    store.relink()


def callers(store):
    return {row.call.id: row.caller for row in store.calls()}


@pytest.fixture
def large(store):
    stock(store, range(140))
    store.relink()
    return store


def work_of_requests(file, people, monkeypatch):
    """SQLite's instructions, in hundreds, and the voiceprints that were normalised."""
    work, applied = Counter(), Normaliser.applied

    def counted(normaliser, embeddings):
        work["voiceprints"] += len(embeddings)
        return applied(normaliser, embeddings)

    def watch(connection, _):
        connection.set_progress_handler(lambda: work.update(["instructions"]), 100)

    with Store(file, create=True) as store, monkeypatch.context() as patch:
        stock(store, range(people))
        store.set_policy(Policy(200))
        store.relink()
        store.identify(clear(0))
        patch.setattr(Normaliser, "applied", counted)
        event.listen(store.database._engine, "connect", watch)
        requests = {
            "answer": lambda n: store.different(f"{7 * n}.0", f"{7 * n}.1"),
            "identify": lambda n: store.identify(clear(7 * n)),
            "add": lambda n: store.add(*voiced(7 * n + 1, 9)),
            "link": lambda n: store.relink(),
            "undo": lambda n: store.undo(),
        }
        spent = Counter()
        for n in range(4):
            for name, request in requests.items():
                work.clear()
                request(n)
                spent.update({(name, kind): amount for kind, amount in work.items()})
    return spent


def test_ten_times_the_calls_take_no_more_work(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_REFITTED_CALLS", 0)
    small, large = (work_of_requests(tmp_path / f"{n}.db", n, monkeypatch) for n in (105, 1050))

    assert len(small) == 10
    assert {name: n for name, n in large.items() if n > 1.5 * small[name]} == {}


def change_at_random(store, random, takes):
    first, second = (store.call(f"@{row}") for row in random.integers(1, 300, 2))
    match random.choice(["add", "add", "add", "answer", "merge", "split", "name", "undo"]):
        case "add":
            store.add(*voiced(int(random.integers(160)), next(takes)))
        case "answer":
            for doubt in store.doubts(1):
                random.choice([store.same, store.different])(doubt.call.ref, doubt.other.ref)
        case "merge":
            store.merge(first.caller, second.caller)
        case "split":
            store.split(first.caller, first.ref)
        case "name":
            store.name(first.caller, f"Name {next(takes)}")
        case "undo":
            if standing := [each.number for each in store.decisions() if not each.undone]:
                store.undo(int(random.choice(standing)))
    store.relink()


def test_random_changes_by_two_processes_agree_with_a_whole_link(large, where, monkeypatch):
    random, takes = np.random.default_rng(0), count(10)
    monkeypatch.setattr(RELINKING, "changed_share", 10)
    relink_whole(large)
    first = callers(large)
    with Store(where) as other, monkeypatch.context() as patch:
        patch.delattr(relinking, "_relink_whole")
        for turn in range(60):
            with suppress(UsageError):
                change_at_random((large, other)[turn % 2], random, takes)
        with Store(where) as fresh:
            known = [
                [s.identify(clear(n)).caller for n in range(0, 160, 7)] for s in (other, fresh)
            ]
    rows, changed = {row.ref: row.caller for row in large.calls()}, callers(large)
    relink_whole(large)
    whole = {row.ref: row.caller for row in large.calls()}

    assert known[0] == known[1]
    assert pair_counts(numbered(whole.values()), numbered(rows.values())).f1 >= 0.99
    named = (ref for each in large.decisions() for ref in (*each.together, *each.apart))
    touched = {first.get(large.call(ref).call.id) for ref in named}
    kept = [changed[call] == caller for call, caller in first.items() if caller not in touched]
    assert sum(kept) >= max(0.98 * len(kept), 100)
    for each in large.decisions():  # the same of them hold, where two clash
        assert (
            numbered(rows[ref] for ref in (*each.together, *each.apart)).tolist()
            == numbered(whole[ref] for ref in (*each.together, *each.apart)).tolist()
        ) or each.undone
    counts = Counter(whole.values())
    assert {each.id: each.call_count for each in large.roster(limit=999).callers} == counts
    assert large.roster(limit=1).callers[0].call_count == max(counts.values())


def test_a_decision_moves_only_its_callers_and_is_undone_whole(large):
    before = callers(large)
    a, b = before["0.0"], before["7.0"]

    merge = large.merge(a, b)
    assert callers(large) == {call: a if id_ == b else id_ for call, id_ in before.items()}
    large.different("0.0", "7.0")  # the newer holds
    assert large.call("0.0").caller != large.call("7.0").caller
    large.undo()
    assert large.call("0.0").caller == large.call("7.0").caller
    large.undo(merge.number)
    assert callers(large) == before


def test_a_small_import_joins_its_callers_and_one_another(large, monkeypatch):
    monkeypatch.setattr(relinking, "RELINKED_CHANGES", 2)
    monkeypatch.delattr(relinking, "_relink_whole")
    before = callers(large)
    stock(large, [700])
    large.add(*voiced(0, 50, 0.5))
    large.relink()
    after = callers(large)

    assert after["0.50"] == before["0.0"]
    assert len({after[f"700.{take}"] for take in range(6)} - {*before.values()}) == 1
    assert after.items() > before.items()


def test_many_changes_link_the_whole_store_anew(large, monkeypatch):
    wholes, original = [], relinking._relink_whole
    monkeypatch.setattr(relinking, "_relink_whole", lambda db: wholes.append(original(db)))
    for batch in range(3):  # of 15 calls, and 31 may change
        assert not wholes
        stock(large, range(700 + 7 * batch, 707 + 7 * batch))
        large.relink()
    stock(large, [800])
    large.relink()

    assert len(wholes) == 1


def test_a_whole_link_holds_no_lock_and_yields_to_what_is_decided_meanwhile(
    large, where, monkeypatch
):
    before, original = callers(large), relinking._verdicts

    def interrupted(*arguments):
        monkeypatch.setattr(relinking, "_verdicts", original)
        found = original(*arguments)
        with Store(where, wait_s=0.1) as other:
            other.different("0.0", "0.1")
            other.same("7.0", "14.0")
            other.forget(before["21.0"])
            other.add(*voiced(28, 50, 0.5))
        return found

    monkeypatch.setattr(relinking, "_verdicts", interrupted)
    relink_whole(large)
    after = callers(large)

    assert after["0.0"] != after["0.1"]
    assert after["7.0"] == after["14.0"]
    assert before["21.0"] not in after.values()
    assert (after["28.50"], large.call("28.50").provisional) == (before["28.0"], False)


def test_a_link_that_is_killed_between_its_writes_is_finished_by_the_next(store, monkeypatch):
    def kill(_):
        raise KeyboardInterrupt

    stock(store, range(140))
    with monkeypatch.context() as patch:
        patch.setattr(Database, "give_way", kill)
        with pytest.raises(KeyboardInterrupt):
            store.relink()
    half = {call: id_ for call, id_ in callers(store).items() if id_}
    store.relink()
    done = callers(store)
    relink_whole(store)

    assert 100 <= len(half) < 200
    assert done.items() > half.items()
    assert all(done.values())
    assert callers(store) == done


@pytest.mark.parametrize("exact_callers", [10, 10_000], ids=["compressed", "exact"])
def test_another_processs_erasure_leaves_the_index_at_once_and_its_adaptation_soon(
    large, where, monkeypatch, exact_callers
):
    monkeypatch.setattr(search, "EXACT_CALLERS", exact_callers)
    gone, go_on, read = large.identify(clear(0)).caller, Event(), index.CallerIndex.read_in_pages
    old = large._indexes._index
    group = old._groups[int(gone.partition("-")[2])]
    with Store(where) as other:
        other.forget(gone)
    monkeypatch.setattr(index.CallerIndex, "read_in_pages", lambda db: go_on.wait() and read(db))
    try:
        assert gone not in [each.caller for each in large.identify(clear(0)).candidates]
        assert not old._search.profiles.vectors[group].any()
        newcomer = large.add(*voiced(900, 0, 0.5)).caller
        assert large.identify(clear(900)).caller == newcomer
    finally:
        go_on.set()
    large._indexes._renewal.join()

    assert not np.array_equal(
        large._indexes._index._search.normaliser.mean, old._search.normaliser.mean
    )
    assert large.identify(clear(900)).caller == newcomer


def test_a_long_expiry_is_many_short_writes_and_no_rewrite(large, monkeypatch):
    monkeypatch.setattr(privacy, "EXPIRED_AT_A_TIME", 40)
    monkeypatch.setattr(Database, "scrub", lambda *_: pytest.fail("rewritten in a request"))
    kept = {
        row.call.id for row in large.calls() if row.call.time > NOW - timedelta(days=50, hours=-1)
    }
    with large.database.writing() as db:
        mark_changed(db, retention_days=50)

    found = large.identify(clear(0))

    assert {row.call.id for row in found.history} <= kept == callers(large).keys()
    erased = [each.detail["calls"] for each in large.audit_log() if each.action == "expire"]
    assert (max(erased), sum(erased)) == (40, 300 - len(kept))
    large.close(finish=False)
