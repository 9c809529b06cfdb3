"""What is erased leaves the database's files, or the receipt says why not yet. SYNTHETIC voices."""

import json
import sqlite3
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from threading import Event, current_thread

import pytest
from sqlalchemy import insert, update
from store.test_store import add, files_of, filled, voice  # noqa: F401
from support import CALLS

from whoagain import Call
from whoagain.store import scrubbing
from whoagain.store.db.database import Database
from whoagain.store.db.rows import DAY_S
from whoagain.store.db.schema import calls, watch_list
from whoagain.store.store import Policy, Store

TRACES = [voice("a1").vector.tobytes()[:32], b"words of a1"]


@pytest.fixture
def traces(filled, request, monkeypatch):  # noqa: F811
    """How many traces of the call a1 the files hold."""
    monkeypatch.setattr(scrubbing, "PATIENCE_S", 0.2)
    return lambda: sum(each in files_of(filled, request) for each in TRACES)


@contextmanager
def other_program(where, *statements):
    if where.startswith("postgresql"):
        connection = pytest.importorskip("psycopg").connect(where, autocommit=True)
    else:
        connection = sqlite3.connect(where, isolation_level=None)
        statements = ("PRAGMA journal_mode = WAL", *statements)
    with closing(connection):
        for each in statements:
            connection.execute(each)
        yield


ON_POSTGRESQL = {
    "an old snapshot": ("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1"),
    "a write elsewhere": ("BEGIN", "CREATE TEMPORARY TABLE other (x int)"),
    "a lock": ("BEGIN", "SELECT count(*) FROM calls"),
}


@pytest.mark.parametrize(
    ("where", "statements"),
    [
        pytest.param("sqlite", ("BEGIN", "SELECT count(*) FROM calls"), id="a reader in WAL mode"),
        *(pytest.param("postgresql", each, id=name) for name, each in ON_POSTGRESQL.items()),
    ],
    indirect=["where"],
)
def test_an_open_transaction_leaves_the_erasure_pending(where, statements, traces, run):
    with other_program(where, "SELECT count(*) FROM calls"):
        with other_program(where, *statements):
            outcome = run("forget", "caller-0001", "--yes", "--json", "--store", where)
            assert (outcome.code, traces()) == (1, 2)
            assert "transaction" in json.loads(outcome.out)["pending"]
            assert "still in the database's files" in run("callers", "list", "--store", where).err

        assert run("callers", "list", "--store", where).err == ""
        assert traces() == 0


@pytest.mark.parametrize("where", ["postgresql"], indirect=True)
def test_a_role_that_owns_no_table_leaves_the_erasure_to_the_owner(where, traces, run):
    objects = ("SCHEMA", "ALL TABLES IN SCHEMA", "ALL SEQUENCES IN SCHEMA")
    grants = (f"GRANT ALL ON {each} public TO clerk" for each in objects)
    with other_program(where, "DROP ROLE IF EXISTS clerk", "CREATE ROLE clerk LOGIN", *grants):
        outcome = run("forget", "caller-0001", "--yes", "--store", where.replace("tester", "clerk"))

    assert (outcome.code, traces()) == (1, 2)
    assert "pending: " in outcome.out
    assert "does not own" in outcome.out
    assert run("store", "policy", "--store", where).code == 0
    assert traces() == 0


def test_an_idle_connection_keeps_nothing(store, where, traces):
    with other_program(where, "SELECT count(*) FROM calls"):
        store.different("a1", "b1")  # so that SQLite's write-ahead log has their pages
        assert store.forget("caller-0001").pending is None
        assert traces() == 0


def test_an_expiry_is_rewritten_after_the_request_that_finds_it(store, traces, monkeypatch):
    store.set_policy(Policy(100))
    with store.database.writing() as db:
        aged = update(calls).where(calls.c.call_id == "a1")
        db.execute(aged.values(date_s=calls.c.date_s - 100 * DAY_S))
    threads, done, scrub = [], Event(), Database.scrub

    def noting_the_thread(database, patience_s):
        threads.append(current_thread())
        if len(threads) == 1:
            return "a transaction is open"
        assert scrub(database, 10) is None
        done.set()
        return None

    monkeypatch.setattr(Database, "scrub", noting_the_thread)
    monkeypatch.setattr(scrubbing, "DELAY_S", 0.01)

    assert "a1" not in [row.call.id for row in store.identify(voice("a9")).history]
    assert done.wait(60)
    assert current_thread() not in threads
    threads[-1].join(60)  # it still writes that no rewrite is due, and its journal comes and goes
    assert traces() == 0


