"""Inputs by fsspec URL: from its file system in memory, and from a web server on loopback."""

import csv
import io
import os
import pickle
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

import fsspec
import pytest
from support import CALLS, INTERVIEW, pattern

from whoagain import identify, label, link
from whoagain.audio.decoding import write_wav
from whoagain.embedding.models import load_voice_model
from whoagain.errors import InputError, UsageError
from whoagain.linking.options import LinkOptions
from whoagain.records import Call
from whoagain.runtime.files import read_bytes
from whoagain.runtime.paths import Url, located, real_name
from whoagain.store import encoder
from whoagain.store.db.rows import read_calls
from whoagain.store.deduplication import incoming_calls
from whoagain.store.store import Store

BUILTIN = ("--voice-model", "builtin", "--mono", "caller")


@pytest.fixture
def bucket():
    system = fsspec.filesystem("memory")
    for name in ("mon-0912", "mon-1430", "wed-0847"):
        system.pipe(f"/bucket/calls/{name}.wav", (CALLS / f"{name}.wav").read_bytes())
    system.pipe("/bucket/talks/2025/bees.srt", INTERVIEW.read_bytes())
    yield "memory://bucket"
    system.rm("/bucket", recursive=True)


@pytest.fixture
def site():
    handler = partial(SimpleHTTPRequestHandler, directory=CALLS)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("url", ["s3://bucket/a b/c.wav", "file:///calls/c.wav"])
def test_a_url_survives_being_a_path(url):
    assert str(pickle.loads(pickle.dumps(located(Path("tables") / url)))) == url


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("memory://b/a b#1.wav", "memory://b/a b#1.wav"),
        ("memory:///b//./a.wav/", "memory://b/a.wav"),
        ("memory://b/x/../a::b.wav", "memory://b/x/../a::b.wav"),
        ("file://calls/a.wav", "file:///calls/a.wav"),
        ("http://127.0.0.1:9/", "http://127.0.0.1:9"),
        ("http://127.0.0.1:9/a%20b.wav?k=c//d", "http://127.0.0.1:9/a%20b.wav?k=c/d"),
        ("odd://a/b.wav", "odd://a/b.wav"),
    ],
)
def test_a_url_keeps_the_name_that_stores_have_hashed(given, name):
    """Under another name, an erased call could be imported again."""
    for url in map(located, (given, Path(given), name)):
        assert real_name(url) == name


@pytest.mark.parametrize("url", ["s3://b/x//a.wav", "https://h/a.wav?u=https://c//d/"])
def test_a_url_keeps_its_doubled_slashes(url):
    path = pickle.loads(pickle.dumps(located(url)))

    assert os.fspath(path) == str(located(path.parent / path.name)) == url


def test_a_slash_that_was_doubled_by_mistake_does_no_harm(bucket):
    assert read_bytes(located(f"{bucket}/talks//2025/bees.srt")) == INTERVIEW.read_bytes()


def test_only_what_was_given_as_a_url_is_fetched(bucket, tmp_path):
    (tmp_path / "notes:").mkdir()

    assert not isinstance(located(tmp_path / "notes:" / "a.srt"), Url)
    with pytest.raises(InputError, match="no such file"):
        read_bytes(Path(f"{bucket}/talks/2025/bees.srt"))


@pytest.mark.parametrize("source", ["talks", "talks/**/*.srt"])
def test_a_folder_of_transcripts_is_mirrored(run, bucket, tmp_path, source):
    command = ("label", f"{bucket}/{source}", "-o", tmp_path)

    assert run(*command).code == 0
    assert (tmp_path / "2025" / "bees.srt").read_text() == run("label", INTERVIEW).out
    assert run(*command).code == 0


def test_a_folder_of_calls_is_linked(run, bucket):
    rows = [*csv.DictReader(run("link", f"{bucket}/calls", *BUILTIN).out.splitlines())]

    assert [row["path"] for row in rows] == ["mon-0912.wav", "mon-1430.wav", "wed-0847.wav"]
    assert pattern(row["caller"] for row in rows) == "ABA"


