"""A store of version 1 opens whole, knows its voices, and keeps its erased calls out."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from compatibility.shapes import AUDIO, RELEASED
from support import CALLS, INTERVIEW, INTERVIEW_SPEAKERS

import whoagain
from whoagain import Call

STORE = "old.db"
ANSWERS = json.loads((RELEASED / "store-1.json").read_text("utf-8"))
CALLERS = {"mon-0912": 1, "mon-1430": 2, "wed-0847": 1, "thu-1618": 2, "fri-1122": 1}

FORGOTTEN_AT = datetime.fromisoformat("2026-03-03T10:05+01:00")
FORGOTTEN = Call("tue-1005", Path("memory://calls/tue-1005.wav"), time=FORGOTTEN_AT)
REFUSED = Call("zoë-1", Path("/calls/zoë-1.wav"), time=datetime(2026, 3, 7, 9))
# Large enough that only samples of it are hashed.
REFUSED_CONTENT = bytes(range(251)) * 4000


def sql(statement, *values):
    """Only before the store is first opened, while it still has the tables of version 1."""
    with closing(sqlite3.connect(STORE)) as db, db:
        return db.execute(statement, values).fetchall()


@pytest.fixture(autouse=True)
def old(elsewhere):
    with closing(sqlite3.connect(STORE)) as db:
        db.executescript((RELEASED / "store-1.sql").read_text("utf-8"))


@pytest.fixture
def ask(run):
    def ask(command):
        outcome = run(*command.split(), "--store", STORE)
        assert outcome.code == 0, outcome.err
        return json.loads(outcome.out or "null")

    return ask


def as_far_as(then, now):
    """`now` without the keys that have been added since."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: as_far_as(then[key], now[key]) for key in then if key in now}
    if isinstance(then, list) and isinstance(now, list):
        return [*map(as_far_as, then, now), *now[len(then) :]]
    return now


def note_of(call):
    return whoagain.link([call], store=STORE).calls[0].note


def refs(ask, caller):
    return [call["ref"] for call in ask(f"callers show {caller} --json")["calls"]]


@pytest.mark.parametrize("command", ANSWERS)
def test_it_answers_as_the_release_did(ask, command):
    then, now = ANSWERS[command], ask(command)
    if "audit" in command:
        now = now[: len(then)]  # an upgrade may add an entry

    assert as_far_as(then, now) == then


def test_vectors_and_evidence_are_kept(ask):
    ((vector, probability, evidence),) = sql(
        "SELECT vector, probability, evidence FROM calls JOIN voiceprints ON call = id WHERE id = 1"
    )
    held = ask("callers export Zoë --vectors")

    assert held["voiceprints"][0]["vector"] == pytest.approx(np.frombuffer(vector, "<f4"))
    assert held["calls"][0]["probability"] == pytest.approx(probability)
    assert held["calls"][0]["evidence"] == json.loads(evidence)


def test_merged_and_forgotten_ids(ask, run):
    assert ask("callers show caller-0004 --json")["caller"] == "caller-0002"
    assert run("callers", "show", "caller-0003", "--store", STORE).code == 1

    ask("callers undo 3")  # the merge, which leaves the split that came before it

    assert ("@2" in refs(ask, "caller-0002")) != ("@5" in refs(ask, "caller-0002"))


def test_the_legal_hold_holds(run):
    forget = ("forget", "Zoë", "--yes", "--store", STORE)

    assert run(*forget).code == 1
    assert run("store", "policy", "--no-hold", "--store", STORE).code == 0
    assert run(*forget).code == 0


@pytest.mark.parametrize("voice_model", [None, "builtin"])
def test_its_callers_are_identified(voice_model):
    for name, caller in (("fri-1122", "caller-0001"), ("thu-1618", "caller-0002")):
        found = whoagain.identify(CALLS / f"{name}.wav", store=STORE, voice_model=voice_model)

        assert (found.answer, found.caller) == ("known", caller)


