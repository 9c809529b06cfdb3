"""`link --store` and the commands around it, on the example calls."""

import json
import shutil
from dataclasses import replace

import pytest
from audio import seconds, silence, sound, write
from support import CALLS, pattern

import whoagain
from whoagain import Call, WhoagainError
from whoagain.callers.memory import importing, intake, models
from whoagain.callers.memory.memory import Memory
from whoagain.callers.options import LinkOptions
from whoagain.signals.voice.encoders import load_voice_model
from whoagain.store.calls import read_prints

NAMES = ["mon-0912", "mon-1430", "wed-0847"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "calls").mkdir()
    for name in NAMES:
        write(tmp_path / "calls" / f"{name}.wav", seconds(sound(name), 0, 3))
    return tmp_path / "calls"


@pytest.fixture
def heard(monkeypatch):
    """The ids of the calls that imports listen to."""
    ids, hear_calls = [], importing.hear_calls

    def hear(calls, *rest):
        ids.extend(call.id for call in calls)
        return hear_calls(calls, *rest)

    monkeypatch.setattr(importing, "hear_calls", hear)
    return ids


def test_no_call_is_heard_or_stored_twice(memory, where, folder, heard, tmp_path):
    first = whoagain.link(folder, store=where)
    assert whoagain.link(folder, store=where).calls == first.calls
    moved = shutil.move(folder, tmp_path / "archive" / "moved")
    again = whoagain.link(tmp_path / "archive", store=where)

    assert [row.caller for row in again.calls] == [row.caller for row in first.calls]
    assert [row.call.path.parent for row in memory.calls()] == [moved] * 3
    assert heard == NAMES

    shutil.copy(moved / "mon-0912.wav", moved / "copy.wav")
    (moved / "late.wav").touch()
    rows = {row.call.id: row for row in whoagain.link(moved, store=where).calls}
    assert (rows["copy"].leg_of, rows["late"].failed) == ("mon-0912", True)
    write(moved / "late.wav", seconds(sound("tue-1005"), 0, 3))
    whoagain.link(moved, store=where)
    assert memory.call("late").caller
    assert len(memory.calls()) == 5


def test_an_interrupted_import_resumes(memory, where, folder, heard, monkeypatch, tmp_path):
    monkeypatch.setattr(intake, "CHUNK_CALLS", 2)
    write_print = intake.write_print

    def die_at_the_last(db, row, voiceprint):
        write_print(db, row, voiceprint)
        if len(heard) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(intake, "write_print", die_at_the_last)
    with pytest.raises(KeyboardInterrupt):
        whoagain.link(folder, store=where)
    assert [row.note for row in memory.calls()] == ["not linked yet"] * 2

    resumed = whoagain.link(folder, store=where)
    assert heard == [*NAMES, NAMES[-1]]
    assert resumed.render() == whoagain.link(folder, store=tmp_path / "clean.db").render()


def test_refusal_and_erasure_hold_until_calls_are_readmitted(memory, where, folder, heard):
    calls = [Call(name, folder / f"{name}.wav") for name in NAMES]
    memory.link([replace(calls[0], consent=False), *calls[1:]])
    assert heard == NAMES[1:]
    memory.link([replace(calls[1], consent=False)])
    memory.forget(memory.call(NAMES[2]).caller)
    renamed = shutil.copytree(folder, folder.with_name("renamed"))

    notes = [row.note for row in whoagain.link(renamed, store=where).calls]
    assert (notes, heard, memory.calls()) == (["no consent"] * 2 + ["forgotten"], NAMES[1:], [])
    assert memory.link(calls[:1], readmit=True).rows[0].caller


def test_another_encoder_takes_a_reembedding(memory, folder, monkeypatch):
    memory.link([Call(name, folder / f"{name}.wav") for name in NAMES])
    memory.different(NAMES[0], NAMES[2])
    memory.name(memory.call(NAMES[1]).caller, "Bo")
    before = [row.caller for row in memory.calls()]
    builtin = load_voice_model("builtin")

    class Negated:
        stamp = "negated"

        def embed(self, speech):
            return -builtin.encoder.embed(speech)

    monkeypatch.setattr(models, "load_voice_model", lambda _: replace(builtin, encoder=Negated()))
    (folder / f"{NAMES[1]}.wav").unlink()
    with pytest.raises(WhoagainError, match="store reembed"):
        memory.link([])
    with pytest.raises(WhoagainError, match="--drop-missing"):
        memory.reembed(LinkOptions())

    assert memory.reembed(LinkOptions(), drop_missing=True) == 1
    assert [row.caller for row in memory.calls()] == before
    assert memory.caller("Bo").call_count == 1
    with memory.store.reading() as db:
        assert [len(read_prints(db, each)) for each in (builtin.encoder.stamp, "negated")] == [0, 2]


def test_the_commands(run, tmp_path):
    file = tmp_path / "calls.db"

    def command(*arguments, code=0):
        outcome = run(*arguments, "--store", file)
        assert outcome.code == code, outcome.err
        return outcome.out + outcome.err * bool(code)

    assert "no store here" in command("callers", "list", code=1)
    assert "36,500 days" in command("store", "policy", "--retention-days", 36_500)
    command("link", CALLS, "--voice-model", "builtin")
    with Memory(file) as memory:
        assert pattern(row.caller for row in memory.calls()) == "AABBCA"
    assert "caller-0001 (Ann): 3 calls" in command("callers", "name", "caller-0001", "Ann")
    found = json.loads(command("identify", CALLS / "mon-0912.wav", "--json"))
    assert (found["answer"], found["name"], len(found["history"])) == ("known", "Ann", 3)
    assert command("identify", write(tmp_path / "quiet.wav", silence(1))) == "unsure: no speech\n"
    assert "absent.wav" in command("identify", tmp_path / "absent.wav", code=1)
    assert "mon-1430" in command("callers", "doubts")
    assert "3 calls" in command("callers", "merge", "caller-0002", "caller-0003")
    assert "formerly also caller-0003" in command("callers", "show", "caller-0003")
    assert "caller-0004: 1 call" in command("callers", "split", "Ann", "@1")
    command("callers", "undo")
    assert "split (undone)" in command("callers", "decisions")
    assert [each["calls"] for each in json.loads(command("callers", "list", "--json"))] == [3, 3]
    assert "Repeat callers" in command("report", "--exclude", "Ann")
    for overwriting in (("report",), ("link", CALLS), ("callers", "export", "Ann")):
        command(*overwriting, "-o", file, code=2)
    command("callers", "export", "Ann", "-o", tmp_path / "ann.json")
    assert (tmp_path / "ann.json").stat().st_mode & 0o777 == 0o600
    assert "add --yes" in command("forget", "Ann", code=2)
    assert "erased: 3 calls, 3 voiceprints" in command("forget", "Ann", "--yes")
    assert command("link", CALLS).count("forgotten") == 3
    assert "Ann" not in command("store", "audit")