def test_python_takes_a_url_too(bucket):
    assert len(link(f"{bucket}/calls", voice_model="builtin", mono="caller").callers) == 2


def test_a_table_may_list_urls_and_a_bad_one_stops_nothing(run, bucket, site, tmp_path):
    urls = [
        f"{site}/fri-1122.wav",
        f"{bucket}/calls/wed-0847.wav",
        f"{site}/x.wav",
        "odd://a/b.wav",
    ]
    (tmp_path / "calls.csv").write_text("\n".join(["path", *urls]))

    outcome = run("link", tmp_path / "calls.csv", *BUILTIN)
    local = link([CALLS / "fri-1122.wav", CALLS / "wed-0847.wav"], voice_model="builtin").calls

    rows = [*csv.DictReader(outcome.out.splitlines())]
    assert [row["path"] for row in rows] == urls
    assert [row["caller"] for row in rows] == [*(row.caller for row in local), "", ""]
    assert [float(row["speech_s"]) for row in rows[:2]] == pytest.approx(
        [row.speech_s for row in local], abs=0.1
    )
    assert f"{site}/x.wav: not found" in outcome.err
    assert outcome.code == 1


def test_a_store_scans_its_urls_again(bucket, tmp_path, monkeypatch):
    store, builtin = tmp_path / "calls.db", load_voice_model("builtin")
    link(f"{bucket}/calls", store=store, voice_model="builtin", mono="caller")

    assert identify(f"{bucket}/calls/wed-0847.wav", store=store).speech_s > 5

    other = SimpleNamespace(stamp="other", embed=builtin.encoder.embed)
    monkeypatch.setattr(encoder, "load_voice_model", lambda _: replace(builtin, encoder=other))
    with Store(store) as opened:
        assert opened.reembed(LinkOptions("builtin", mono="caller")) == 0


def test_a_stored_url_plays_as_its_file_does(bucket, tmp_path):
    played = []
    for number, folder in enumerate((f"{bucket}/calls", CALLS)):
        store, wav = tmp_path / f"{number}.db", io.BytesIO()
        link([f"{folder}/wed-0847.wav"], store=store, voice_model="builtin", mono="caller")
        with Store(store) as opened:
            write_wav(*opened.recording("@1"), wav)
        played.append(wav.getvalue())

    assert played[0] == played[1]


def test_a_url_is_the_same_call_from_any_folder(bucket, tmp_path, monkeypatch):
    calls = [Call("wed", located(f"{bucket}/calls/wed-0847.wav"))]
    here = incoming_calls(calls, "secret")
    monkeypatch.chdir(tmp_path)

    assert incoming_calls(calls, "secret") == here


@pytest.mark.parametrize(("change", "calls"), [("copy", 2), ("move", 1)])
def test_a_store_tells_a_copied_url_from_a_moved_one(bucket, tmp_path, change, calls):
    old, new, store = f"{bucket}/calls/wed-0847.wav", f"{bucket}/new.wav", tmp_path / "calls.db"
    link([old], store=store, voice_model="builtin", mono="caller")
    getattr(fsspec.filesystem("memory"), change)(old, new)
    link([new], store=store, voice_model="builtin", mono="caller")

    with Store(store) as opened, opened.database.reading() as db:
        stored = [str(row.call.path) for row in read_calls(db)]
    assert stored == [old, new][-calls:]


def test_results_are_not_written_to_a_url(run, bucket, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = ("label", INTERVIEW), ("report", "a.csv"), ("callers", "export", "Ann", "--store=a")

    assert [run(*each, "-o", f"{bucket}/out").code for each in commands] == [2, 2, 2]
    with pytest.raises(UsageError, match="not to the URL"):
        label(["Hello."]).save(f"{bucket}/out.txt")
    assert not [*tmp_path.iterdir()]