def test_a_recording_gives_the_voiceprint_that_it_gave(ask):
    ((stored,),) = sql("SELECT vector FROM voiceprints WHERE call = 1")
    # With another time it is another call, and so it is listened to.
    again = Call("again", CALLS / "mon-0912.wav", time=datetime(2026, 4, 1))
    whoagain.link([again], store=STORE, mono="caller")

    held = ask("callers export Zoë --vectors")
    (ref,) = (call["ref"] for call in held["calls"] if call["call_id"] == "again")
    (new,) = (np.array(each["vector"]) for each in held["voiceprints"] if each["call"] == ref)

    assert ref != "@1"
    assert new @ np.frombuffer(stored, "<f4") / np.linalg.norm(new) > 0.999


@pytest.mark.parametrize("known_by", ["row", "content"])
def test_stored_calls_are_not_stored_twice(ask, known_by):
    times = dict(sql("SELECT call_id, time FROM calls"))
    calls = [
        Call(name, Path(f"memory://calls/{name}.wav"), time=datetime.fromisoformat(times[name]))
        if known_by == "row"
        else Call(f"moved-{name}", CALLS / f"{name}.wav")
        for name in CALLERS
    ]

    rows = whoagain.link(calls, store=STORE).calls

    assert [row.caller for row in rows] == [f"caller-000{n}" for n in CALLERS.values()]
    assert refs(ask, "Zoë") == ["@1", "@4", "@6"]


def test_a_transcripts_speaker_is_not_stored_twice(ask):
    before = refs(ask, "caller-0002")
    result = whoagain.label(INTERVIEW, known=dict(enumerate(INTERVIEW_SPEAKERS, 1)))

    named = whoagain.name_speakers(result, audio=AUDIO, store=STORE)

    assert named.utterances[1].speaker == "caller-0002"
    assert refs(ask, "caller-0002") == before


def test_content_alone_keeps_a_call_out():
    shutil.copy(CALLS / "tue-1005.wav", "moved.wav")
    Path("large.wav").write_bytes(REFUSED_CONTENT)

    assert note_of(Call("moved", Path("moved.wav"))) == "forgotten"
    assert note_of(Call("large", Path("large.wav"))) == "no consent"


@pytest.mark.parametrize(
    ("call", "note"),
    [
        (Call("tue-1005", None, time=datetime.fromisoformat("2026-03-03T09:05Z")), "forgotten"),
        (Call(REFUSED.id, None, time=REFUSED.time), "no consent"),
        (Call("renamed", FORGOTTEN.path), "forgotten"),
        (Call("renamed", Path("file:///calls/url.wav")), "no consent"),
        (Call("renamed", Path("/calls/../calls/zoë-1.wav")), "no consent"),
    ],
    ids=["id and zoned time", "id and local time", "memory URL", "file URL", "path"],
)
def test_one_detail_alone_keeps_a_call_out(call, note):
    assert note_of(call) == note


@pytest.mark.parametrize(
    ("call", "key", "note"),
    [
        (FORGOTTEN, "51dc266b5c5b1ef9284358cd69216ea3", "forgotten"),
        (REFUSED, "90346f6eefea8bdb28288f5e8967d429", "no consent"),
        (Call("bare", None), "233fcb1ea13cc9cf4c3ebd0b518812ee", "no consent"),
    ],
    ids=["URL", "path", "no path or time"],
)
def test_the_row_key_alone_keeps_a_call_out(call, key, note):
    # A row with the same key has the same path and time too, so those marks must go.
    sql("DELETE FROM suppressions WHERE mark != ?", key)

    assert note_of(call) == note


def test_another_call_with_an_erased_id_is_let_in():
    call = Call(FORGOTTEN.id, Path("/calls/other.wav"), time=REFUSED.time)

    assert note_of(call) not in ("forgotten", "no consent")