def test_closing_finishes_what_a_request_left(where, traces):
    with Store(where) as store:
        store.add(Call("a1", None, time=store.call("a1").call.time, consent=False))

    assert traces() == 0


def test_no_decision_names_a_forgotten_caller(store, traces):
    a, b = store.call("a1").caller, store.call("b1").caller
    add(store, "a4")
    store.relink()
    store.undo(store.merge(a, b).number)
    store.different("a1", "b1")
    store.different("c1", "a1")
    store.different("b1", "c1")
    store.split(a, "a3", "a4")

    assert store.forget(a).decisions == 3
    assert [(each.kind, each.caller, each.together, each.apart) for each in store.decisions()] == [
        ("different", None, ("@4",), ("@6",)),
        ("split", None, ("@3", "@7"), ()),  # it still says that these two are one person
    ]
    store.undo()
    assert a not in [row.caller for row in store.calls()]


START = datetime(2025, 3, 1, 8, 59, 58, 250_000, UTC)
LIVE = Call("CA17", None, time=START)


def record_of(time, **details):
    return Call("CA17", CALLS / "mon-0912.wav", time=time, **details)


@pytest.mark.parametrize("note", ["forgotten", "no consent"])
def test_a_live_call_stays_out_though_its_record_has_another_clock(store, note):
    added = store.add(replace(LIVE, consent=note == "forgotten"), voice("a1"))
    if added.caller:
        store.forget(added.caller)
    near = [START + timedelta(seconds=each) for each in (-600, -3, 1.75, 4, 600)]
    unzoned = [datetime(2025, 3, 1, hour, 0, 2) for hour in (1, 9, 23)]

    for time in (*near, *unzoned):
        assert store.link([record_of(time)]).rows[0].note == note
    assert store.add(replace(LIVE, time=near[1], number="+441632960001")).note == note
    assert store.calls() == []

    # Ids repeat, so neither the id nor the time is enough.
    assert store.add(replace(LIVE, time=START + timedelta(minutes=21)), voice("b1")).caller
    assert store.add(replace(LIVE, id="CA18"), voice("b2")).caller
    assert store.link([record_of(near[1])], readmit=True).rows[0].caller


def test_a_record_without_consent_erases_its_live_call(store):
    store.add(LIVE, voice("a1"))
    store.add(replace(LIVE, time=START + timedelta(hours=1)), voice("b1"))
    store.link([record_of(START + timedelta(seconds=4), consent=False)])

    assert [row.ref for row in store.calls()] == ["@2"]


def test_an_unanswered_leg_with_a_blank_consent_does_not_bar_the_answered_one(store):
    calls = [replace(LIVE, consent=False), record_of(START + timedelta(seconds=20))]

    for _ in range(2):
        assert [row.caller for row in store.link(calls).rows][1] == "caller-0001"


def test_kept_columns_and_flags_are_exported_and_erased(filled, request):  # noqa: F811
    add(filled, "a4", columns={"queue": "billing\0", "site": "Leeds"})
    again = add(filled, "a4", columns={"site": "Harrogate"})
    with filled.database.writing() as db:
        db.execute(insert(watch_list).values(caller=1, reason="chargebacks", made_s=0, actor="me"))
    filled.merge("caller-0003", "caller-0001")
    exported = filled.export("caller-0003")

    assert again.call.columns == {"queue": "billing\ufffd", "site": "Harrogate"}
    assert again.call.columns in [each["columns"] for each in exported["calls"]]
    assert [each["reason"] for each in exported["watch_list"]] == ["chargebacks"]
    traces = (b"Harrogate", b"chargebacks")
    assert all(each in files_of(filled, request) for each in traces)

    filled.forget("caller-0003")
    assert not any(each in files_of(filled, request) for each in (*traces, b"Leeds"))
