"""Recordings behind URLs, on a web server on loopback that wants a password or a signature."""

import io
from base64 import b64encode
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import fsspec
import pytest
from store.test_store import NOW, files_of, voice
from support import CALLS

import whoagain
from whoagain import Call
from whoagain.audio.decoding import write_wav
from whoagain.runtime.credentials import without_credentials
from whoagain.runtime.paths import located
from whoagain.store import deduplication
from whoagain.store.db import hashes, rows

AUTHORIZATION = f"Basic {b64encode(b'me:opensesame').decode()}"
SOUND = (CALLS / "mon-0912.wav").read_bytes()


class Guarded(BaseHTTPRequestHandler):
    def do_HEAD(self):
        path, _, query = self.path.partition("?")
        is_let_in = self.headers["Authorization"] == AUTHORIZATION or "opensesame" in query
        is_found = is_let_in and path in ("/a.wav", "/2025//b.wav")
        self.send_response(200 if is_found else 404)
        self.send_header("Content-Length", len(SOUND) * is_found)
        self.end_headers()
        return is_found

    def do_GET(self):
        if self.do_HEAD():
            self.wfile.write(SOUND)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def host():
    with ThreadingHTTPServer(("127.0.0.1", 0), Guarded) as server:
        Thread(target=server.serve_forever).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("https://me:p@ss@h/a@b.wav", "https://h/a@b.wav"),
        ("https://key@h:8443/a.wav", "https://h:8443/a.wav"),
        ("http:/me:pw@h/a", "http:/h/a"),
        ("s3://id:se/cret@bucket/a.wav", "s3://id@bucket/a.wav"),
        ("sftp://me@x.org:pw@h/a.wav", "sftp://me@x.org@h/a.wav"),
        (
            "https://h/a.wav?X-Amz-Credential=a/b&versionId=3&X-Amz-Signature=c",
            "https://h/a.wav?versionId=3",
        ),
        ("a.wav?sp=r&sig=c%2F", "a.wav?sp=r"),
        ("403, url='https://h/get?api_key=k'", "403, url='https://h/get'"),
        ("https://h/get?token=abc", "https://h/get?token=removed-ba7816bf8f01cfea"),
        *((each, each) for each in ("abfs://calls@account/a.wav", "http://h:80/a@b.wav?key=7")),
        *((each, each) for each in ("http://[::1]:80/a@b", "7f3@10.0.0.1:5060", "why?policy")),
    ],
)
def test_credentials_go_and_what_names_the_recording_stays(given, kept):
    assert without_credentials(given) == without_credentials(kept) == kept


def test_no_credential_is_stored_and_a_new_one_makes_no_new_call(store, where, host, request):
    def link(signature):
        urls = [f"http://me:opensesame@{host}/{name}.wav" for name in ("a", "absent")]
        urls.append(f"http://{host}/a.wav?id=7&X-Amz-Signature={signature}")
        return whoagain.link(urls, store=where, mono="caller", jobs=1).calls

    assert [row.failed for row in link("opensesame1")] == [False, True, False]
    link("opensesame2")

    paths = [str(row.call.path).removeprefix(f"http://{host}") for row in store.calls()]
    assert paths == ["/a.wav", "/absent.wav", "/a.wav?id=7"]
    assert b"opensesame" not in files_of(store, request)


def test_a_url_with_two_slashes_plays_by_a_netrc_file(store, host, tmp_path, monkeypatch):
    store.add(Call("b", located(f"http://me:opensesame@{host}/2025//b.wav")), voice("a1"))
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password opensesame")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setitem(fsspec.config.conf, "http", {"client_kwargs": {"trust_env": True}})

    write_wav(*store.recording("b"), played := io.BytesIO())

    assert str(store.call("b").call.path) == f"http://{host}/2025//b.wav"
    assert len(played.getvalue()) > 40_000


@pytest.fixture
def signed(store, monkeypatch):
    """A call as the first release stored it. Its file cannot be read, so its names must match."""
    name = "memory://me:opensesame@calls/x//a.wav?sig=opensesame"
    call = Call(name.replace("//", "/"), located(name))
    with monkeypatch.context() as patch:
        for module in (hashes, rows, deduplication):
            patch.setattr(module, "public_call", lambda call: call)
        store.add(replace(call, path=located(name.replace("x//", "x/"))), voice("a1"))
    assert "opensesame" in str(store.call("@1").call.path)
    return call


def test_a_row_with_credentials_is_matched_and_loses_them(store, signed, request):
    store.link([signed])

    assert [(row.ref, row.call.id, str(row.call.path)) for row in store.calls()] == [
        ("@1", "memory:/me@calls/x/a.wav", "memory://me@calls/x//a.wav")
    ]
    assert b"opensesame" not in files_of(store, request)


def test_a_row_with_credentials_is_erased_by_a_refusal(store, signed):
    store.add(replace(signed, id="renamed", consent=False))

    assert store.calls() == []


@pytest.mark.parametrize("credential", ["opensesame", "renewed"])
def test_a_forgotten_url_stays_out_whatever_its_credentials(store, signed, credential):
    store.forget(store.call("@1").caller)
    again = Call("renamed", located(str(signed.path).replace("opensesame", credential)), time=NOW)

    assert store.add(again, voice("a1")).note == "forgotten"


def test_a_hash_of_a_url_with_its_credentials_still_bars_it(store):
    with store.database.writing() as db:
        mark = hashes.keyed_hash(rows.read_settings(db).secret, "path", "memory://me:pw@c/x/a.wav")
        hashes.suppress(db, {mark}, "forgotten")

    assert store.add(Call("a", located("memory://me:pw@c/x//a.wav"))).note == "forgotten"
