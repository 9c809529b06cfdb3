"""One id is one agent, and no agent passes for a repeat caller in silence. Calls are SYNTHETIC."""

import logging
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from signals import silence, sound, write
from support import CAMPLUSPLUS, needs_shared

import whoagain
from whoagain import Call, LinkedCall
from whoagain.linking.agents import warn_of_agents
from whoagain.linking.sides import caller_sides
from whoagain.parameters import ROLES
from whoagain.store import ingest
from whoagain.store.store import Store

ANN = [*map(sound, ("mon-0912", "wed-0847", "fri-1122"))]
BOB = [*map(sound, ("mon-1430", "thu-1618"))]
CAT = sound("tue-1005")


@pytest.fixture(autouse=True)
def only_warnings(caplog):
    caplog.set_level(logging.WARNING, "whoagain")


def stereo(path, caller, agent):
    return write(path, caller, np.concatenate([silence(len(caller) / 16_000), agent]))


def link(source, voice_model="builtin", **options):
    return whoagain.link(source, voice_model=voice_model, jobs=1, **options).calls


def test_no_run_gives_an_id_that_the_store_has_given(tmp_path):
    store = tmp_path / "calls.db"
    (first,) = link([stereo(tmp_path / "a.wav", CAT, ANN[0])], store=store)
    first.call.path.unlink()  # so that no agent can be known again
    with closing(sqlite3.connect(store)) as db, db:  # as the first release left it
        assert db.execute("DELETE FROM settings WHERE name = 'last_agent'").rowcount == 1
    (second,) = link([stereo(tmp_path / "b.wav", ANN[1], BOB[0])], store=store)
    with Store(store) as opened:
        opened.forget(second.caller)
        third = opened.add(Call("c", stereo(tmp_path / "c.wav", BOB[1], CAT)))

    assert [row.agent for row in (first, second, third)] == ["agent-01", "agent-02", "agent-03"]


def test_an_id_lasts_through_the_chunks_of_an_import(tmp_path, monkeypatch):
    monkeypatch.setattr(ingest, "CHUNK_CALLS", 2)
    monkeypatch.setattr(ROLES, "agent_partners", 2)  # the examples have only three voices
    pairs = zip([BOB[0], CAT, BOB[1]], ANN, strict=True)
    calls = [stereo(tmp_path / f"{n}.wav", *pair) for n, pair in enumerate(pairs)]

    rows = link(calls, store=tmp_path / "calls.db")

    assert [row.agent for row in rows] == ["agent-01"] * 3


def test_samples_share_no_name_with_each_other_or_with_another_agent(tmp_path):
    write(tmp_path / "team" / "ann" / "hello.wav", ANN[1])
    write(tmp_path / "team" / "bob" / "hello.wav", BOB[1])
    calls = [stereo(tmp_path / "a.wav", CAT, ANN[0]), stereo(tmp_path / "b.wav", CAT, BOB[0])]

    named = [link([call], agents=tmp_path / "team")[0].agent for call in calls]
    (other,) = link(calls[1:], agents=write(tmp_path / "agent-01.wav", ANN[1]))

    assert (named, other.agent) == (["ann/hello", "bob/hello"], "agent-02")


@pytest.mark.parametrize("known_by", ["a sample", "other calls"])
def test_recordings_of_an_agent_alone_are_pointed_out(tmp_path, caplog, known_by):
    calls = [write(tmp_path / "alone.wav", ANN[2]), write(tmp_path / "caller.wav", BOB[1])]
    if known_by == "a sample":
        link(calls, mono="caller", agents=write(tmp_path / "Ann.wav", ANN[0]))
    else:
        calls += [
            stereo(tmp_path / "a.wav", BOB[0], ANN[0]),
            stereo(tmp_path / "b.wav", CAT, ANN[1]),
        ]
        link(calls, mono="caller")

    assert "calls whose caller sounds like an agent: 1 (alone.wav)" in caplog.text


@needs_shared
def test_the_wrong_channel_is_pointed_out(tmp_path, caplog):
    for number, (caller, agent) in enumerate(zip([*BOB, CAT], ANN, strict=True)):
        stereo(tmp_path / f"{number}.wav", caller, agent)

    link(tmp_path, CAMPLUSPLUS, channel="left")
    assert not caplog.text
    link(tmp_path, CAMPLUSPLUS, channel="right")
    assert "repeat callers who may be agents" in caplog.text


def test_a_guess_is_marked_though_other_calls_are_plain():
    calls = [*({1: caller, 2: 100} for caller in range(3)), {1: 101, 2: 50}, {1: 101, 2: 50}]

    assert caller_sides(calls, layout="mixed").guessed == [False] * 3 + [True] * 2
    assert not any(caller_sides(calls, layout="channels").guessed)


@pytest.mark.parametrize(
    ("calls_each", "own_numbers", "agent", "caller_alone", "suspects"),
    [
        ([2, 1], False, None, False, 0),
        ([3, 1, 1], False, None, False, 1),
        ([3, 1, 1], False, None, True, 0),
        ([3, 1, 1], False, "agent-01", False, 0),
        ([9] * 20 + [1] * 10, False, None, False, 20),
        ([9] * 3 + [1] * 100, False, None, False, 0),
        ([6] + [1] * 100, True, "agent-01", True, 1),
    ],
)
def test_the_pattern_of_an_agents_calls(
    caplog, calls_each, own_numbers, agent, caller_alone, suspects
):
    rows = [
        LinkedCall(Call("", None, number=f"{caller}-{n * own_numbers}"), f"c{caller}", agent=agent)
        for caller, calls in enumerate(calls_each)
        for n in range(calls)
    ]
    warn_of_agents(rows, caller_alone)

    assert [record.args[0] for record in caplog.records] == [suspects] * bool(suspects)
