"""`link --store`, on the example calls."""

import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from signals import seconds, sound, write

import whoagain
from whoagain import Call, WhoagainError
from whoagain.embedding.models import load_voice_model
from whoagain.linking.options import LinkOptions
from whoagain.runtime import hub
from whoagain.store import encoder, ingest, writing
from whoagain.store.db.rows import read_embeddings, read_settings
from whoagain.store.history import Historian
from whoagain.store.store import Policy, Store

NAMES = ["mon-0912", "mon-1430", "wed-0847"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "calls").mkdir()
    for name in NAMES:
        write(tmp_path / "calls" / f"{name}.wav", seconds(sound(name), 0, 3))
    return tmp_path / "calls"


@pytest.fixture
def scanned(monkeypatch):
    """The ids of the calls that imports scan."""
    ids, find_callers = [], ingest.find_callers

    def noting_ids(calls, *rest):
        ids.extend(call.id for call in calls)
        return find_callers(calls, *rest)

    monkeypatch.setattr(ingest, "find_callers", noting_ids)
    return ids


def test_no_call_is_scanned_or_stored_twice(store, where, folder, scanned, tmp_path):
    first = whoagain.link(folder, store=where)
    assert whoagain.link(folder, store=where).calls == first.calls
    moved = shutil.move(folder, tmp_path / "archive" / "moved")
    again = whoagain.link(tmp_path / "archive", store=where)

    assert [row.caller for row in again.calls] == [row.caller for row in first.calls]
    assert [row.call.path.parent for row in store.calls()] == [moved] * 3
    assert scanned == NAMES

    shutil.copy(moved / "mon-0912.wav", moved / "copy.wav")
    (moved / "late.wav").touch()
    rows = {row.call.id: row for row in whoagain.link(moved, store=where).calls}
    assert (rows["copy"].leg_of, rows["late"].failed) == ("mon-0912", True)
    write(moved / "late.wav", seconds(sound("tue-1005"), 0, 3))
    whoagain.link(moved, store=where)
    assert store.call("late").caller
    assert len(store.calls()) == 5


def test_an_interrupted_import_resumes(store, where, folder, scanned, monkeypatch, tmp_path):
    monkeypatch.setattr(ingest, "CHUNK_CALLS", 2)
    write_embedding = writing.write_embedding

    def die_at_the_last(db, row, embedding):
        write_embedding(db, row, embedding)
        if len(scanned) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(writing, "write_embedding", die_at_the_last)
    with pytest.raises(KeyboardInterrupt):
        whoagain.link(folder, store=where)
    assert [row.note for row in store.calls()] == ["not linked yet"] * 2

    resumed = whoagain.link(folder, store=where)
    assert scanned == [*NAMES, NAMES[-1]]
    assert resumed.render() == whoagain.link(folder, store=tmp_path / "clean.db").render()


def test_refusal_and_erasure_hold_until_calls_are_readmitted(store, where, folder, scanned):
    calls = [Call(name, folder / f"{name}.wav") for name in NAMES]
    store.link([replace(calls[0], consent=False), *calls[1:]])
    assert scanned == NAMES[1:]
    store.link([replace(calls[1], consent=False)])
    store.forget(store.call(NAMES[2]).caller)
    renamed = shutil.copytree(folder, folder.with_name("renamed"))

    notes = [row.note for row in whoagain.link(renamed, store=where).calls]
    assert (notes, scanned, store.calls()) == (["no consent"] * 2 + ["forgotten"], NAMES[1:], [])
    assert store.link(calls[:1], readmit=True).rows[0].caller


def test_a_refusal_that_comes_while_the_audio_is_read_holds(store, where, folder, monkeypatch):
    call, find_callers = Call("a", folder / f"{NAMES[0]}.wav"), ingest.find_callers

    def refused_meanwhile(*arguments):
        with Store(where) as other:
            other.add(replace(call, consent=False))
        return find_callers(*arguments)

    monkeypatch.setattr(ingest, "find_callers", refused_meanwhile)

    assert [row.note for row in store.link([call]).rows] == ["no consent"]
    assert store.calls() == []


def use_another_encoder(monkeypatch):
    builtin = load_voice_model("builtin")

    class Negated:
        stamp = "negated"

        def embed(self, speech):
            return -builtin.encoder.embed(speech)

    monkeypatch.setattr(encoder, "load_voice_model", lambda _: replace(builtin, encoder=Negated()))
    return builtin


def test_reembedding_erases_nothing_under_a_legal_hold(store, folder, monkeypatch):
    store.link([Call(name, folder / f"{name}.wav") for name in NAMES])
    store.set_policy(Policy(legal_hold=True))
    old = use_another_encoder(monkeypatch).encoder.stamp
    gone = (folder / f"{NAMES[1]}.wav").rename(folder / "elsewhere")

    with pytest.raises(WhoagainError, match="legal hold"):
        store.reembed(LinkOptions(), drop_missing=True)
    with store.database.reading() as db:
        assert (read_settings(db).encoder, len(read_embeddings(db, old))) == (old, 3)

    gone.rename(folder / f"{NAMES[1]}.wav")
    assert store.reembed(LinkOptions()) == 0
    with store.database.reading() as db:
        assert (read_settings(db).encoder, len(read_embeddings(db, old))) == ("negated", 3)


