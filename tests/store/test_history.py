"""Small imports go by what the store has seen. The calls are SYNTHETIC."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from signals import seconds, silence, sound, write
from sqlalchemy import select
from store.test_store import files_of

import whoagain
from whoagain import Call
from whoagain.live import LiveSpeaker
from whoagain.parameters import ROLES
from whoagain.store import ingest
from whoagain.store.db.rows import read_settings
from whoagain.store.db.schema import agent_examples
from whoagain.store.queries import NotStoredError
from whoagain.store.store import Policy

ANN = [*map(sound, ("mon-0912", "wed-0847", "fri-1122"))]
BOB = [*map(sound, ("mon-1430", "thu-1618"))]
CAT = sound("tue-1005")
PROMPT = seconds(CAT, 0, 4)

on_sqlite = pytest.mark.parametrize("where", ["sqlite"], indirect=True)


@pytest.fixture
def stereo(tmp_path):
    def stereo(name, agent, caller):
        late = np.concatenate([silence(len(agent) / 16_000), caller])
        return Call(name, write(tmp_path / "calls" / f"{name}.wav", agent, late))

    return stereo


@pytest.fixture
def prompted(tmp_path):
    def prompted(name, speech, lead_s=0.3, **details):
        samples = np.concatenate([silence(lead_s), PROMPT, silence(0.5), speech])
        return Call(name, write(tmp_path / f"{name}.wav", samples), **details)

    return prompted


@pytest.fixture
def two_partners(monkeypatch):
    monkeypatch.setattr(ROLES, "agent_partners", 2)  # the examples have only three voices


def link(where, *calls, **options):
    """As a run of its own, which has nothing in memory."""
    return whoagain.link(calls, store=where, voice_model="builtin", jobs=1, **options).calls


def agent_vectors(store):
    with store.database.reading() as db:
        return db.scalars(select(agent_examples.c.vector)).all()


@pytest.mark.usefixtures("two_partners")
def test_later_calls_show_the_side_and_mend_a_guess(store, where, stereo, caplog):
    (first,) = link(where, stereo("a", ANN[0], BOB[0]))
    assert first.channel == 1  # the agent, since nothing says otherwise

    (second,) = link(where, stereo("b", ANN[1], CAT))
    assert (
        "whose agent had been taken for the caller, and that are read again: 1 (a)" in caplog.text
    )
    assert [(row.channel, row.agent) for row in store.calls()] == [(2, second.agent)] * 2
    with pytest.raises(NotStoredError, match="erased"):
        store.caller(first.caller)

    third = stereo("c", ANN[2], BOB[1])
    found = whoagain.identify(third.path, store=where)
    assert found.candidates == whoagain.identify(third.path, store=where, channel=2).candidates
    assert found.candidates[0].caller == store.call("a").caller
    assert [(row.channel, row.agent) for row in link(where, third)] == [(2, second.agent)]
    assert agent_vectors(store) == [None] * 3


@on_sqlite
@pytest.mark.usefixtures("two_partners")
def test_a_guess_that_somebody_has_named_is_left_alone(store, where, stereo):
    (first,) = link(where, stereo("a", ANN[0], BOB[0]))
    store.name(first.caller, "Ann")
    link(where, stereo("b", ANN[1], CAT))

    assert [(row.call.id, row.channel) for row in store.caller("Ann").calls] == [("a", 1)]


def test_agents_voiceprints_are_kept_only_while_the_policy_says_so(
    store, where, stereo, run, request
):
    def policy(*flags):
        return run("store", "policy", *flags, "--store", where).out

    assert "agents' voiceprints: kept" in policy("--agent-voiceprints")
    gone = stereo("a", BOB[0], ANN[0])
    (first,) = link(where, gone)
    gone.path.unlink()
    (second,) = link(where, stereo("b", CAT, ANN[1]))
    assert first.agent == second.agent
    traces = [each[:32] for each in agent_vectors(store)]

    policy("--hold", "--no-agent-voiceprints")
    assert [each in files_of(store, request) for each in traces] == [True] * 2
    policy("--no-hold")
    assert not any(each in files_of(store, request) for each in traces)


def test_a_channel_is_kept_and_another_takes_effect(store, where, stereo, run, caplog):
    calls = [stereo("a", ANN[0], BOB[0]), stereo("b", ANN[1], CAT)]
    wrong, _ = link(where, *calls, channel="left")
    store.name(wrong.caller, "The agent")
    store.set_policy(Policy(legal_hold=True))
    assert [row.channel for row in link(where, *calls, channel="right")] == [1, 1]
    store.set_policy(Policy())

    rows = link(where, *calls, channel="right")
    assert [(row.channel, row.caller) for row in rows] == [(2, "caller-0002"), (2, "caller-0003")]
    assert [each.name for each in store.callers()] == [None, None]
    assert "voices that these calls no longer have: 1" in caplog.text
    assert link(where, *calls, channel=3) == rows

    later = stereo("c", ANN[2], BOB[1])
    assert whoagain.identify(later.path, store=where).candidates[0].caller == "caller-0002"
    assert store.add(later).channel == 2
    assert "options: --channel right\n" in run("store", "options", "--store", where).out
    run("link", later.path.parent, "--channel", "auto", "--store", where)
    assert all(row.agent for row in store.calls())
    assert "options: the defaults" in run("store", "options", "--store", where).out


@on_sqlite
def test_the_same_options_read_nothing_again(store, where, stereo, tmp_path, monkeypatch):
    calls = [stereo("a", ANN[0], BOB[0]), Call("mono", write(tmp_path / "mono.wav", BOB[1]))]
    options = {"channel": "right", "mono": "caller", "ignore": write(tmp_path / "p.wav", PROMPT)}
    first = link(where, *calls, **options)
    monkeypatch.delattr(ingest, "find_callers")

    assert link(where, *calls, **options) == link(where, *calls) == first


@on_sqlite
def test_the_other_options_are_kept_until_they_are_reset(store, where, prompted, tmp_path, run):
    sound, sample = write(tmp_path / "hello.wav", PROMPT), write(tmp_path / "Bob.wav", BOB[0])
    options = {"false_link_rate": 0.01, "voice_only": True, "mono": "caller"}
    link(where, prompted("a", ANN[0]), ignore=sound, agents=sample, **options)
    sound.unlink()
    (row,) = link(where, prompted("b", silence(1)))

    assert row.note == "only prompts or announcements"
    assert (
        f"options: --mono caller --agent {sample} --ignore hello.wav --false-link-rate 0.01 "
        "--voice-only\n"
    ) in run("store", "options", "--store", where).out
    link(where, false_link_rate=0.02)
    assert "--false-link-rate" not in run("store", "options", "--store", where).out
    assert "the defaults" in run("store", "options", "--reset", "--store", where).out
    with store.database.reading() as db:
        assert (read_settings(db).voice_only, store.prompts().every) == (False, [])


def test_a_prompt_is_learned_and_is_erased_with_its_calls(store, where, prompted):
    first = link(where, prompted("a", ANN[0]), prompted("b", BOB[0], 0.77), mono="caller")
    alone = prompted("c", silence(1), 1.21)

    assert whoagain.identify(alone.path, store=where).note == "only prompts or announcements"
    assert store.add(alone).note == "only prompts or announcements"
    link(where, prompted("d", ANN[1], 0.5))
    assert len(store.prompts().learned) == 3

    for row in first:
        store.forget(row.caller)
    assert len(store.prompts().learned) == 1  # from the call that has no caller


@on_sqlite
def test_a_prompt_outlasts_the_retention_period(store, where, prompted):
    store.set_policy(Policy(100))
    old = datetime.now(UTC) - timedelta(days=60)
    voices = zip("abc", [ANN[0], BOB[0], ANN[1]], [0.3, 0.77, 0.5], strict=True)
    link(where, *(prompted(*each, time=old) for each in voices), mono="caller")
    link(where, prompted("d", BOB[1], 1.1))
    store.set_policy(Policy(30))

    assert store.add(prompted("e", silence(1))).note == "only prompts or announcements"


@on_sqlite
def test_a_live_call_drops_known_prompts(store, where, prompted):
    link(where, prompted("a", ANN[0]), prompted("b", BOB[0], 0.77), mono="caller")

    def speaker_of(*parts, prompts=True):
        speaker, samples = LiveSpeaker(16_000, store.voice_model()), np.concatenate(parts)
        speaker.prompts = store.prompts() if prompts else speaker.prompts
        for at in range(0, len(samples), 4000):
            speaker.push(samples[at : at + 4000], at + 4000 >= len(samples))
        return speaker.embedding

    opening = (silence(0.4), PROMPT, silence(1))
    own, clean = speaker_of(BOB[1]), speaker_of(*opening, BOB[1])
    blended = speaker_of(*opening, BOB[1], prompts=False)

    assert speaker_of(*opening) is None
    assert clean.speech_s == pytest.approx(own.speech_s, abs=0.5)
    assert 1 - clean.vector @ own.vector < (1 - blended.vector @ own.vector) / 4
