import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress

import numpy as np
import pytest
from signals import sound, write
from support import CALLS

from whoagain.audio import decoding
from whoagain.linking.options import LinkOptions

BUILTIN = LinkOptions("builtin", jobs=1)


def post(server, path, name, **fields):
    file = CALLS / f"{name}.wav" if isinstance(name, str) else name
    return server.client.post(path, files={"audio": (file.name, file.read_bytes())}, data=fields)


def test_identify_answers_and_stores_nothing(serve, store):
    server = serve(store)

    found = post(server, "/v1/identify", "wed-0847").json()

    assert (found["answer"], found["caller"]) == ("known", server.store.call("mon-0912").caller)
    assert len(found["history"]) == 3
    assert len(server.store.calls()) == 6


def test_an_added_call_is_provisional_and_is_stored_once(serve, tmp_path):
    server = serve(tmp_path / "new.db", options=BUILTIN)
    details = {"number": "+1 (212) 555-0100", "time": "2026-03-02T09:12:00Z", "success": "no"}

    first, again = (post(server, "/v1/calls", "mon-0912", **details).json() for _ in range(2))

    assert first == again
    call = first["call"]
    assert (call["call_id"], call["number"], call["success"]) == ("mon-0912", "2125550100", False)
    assert (call["provisional"], call["path"]) == (True, None)
    assert len(server.store.calls()) == 1


def test_an_upload_leaves_the_stored_path_of_its_recording(serve, store):
    server = serve(store)

    post(server, "/v1/calls", "tue-1005")

    assert server.store.call("tue-1005").call.path == CALLS / "tue-1005.wav"


@pytest.mark.parametrize("route", ["identify", "calls", "calls/tue-1005/audio"])
def test_a_kill_would_leave_no_audio_in_the_temporary_folder(
    serve, store, tmp_path, monkeypatch, route
):
    """The folder is listed whenever audio is decoded. A large upload does not stay in memory."""
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    large = write(tmp_path / "large.wav", np.resize(sound("fri-1122"), 70 * 16_000))
    server, listed, decode = serve(store), [], decoding._decode
    monkeypatch.setattr(
        decoding, "_decode", lambda *given: listed.append([*folder.iterdir()]) or decode(*given)
    )

    path = f"/v1/{route}"
    answer = server.client.get(path) if "/" in route else post(server, path, large)

    assert (answer.status_code, large.stat().st_size > 2**20) == (200, True)
    assert listed
    assert not any(listed)


def test_refused_and_forgotten_calls_stay_out(serve, tmp_path):
    server = serve(tmp_path / "new.db", options=BUILTIN)
    server.store.forget(post(server, "/v1/calls", "tue-1005").json()["call"]["caller"])

    answers = [
        post(server, "/v1/calls", "tue-1005", call_id="under another id"),
        post(server, "/v1/calls", "mon-0912", consent="no"),
        post(server, "/v1/calls", "mon-1430", consent=""),
    ]

    assert [each.json()["note"] for each in answers] == ["forgotten", "no consent", "no consent"]
    assert server.store.calls() == []


def test_bad_requests_say_what_is_wrong(serve, store, tmp_path):
    server = serve(store)
    (notes := tmp_path / "notes.wav").write_text("not sound")

    for answer, words in [
        (post(server, "/v1/identify", notes), "notes.wav: not audio"),
        (post(server, "/v1/calls", notes), "notes.wav: not audio"),
        (post(server, "/v1/calls", "tue-1005", consent="perhaps"), "consent must be yes or no"),
        (post(server, "/v1/calls", "tue-1005", time="soon"), "time: "),
        (post(server, "/v1/identify", "tue-1005", channel="top"), "the channel is"),
        (server.client.post("/v1/identify"), "audio: Field required"),
    ]:
        assert answer.status_code == 422
        assert answer.json()["detail"].startswith(words)
    assert len(server.store.calls()) == 6


def test_without_a_store_it_says_so(serve):
    answer = post(serve(), "/v1/identify", "tue-1005")

    assert answer.status_code == 404
    assert "--store" in answer.json()["detail"]


def test_a_store_that_is_gone_is_the_servers_fault(serve, store):
    server = serve(store)
    assert server.client.get("/health").json() == {"status": "ok"}

    store.unlink()

    assert server.client.get("/health").status_code == 503
    assert post(server, "/v1/calls", "tue-1005").status_code == 503


def test_metrics_name_routes_and_no_calls(serve, store):
    client = serve(store).client
    client.get("/v1/live/mon-0912")

    text = client.get("/metrics").text

    assert 'whoagain_request_seconds_count{route="/v1/live/{call_id:path}",status="200"} 1' in text
    assert "mon-0912" not in text


def test_an_import_while_it_serves_loses_nothing(serve, tmp_path):
    """Another process imports while SYNTHETIC calls, scraps of one example, keep arriving."""
    server = serve(tmp_path / "new.db", options=BUILTIN)
    folder = shutil.copytree(CALLS, tmp_path / "calls", ignore=shutil.ignore_patterns("tue*"))
    voice, added = sound("tue-1005"), []
    command = [sys.executable, "-m", "whoagain", "link", folder, "--store", tmp_path / "new.db"]
    with subprocess.Popen([*command, "--voice-model", "builtin"], stdout=subprocess.PIPE) as link:
        while link.poll() is None or not added:
            scrap = write(tmp_path / "scrap.wav", np.roll(voice, -160 * len(added))[:64_000])
            added.append(post(server, "/v1/calls", scrap, call_id=f"added-{len(added)}").json())
            with suppress(subprocess.TimeoutExpired):
                link.wait(0.3)

    assert link.returncode == 0
    assert all(each["stored"] for each in added)
    stored = {row.call.id for row in server.store.calls() if row.caller}
    imported = {path.stem for path in folder.glob("*.wav")}
    assert stored == imported | {each["call"]["call_id"] for each in added}
    assert post(server, "/v1/identify", "mon-1430").json()["history"]