def test_another_encoder_takes_a_reembedding(store, folder, monkeypatch):
    store.link([Call(name, folder / f"{name}.wav") for name in NAMES])
    store.different(NAMES[0], NAMES[2])
    store.name(store.call(NAMES[1]).caller, "Bo")
    before = [row.caller for row in store.calls()]
    builtin = use_another_encoder(monkeypatch)
    (folder / f"{NAMES[1]}.wav").unlink()
    with pytest.raises(WhoagainError, match="store reembed"):
        store.link([])
    with pytest.raises(WhoagainError, match="--drop-missing"):
        store.reembed(LinkOptions())

    assert store.reembed(LinkOptions(), drop_missing=True) == 1
    assert [row.caller for row in store.calls()] == before
    assert store.caller("Bo").call_count == 1
    with store.database.reading() as db:
        assert [len(read_embeddings(db, each)) for each in (builtin.encoder.stamp, "negated")] == [
            0,
            2,
        ]


def test_a_failed_download_gives_no_store_the_builtin_encoder(store, folder, monkeypatch, caplog):
    def offline(file):
        raise hub.DownloadError("no network")

    monkeypatch.delenv("WHOAGAIN_VOICE_MODEL")
    monkeypatch.setattr(hub, "fetch", offline)
    calls = [Call("a", folder / f"{NAMES[0]}.wav")]

    for use in (lambda: store.link(calls), lambda: store.add(calls[0]), store.voice_model):
        with pytest.raises(WhoagainError, match=r"no network.*--voice-model builtin"):
            use()
    assert (store.calls(), "built-in" in caplog.text) == ([], False)

    store.link(calls, LinkOptions("builtin"))
    assert store.link(calls).voice_model == "builtin"
    with pytest.raises(WhoagainError, match="keeps its encoder"):
        store.reembed(LinkOptions())


def test_a_file_may_grow_or_give_its_name_to_another_call(store, where, tmp_path):
    inbox = tmp_path / "inbox"
    for end_s in (4, 6):
        file = write(inbox / "call.wav", seconds(sound("mon-0912"), 0, end_s))
        whoagain.link(inbox, store=where)
    assert len(store.calls()) == 1
    store.name("caller-0001", "Ann")

    write(file, seconds(sound("tue-1005"), 0, 6))
    assert whoagain.link(inbox, store=where).calls[0].caller == "caller-0002"
    assert [row.call.path for row in store.caller("Ann").calls] == [None]
    assert store.call("@2").leg_of is None


def test_a_live_call_gets_its_recording_later(store, folder):
    start = datetime(2025, 3, 1, 9, tzinfo=UTC)
    store.add(Call("CA17", None, time=start))
    recorded = Call("CA17", folder / "mon-0912.wav", time=start + timedelta(seconds=4))
    store.link([recorded])

    assert [(row.call, row.caller) for row in store.calls()] == [(recorded, "caller-0001")]


def test_consent_is_withdrawn_though_the_recording_is_gone(store, where, folder, caplog):
    whoagain.link(folder, store=where)
    (folder / "mon-1430.wav").unlink()
    store.link([Call("17", folder / "mon-1430.wav", consent=False)])

    assert [row.call.id for row in store.calls()] == ["mon-0912", "wed-0847"]
    assert "now have no consent, and are erased: 1" in caplog.text


@pytest.mark.parametrize("zones", [(None, "Asia/Tokyo"), ("Asia/Tokyo", None), ("UTC", "+09:00")])
def test_naming_the_zone_later_makes_no_new_call(store, where, folder, scanned, zones):
    table = folder / "calls.csv"
    table.write_text(
        "id,path,time\na,mon-0912.wav,2025-03-01 09:00\nb,,2025-03-01 10:00\n"
        "c,mon-1430.wav,2025-03-01 11:00\n"
    )
    store.forget(whoagain.link(table, store=where, timezone=zones[0]).calls[2].caller)
    write(folder / "again.wav", seconds(sound("mon-1430"), 1, 4))  # known by id and time alone
    table.write_text(table.read_text().replace("mon-1430", "again"))

    assert whoagain.link(table, store=where, timezone=zones[1]).calls[2].note == "forgotten"
    assert scanned == ["a", "b", "c"]
    assert [row.call.time.isoformat() for row in store.calls()] == [
        "2025-03-01T09:00:00+09:00",
        "2025-03-01T10:00:00+09:00",
    ]


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_a_record_in_another_zone_finds_its_live_call(store, where, folder, zone):
    start = datetime(2025, 3, 1, 0, tzinfo=UTC)
    store.add(Call("CA17", None, time=start))
    recorded = Call("CA17", folder / "mon-0912.wav", time=datetime(2025, 3, 1, 9))
    whoagain.link([recorded], store=where, timezone=zone)

    assert [(row.call.time, row.caller) for row in store.calls()] == [(start, "caller-0001")]


def test_agents_are_counted_across_connections(store, where):
    with Store(where) as other:
        historians = [Historian(each.database) for each in (store, other, store)]
        ids = [each.recall(store.voice_model(), "sides").agent_ids for each in historians]
        assert [each.new(()) for each in ids] == ["agent-01", "agent-02", "agent-03"]
