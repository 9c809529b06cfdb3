"""Calls whose two directions have a file each. Ann is the agent, and the calls are SYNTHETIC."""

import io
import logging
import pickle
import shutil
import wave

import numpy as np
import pytest
from signals import seconds, silence, sound, tone, write
from support import CAMPLUSPLUS, SHARED, needs_shared, pattern

import whoagain
from whoagain import Call
from whoagain.audio.decoding import read_blocks, write_wav
from whoagain.audio.pair import Pair
from whoagain.formats.calls import TableOptions
from whoagain.linking.calls import open_archive
from whoagain.linking.options import LinkOptions
from whoagain.linking.sides import caller_sides
from whoagain.store.queries import NotStoredError
from whoagain.store.store import Store

ID = "1715000000.7"
TALKS = {
    "a": ("mon-1430", "mon-0912"),
    "b": ("tue-1005", "wed-0847"),
    "c": ("thu-1618", "fri-1122"),
}


def listed(source, **options):
    """The id of each call, with the names of its directions."""
    calls = open_archive(source, TableOptions(**options)).calls
    return [(c.id, c.directions and [file.name for file in c.directions.files[:2]]) for c in calls]


def tones(folder, names, lengths_s=(1, 1, 1, 1)):
    return [write(folder / name, tone(s, 440)) for name, s in zip(names, lengths_s, strict=False)]


@pytest.mark.parametrize(
    "names",
    [
        ("x-in.wav", "x-out.wav"),
        ("x_in.wav", "x_out.wav", "x.wav"),
        ("x-in.wav", "x-out.wav", "x-all.mp3", "x.wav"),
        ("x.RX.wav", "x.TX.wav", "x-mixed.wav"),
        ("x-r.wav", "x-t.wav", "x.wav"),
        ("x.wav-in.wav", "x.wav-out.wav", "x.wav"),
        ("x caller.wav", "x agent.flac"),
    ],
)
def test_spellings(tmp_path, names):
    for name in names:
        codec = {"mp3": "mp3", "lac": "flac"}.get(name[-3:], "pcm_s16le")
        write(tmp_path / name, tone(1, 440), codec=codec)

    assert listed(tmp_path) == [("x", [*names[:2]])]


@pytest.mark.parametrize(
    ("names", "lengths_s"),
    [
        (("sign-in.wav", "sign-out.wav", "sign.wav"), (1, 2, 3)),
        (("in-100-x.wav", "out-100-x.wav"), (1, 1)),
        (("login.wav", "logout.wav"), (1, 1)),
        (("1-in.wav", "2-out.wav"), (1, 1)),
        (("a/x-in.wav", "b/x-out.wav"), (1, 1)),
        (("x-in.wav", "x-tx.wav", "x.wav"), (1, 1, 1)),
        (("take_r.wav", "take_s.wav", "take_t.wav"), (1, 1, 1)),
    ],
)
def test_unrelated_files_are_not_paired(tmp_path, names, lengths_s):
    tones(tmp_path, names, lengths_s)

    assert [directions for _, directions in listed(tmp_path)] == [None] * len(names)


@pytest.mark.parametrize("names", [("x-in", "x-out", "x"), (f"{ID}-in", f"{ID}-out")])
def test_a_direction_may_stop_early(tmp_path, names):
    files = tones(tmp_path, [f"{name}.wav" for name in names], (1, 3, 3))

    assert [directions for _, directions in listed(tmp_path)] == [[f.name for f in files[:2]]]
    (block,) = read_blocks(pickle.loads(pickle.dumps(Pair.of(*files[:2]))))
    assert (block.shape, block[0, 20_000:].any()) == ((2, 48_000), False)


@pytest.mark.parametrize("has_mix", [True, False])
@pytest.mark.parametrize("by", ["name", "pattern"])
def test_through_a_table(tmp_path, caplog, has_mix, by):
    caplog.set_level(logging.WARNING, "whoagain")
    names = [f"q-{ID}-caller.wav", f"q-{ID}-agent.wav", f"q-{ID}.wav"][: 2 + has_mix]
    tones(tmp_path / "2024" / "05", names)
    (table := tmp_path / "cdr.csv").write_text(f"uniqueid,recordingfile\n{ID},q-{ID}.wav\n")

    found = listed(table, recordings="**/*{uniqueid}*" if by == "pattern" else None)

    assert (found, caplog.text) == ([(ID, names[:2])], "")


def test_a_table_may_choose_the_sent_side_or_know_better(tmp_path):
    tones(tmp_path, ["x-in.wav", "x-out.wav"])
    table = tmp_path / "calls.csv"
    for rows in ("x-out.wav,", "x-in.wav,2024-05-01 09:00\nx-out.wav,2024-05-02 09:00"):
        table.write_text(f"path,time\n{rows}\n")
        assert not any(directions for _, directions in listed(table))


