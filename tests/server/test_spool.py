"""No live call is lost to an outage or a kill, and none brings a forgotten caller back."""

import json
import random
import re
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from time import sleep

import pytest
from signals import sound
from support import CALLS
from websockets.sync.client import connect

import whoagain
from whoagain.linking.options import LinkOptions
from whoagain.server import limits
from whoagain.store.store import Store

from .conftest import running
from .test_live import answers_to, call, cut, pcm


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(limits, "RETRY_S", 0.02)
    for name in ("WHOAGAIN_VOICE_MODEL", "WHOAGAIN_TOKEN"):
        monkeypatch.delenv(name, raising=False)


@contextmanager
def moved_away(store):
    away = store.rename(store.with_name("away.db"))
    yield away
    away.rename(store)


@contextmanager
def locked(store):
    with closing(sqlite3.connect(store, isolation_level=None)) as db:
        db.execute("BEGIN EXCLUSIVE")
        yield


def spooled(store):
    return [*store.parent.glob("callers.db-spool/*/*")]


def until(condition):
    for _ in range(1200):
        if condition():
            return
        sleep(0.05)
    raise AssertionError("it never happened")


def live_ids(store):
    with Store(store) as opened:
        return sorted(row.call.id for row in opened.calls() if not row.call.path)


def forget(store, call_id):
    with Store(store) as opened:
        opened.forget(opened.call(call_id).caller)


def speak_until_known(line):
    line.send(pcm(sound("fri-1122")))
    assert next(each for each in map(json.loads, line) if each["speech_s"] >= 8)["caller"]


def hang_up(line):
    line.send("end")
    return [*map(json.loads, line)][-1]


@pytest.mark.parametrize("outage", [moved_away, locked])
def test_calls_through_an_outage_are_all_stored(serve, store, monkeypatch, outage):
    """Calls begin and end before, during and after it, in a seeded order."""
    server, voice, chance = serve(store), pcm(sound("fri-1122")), random.Random(7)
    steps = [n for n in range(6) for _ in range(3)]
    chance.shuffle(steps)
    lines, notes = {}, {}
    with ExitStack() as calls, ExitStack() as away, monkeypatch.context() as patch:
        parts = {n: cut(voice, len(voice) // 2 + 2) for n in steps}
        for at, n in enumerate(steps):
            if at == 3:
                patch.setattr(limits, "STORE_WAIT_S", 0.2)
                away.enter_context(outage(store))
            if at == len(steps) - 2:
                away.close()
                patch.undo()
            if n not in lines:
                lines[n] = calls.enter_context(call(server, call_id=n))
            if parts[n]:
                lines[n].send(parts[n].pop(0))
            else:
                notes[n] = hang_up(lines[n])["note"]

    until(lambda: not spooled(store))
    assert set(notes.values()) == {"", "the store does not answer"}
    assert live_ids(store) == [*"012345"]
    assert len({server.store.call(n).speech_s for n in "012345"}) == 1


def test_the_spool_is_private_and_outlasts_the_server(store):
    with ExitStack() as away:
        with running(store) as server:
            away.enter_context(moved_away(store))
            answers_to(server, [pcm(sound("fri-1122"))], call_id="a", number="+12125550100")
            answers_to(server, [pcm(sound("mon-1430"))], consent="no", number="+12125550199")
            assert "whoagain_live_spooled 2.0" in server.client.get("/metrics").text
        files = spooled(store)
        assert {path.stat().st_mode & 0o077 for path in [*files, *files[0].parents[:2]]} == {0}
        refusal = min((json.loads(path.read_text()) for path in files), key=lambda a: a["consent"])
        assert (refusal["voice"], refusal["number"]) == (None, None)

    with running(store) as server:
        until(lambda: not spooled(store))
        assert server.store.call("a").caller == server.store.call("mon-0912").caller
        assert server.store.call("a").call.number == "2125550100"
    assert live_ids(store) == ["a"]
    assert [*(store.parent / "callers.db-spool").iterdir()] == []


def test_a_killed_server_loses_no_call(serve, store):
    command = [sys.executable, "-m", "whoagain", "serve", "--store", store, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://(127.0.0.1:\d+)", server.stderr.readline())[1]
            with connect(f"ws://{address}/v1/live?call_id=a", proxy=None, open_timeout=60) as line:
                speak_until_known(line)
                with running(store):  # which leaves the call of a living server alone
                    pass
                server.kill()
        finally:
            server.kill()
    assert live_ids(store) == []

    serve(store)

    until(lambda: not spooled(store))
    assert live_ids(store) == ["a"]


@pytest.mark.parametrize(("forgotten", "kept"), [("mon-0912", []), ("tue-1005", ["a"])])
@pytest.mark.parametrize("is_spooled", [False, True])
def test_only_the_call_of_a_forgotten_caller_is_dropped(serve, store, forgotten, kept, is_spooled):
    with call(serve(store), call_id="a") as line:
        speak_until_known(line)
        if is_spooled:
            with moved_away(store) as away:
                hang_up(line)
                forget(away, forgotten)
        else:
            forget(store, forgotten)
            hang_up(line)

    until(lambda: not spooled(store))
    assert live_ids(store) == kept


def test_a_forget_just_before_the_write_still_counts(serve, store, monkeypatch):
    server = serve(store)
    add = server.store.add

    def late(given, *rest):
        if given.consent:
            forget(store, "mon-0912")
        return add(given, *rest)

    monkeypatch.setattr(server.store, "add", late)
    answers_to(server, [pcm(sound("fri-1122"))])

    assert live_ids(store) == []


def test_a_call_that_could_not_be_compared_before_a_forget_is_dropped(serve, store):
    server = serve(store)
    with moved_away(store) as away:
        answers_to(server, [pcm(sound("fri-1122"))], call_id="before")
        forget(away, "mon-0912")
        answers_to(server, [pcm(sound("mon-1430"))], call_id="after")

    until(lambda: not spooled(store))
    assert live_ids(store) == ["after"]


def test_a_refusal_keeps_the_recording_of_the_call_out(serve, tmp_path):
    server = serve(tmp_path / "new.db", options=LinkOptions("builtin"))
    with call(server, call_id="a", consent="no") as line:
        until(lambda: [*tmp_path.glob("new.db-spool/*/*.json")])
        (file,) = tmp_path.glob("new.db-spool/*/*.json")
        began = datetime.fromisoformat(json.loads(file.read_text())["time"])
        hang_up(line)

    added = server.store.add(whoagain.Call("a", CALLS / "fri-1122.wav", time=began))

    assert added.note == "no consent"


def test_a_new_store_keeps_live_calls_with_the_chosen_model(serve, tmp_path):
    server = serve(tmp_path / "new.db", options=LinkOptions("builtin"))

    answers_to(server, [pcm(sound("fri-1122"))], call_id="a")

    assert server.store.call("a").caller == "caller-0001"


def test_a_damaged_file_does_not_stop_the_server(serve, store, caplog):
    (left := store.parent / "callers.db-spool" / "whoagain-spool-1").mkdir(parents=True)
    for name in ("a.json", ".whoagain-1.tmp"):
        (left / name).write_text('{"id": ')

    serve(store)

    assert spooled(store) == []
    assert "damaged" in caplog.text


def test_a_spool_that_cannot_be_made_is_refused_at_the_start(run, store):
    done = run("serve", "--store", store, "--port", "0", "--spool", store / "spool")

    assert done.code != 0
    assert "--spool" in done.err
