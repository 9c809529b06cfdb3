import hashlib
import json
import random
import socket
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from huggingface_hub import constants, try_to_load_from_cache

from whoagain.asr.models import AsrModel
from whoagain.errors import InputError
from whoagain.runtime import hub

CONTENT = random.Random(0).randbytes(300_000)
FILE = hub.HubFile(
    "maker/model", "onnx/m.onnx", "a" * 40, hashlib.sha256(CONTENT).hexdigest(), "name it in X"
)


class Hub(BaseHTTPRequestHandler):
    """Hangs up after each of the server's `breaks` bytes in turn, then sends all."""

    def do_GET(self):
        server = self.server
        server.requests.append(self)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.ranges else 0
        rest = (server.listing if "/api/" in self.path else server.content)[start:]
        self.send_response(416 if not rest else 206 if start else 200)
        self.send_header("Content-Length", str(len(rest)))
        self.end_headers()
        self.wfile.write(rest[: server.breaks.pop(0) if server.breaks else None])

    def log_message(self, *_):
        pass


def point_at(monkeypatch, port):
    endpoint = f"http://127.0.0.1:{port}"
    template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)


@pytest.fixture
def server(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.breaks, server.content, server.ranges = [], [], CONTENT, True
        point_at(monkeypatch, server.server_port)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_the_pinned_file_is_asked_for_once_and_with_no_token(server, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret")

    path = hub.fetch(FILE)

    assert hub.fetch(FILE) == path
    assert path.read_bytes() == CONTENT
    [request] = server.requests
    assert request.path == f"/maker/model/resolve/{FILE.revision}/onnx/m.onnx"
    assert "Authorization" not in request.headers
    assert try_to_load_from_cache(FILE.repository, FILE.name, revision=FILE.revision) == str(path)


def test_a_broken_download_goes_on_where_it_stopped_even_in_a_later_run(server):
    server.breaks = [1000, 2000, 0]
    with pytest.raises(hub.DownloadError, match=r"onnx/m.onnx of maker/model .* name it in X"):
        hub.fetch(FILE)
    assert hub.cached(FILE) is None

    assert hub.fetch(FILE).read_bytes() == CONTENT
    ranges = [request.headers["Range"] for request in server.requests]
    assert ranges == [None, "bytes=1000-", "bytes=3000-", "bytes=3000-"]


def test_a_server_that_ignores_ranges_still_gives_the_file(server):
    server.breaks, server.ranges = [1000], False

    assert hub.fetch(FILE).read_bytes() == CONTENT


def test_a_download_killed_after_its_last_byte_is_finished(server):
    path = hub.fetch(FILE)
    path.rename(f"{path}.incomplete")

    assert hub.fetch(FILE).read_bytes() == CONTENT


def test_other_bytes_are_refused_and_not_kept(server):
    server.content = b"<html>Sign in to the hotel's network</html>"
    with pytest.raises(hub.DownloadError, match="wrong SHA-256"):
        hub.fetch(FILE)

    server.content = CONTENT
    assert hub.fetch(FILE).read_bytes() == CONTENT


def test_a_hub_that_never_answers_is_waited_for_once(server, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        point_at(monkeypatch, mute.getsockname()[1])
        for name in ("a.onnx", "b.onnx"):
            with pytest.raises(hub.DownloadError, match=f"{name} .*timed out"):
                hub.fetch(replace(FILE, name=name))

        mute.setblocking(False)
        mute.accept()[0].close()
        with pytest.raises(BlockingIOError):
            mute.accept()


def test_the_copy_that_an_earlier_release_cached_is_used(server, tmp_path):
    folder = tmp_path / "models--csukuangfj--speaker-embedding-models"
    copy = folder / "snapshots" / ("b" * 40) / hub.VOICE.name
    for path, text in ((folder / "refs" / "main", "b" * 40), (copy, "weights")):
        path.parent.mkdir(parents=True)
        path.write_text(text)

    assert hub.fetch(hub.VOICE) == copy
    assert not server.requests


def test_a_copy_is_supplied_by_hand(server, monkeypatch, tmp_path):
    own = tmp_path / "own.onnx"
    monkeypatch.setenv("WHOAGAIN_SEGMENTATION_MODEL", str(own))
    with pytest.raises(InputError, match="WHOAGAIN_SEGMENTATION_MODEL names it"):
        hub.fetch(hub.SEGMENTATION)

    own.touch()
    assert hub.fetch(hub.SEGMENTATION) == own
    assert not server.requests


def test_of_a_users_repository_one_set_of_weights_is_fetched_once(server):
    wanted = ["config.json", "tokenizer.json", "vocabulary.txt", "model.bin"]
    names = [*wanted, "README.md", "model.safetensors", "old/model.bin"]
    siblings = [{"rfilename": name, "lfs": {"sha256": FILE.sha256}} for name in names]
    server.listing = json.dumps({"sha": "c" * 40, "siblings": siblings}).encode()
    model = AsrModel.named("maker/whisper-ct2")
    assert model.ready() is None

    folder = model.fetch()

    assert model.fetch() == model.ready() == folder
    paths = [request.path for request in server.requests[1:]]
    assert paths == [f"/maker/whisper-ct2/resolve/{'c' * 40}/{name}" for name in wanted]


def test_models_fetch_goes_on_past_a_failure_and_list_shows_it(server, run, monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path))
    monkeypatch.setattr(hub, "VOICE", replace(hub.VOICE, sha256=FILE.sha256))

    fetched, listed = run("models", "fetch"), run("models", "list")

    assert (fetched.code, fetched.out) == (1, f"voice: {hub.cached(hub.VOICE)}\n")
    assert "WHOAGAIN_SEGMENTATION_MODEL" in fetched.err
    assert "config.json of openai/whisper-tiny could not be downloaded" in fetched.err
    rows = listed.out.splitlines()[1:]
    assert [row.endswith("not fetched") for row in rows] == [True, False, True]