def test_only_plain_voices_overrule_the_received_side():
    two_agents = [{1: 0, 2: 100}, {1: 0, 2: 101}, {2: 102}]
    outbound = [*({1: 100, 2: caller} for caller in range(4)), {1: 101, 2: 9}]

    found = caller_sides(two_agents, layout="directions")

    assert (found.sides, found.guessed) == ([1, 1, None], [True, True, False])
    assert caller_sides(outbound, layout="directions").sides == [2] * 5


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("WHOAGAIN_VOICE_MODEL", "builtin")
    for name, sides in TALKS.items():
        caller, agent = (seconds(sound(each), 0, 8) for each in sides)
        caller, agent = np.concatenate([silence(8), caller]), np.concatenate([agent, silence(8)])
        for mark, samples in {"_in": caller, "_out": agent, "": caller + agent}.items():
            write(tmp_path / "calls" / f"{name}{mark}.wav", samples)
    return tmp_path / "calls"


def test_rows_for_all_three_files_are_one_call_with_one_consent(folder):
    calls = [Call(path.stem, path, path.stem != "b_out") for path in sorted(folder.iterdir())]

    result = whoagain.link(calls, jobs=1)

    assert [row.leg_of for row in result.calls[:3]] == [None, "a", "a"]
    assert [row.note for row in result.calls[3:6]] == ["no consent"] * 3
    assert sum(map(len, result.callers.values())) == 2


def test_an_empty_direction_is_silence_and_a_damaged_one_is_named(tmp_path):
    for name, content in {"1715000000.1": b"", "1715000000.2": b"not audio"}.items():
        write(tmp_path / f"{name}-in.wav", seconds(sound("mon-1430"), 0, 4))
        (tmp_path / f"{name}-out.wav").write_bytes(content)

    empty, damaged = whoagain.link(tmp_path, voice_model="builtin", jobs=1).calls

    assert (empty.caller, empty.channel) == ("caller-0001", 1)
    assert damaged.failed
    assert damaged.note.startswith("1715000000.2-out.wav: not audio")


def test_a_store_plays_identifies_and_forgets_them(folder, tmp_path):
    where = tmp_path / "calls.db"
    rows = whoagain.link(folder, store=where, jobs=1).calls
    assert [(row.call.id, row.channel) for row in rows] == [(name, 1) for name in TALKS]
    (table := folder / "calls.csv").write_text("id,path\n17,a.wav\n")
    assert whoagain.link(table, store=where).calls[0].caller == rows[0].caller

    for name in ("b.wav", "b_in.wav"):
        found = whoagain.identify(folder / name, store=where)
        assert (found.caller, found.speech_s) == (rows[1].caller, pytest.approx(rows[1].speech_s))
    with Store(where) as store:
        assert (len(store.calls()), store.reembed(LinkOptions("builtin"))) == (3, 0)
        write_wav(*store.recording("17"), played := io.BytesIO())
        with wave.open(io.BytesIO(played.getvalue())) as wav:
            agents_part, callers_part = np.frombuffer(wav.readframes(128_000), "i2").reshape(2, -1)
        assert abs(agents_part[:-100]).max() < 10 < 1000 < abs(callers_part).max()
        shutil.copy(folder / "b_out.wav", folder / "a_out.wav")
        with pytest.raises(NotStoredError, match="moved or changed"):
            store.recording("17")
        assert len(store.forget(rows[1].caller).recordings) == 3
    assert whoagain.link([folder / "b.wav"], store=where).calls[0].note == "forgotten"


def test_files_that_were_stored_one_by_one_are_known_again(folder, tmp_path):
    """As the first release stored them."""
    with Store(where := tmp_path / "calls.db", create=True) as store:
        before = store.link([Call(n, folder / f"{n}.wav") for n in ("a_in", "b", "c_out")]).rows
        store.forget(before[1].caller)
        store.link([Call("c_in", folder / "c_in.wav")])

    a, b, _ = whoagain.link(folder, store=where, jobs=1).calls
    whoagain.link([Call("17", folder / "c.wav", consent=False)], store=where)

    assert (a.caller, a.ref, b.note) == (before[0].caller, before[0].ref, "forgotten")
    with Store(where) as store:
        assert [row.call.id for row in store.calls()] == ["a"]


def test_a_header_without_sound_is_no_failure(tmp_path):
    with wave.open(str(tmp_path / "unanswered.wav"), "wb") as wav:
        wav.setparams((1, 2, 8000, 0, "NONE", ""))

    (row,) = whoagain.link(tmp_path, voice_model="builtin").calls

    assert (row.note, row.failed) == ("no speech", False)


@needs_shared
@pytest.mark.parametrize("source", ["split_legs", "freepbx/cdr.csv"])
def test_files_as_telephone_systems_leave_them(source):
    rows = whoagain.link(SHARED / "data" / "cases" / source, voice_model=CAMPLUSPLUS).calls

    assert pattern(row.caller for row in rows if row.caller) == "ABA"
    assert not any(row.failed for row in rows)
