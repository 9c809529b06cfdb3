"""A client that uses the service as it was released."""

import hmac
import io
import json
import re
import socket
import struct
import uuid
import wave
from base64 import b64encode

import httpx
import pytest
from compatibility import shapes
from compatibility.shapes import NAME, TOKEN, TWILIO_TOKEN, has
from support import CALLS, INTERVIEW, INTERVIEW_SPEAKERS, pattern
from websockets.exceptions import ConnectionClosedError
from websockets.sync.client import connect

LIVE = f"{shapes.IDENTIFIED} call_id ended provisional"
TALK = {"file": (INTERVIEW.name, INTERVIEW.read_bytes())}


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def dial(http, path, headers=None):
    url = f"ws://127.0.0.1:{http.base_url.port}{path}"
    headers = headers or {"Authorization": f"Bearer {TOKEN}"}
    return connect(url, additional_headers=headers, proxy=None)


@pytest.fixture
def pcm(http):
    """The first caller's voice, as the service plays it."""
    with wave.open(io.BytesIO(http.get("/v1/calls/@1/audio").content)) as sound:
        assert sound.getparams()[:3] == (1, 2, 8000)
        return sound.readframes(sound.getnframes())


def test_label(http):
    form = {"speakers": "2", "known": '{"1": "Jane"}', "relabel": "true", "encoding": "utf-8"}
    naming = {"to": "vtt", "names": '{"Jane": "Ann"}'}

    file = http.post("/v1/label", files=TALK, data=form | naming)
    found = ok(http.post("/v1/label/lines", files=TALK, data=form))

    assert file.text.startswith("WEBVTT")
    assert "<v Ann>" in file.text
    assert ".vtt" in file.headers["content-disposition"]
    assert has(found, "format converts_to unused_name to_check warning lines")
    assert has(
        found["lines"][0], "row conversation speaker text start_s end_s confidence doubtful stated"
    )
    assert pattern(line["speaker"] for line in found["lines"]) == INTERVIEW_SPEAKERS


def test_identify(http):
    upload = {"audio": ("call.wav", (CALLS / "wed-0847.wav").read_bytes())}

    found = ok(http.post("/v1/identify", files=upload, data={"channel": "mix"}))

    assert has(found, shapes.IDENTIFIED)
    assert has(found["runners_up"][0], shapes.RUNNER_UP)
    assert has(found["history"][0], shapes.CALL)
    assert (found["answer"], found["caller"]) == ("known", "caller-0001")


def test_add_a_call_and_forget_its_caller(http):
    form = {"call_id": "up", "time": "2026-04-01T09:00:00", "number": "+441134960103"}
    form |= {"success": "true", "consent": "yes", "channel": "1"}
    # With other last samples, since the recording itself is stored already.
    upload = {"audio": ("up.wav", (CALLS / "tue-1005.wav").read_bytes()[:-2] + b"\x7e\x7e")}

    added = ok(http.post("/v1/calls", files=upload, data=form))
    receipt = ok(http.delete(f"/v1/callers/{added['call']['caller']}"))
    again = ok(http.post("/v1/calls", files=upload))

    assert has(added["call"], shapes.CALL)
    assert (added["stored"], added["call"]["call_id"], added["note"]) == (True, "up", "")
    assert has(receipt, shapes.RECEIPT)
    assert (again["stored"], again["call"], again["note"]) == (False, None, "forgotten")


def test_callers_and_decisions(http):
    pair = {"call": "@2", "other": "calls/thu-1618"}
    made = [
        ok(http.put("/v1/callers/caller-0002/name", json={"name": "Ada"})),
        ok(http.post("/v1/callers/Ada/split", json={"calls": ["@5"]})),
        ok(http.post("/v1/decisions/same", json=pair)),
        ok(http.post("/v1/decisions/different", json=pair)),
        ok(http.post("/v1/callers/Ada/merge", json={"others": ["caller-0001"]})),
    ]
    for decision in reversed(made[1:]):
        assert has(ok(http.post(f"/v1/decisions/{decision['number']}/undo")), shapes.DECISION)

    listed = ok(http.get("/v1/callers?search=Ada&order=recent&offset=0&limit=5"))
    (latest,) = ok(http.get("/v1/decisions?offset=0&limit=1"))
    assert [each["kind"] for each in made] == ["name", "split", "same", "different", "merge"]
    assert (latest["kind"], latest["undone"]) == ("merge", True)
    assert listed["total"] == 1
    assert has(listed["callers"][0], "caller name call_count first last")
    assert has(ok(http.get("/v1/callers/Ada")), shapes.CALLER)
    assert has(ok(http.get("/v1/callers/Ada/export")), shapes.EXPORT)
    for doubt in ok(http.get("/v1/doubts?limit=5")):
        assert has(doubt, "call other linked probability evidence")


def test_failures(http):
    for response, status in [
        (http.get("/v1/callers/nobody"), 404),
        (http.post("/v1/label", files=TALK, data={"speakers": "0"}), 422),
        (http.get("/v1/callers", headers={"Authorization": ""}), 401),
    ]:
        assert response.status_code == status
        assert isinstance(response.json()["detail"], str)


def test_live(http, pcm):
    with dial(http, "/v1/live?call_id=42&rate_hz=8000&number=01134960101&consent=yes") as line:
        line.send(pcm)
        line.send("end")
        *_, last = map(json.loads, line)
    with dial(http, "/v1/live?rate_hz=1") as line, pytest.raises(ConnectionClosedError) as closed:
        line.recv(30)

    assert has(last, LIVE)
    assert (last["call_id"], last["ended"], last["caller"]) == ("42", True, "caller-0001")
    assert has(ok(http.get("/v1/live/42")), LIVE)
    assert closed.value.rcvd.code == 1008


def test_twilio(http):
    signature = hmac.digest(TWILIO_TOKEN.encode(), f"wss://{NAME}/v1/twilio".encode(), "sha1")
    mu_law = (CALLS / "fri-1122.wav").read_bytes().partition(b"data")[2][4:]
    start = {
        "callSid": "CA1",
        "tracks": ["inbound"],
        "mediaFormat": {"encoding": "audio/x-mulaw", "sampleRate": 8000},
        "customParameters": {"number": "+441134960101", "consent": "yes"},
    }
    media = {"track": "inbound", "payload": b64encode(mu_law).decode()}

    with dial(http, "/v1/twilio", {"X-Twilio-Signature": b64encode(signature).decode()}) as line:
        line.send(json.dumps({"event": "connected"}))
        line.send(json.dumps({"event": "start", "start": start}))
        line.send(json.dumps({"event": "media", "media": media}))
        line.send(json.dumps({"event": "stop"}))
        assert [*line] == []

    assert ok(http.get("/v1/live/CA1"))["caller"] == "caller-0001"


def test_audiosocket(http, server, pcm):
    call = uuid.UUID(int=7)
    sound = [(0x10, pcm[start : start + 8000]) for start in range(0, len(pcm), 8000)]

    with socket.create_connection(("127.0.0.1", server.audiosocket), 30) as line:
        for kind, payload in [(0x01, call.bytes), *sound, (0x00, b"")]:
            line.sendall(struct.pack(">BH", kind, len(payload)) + payload)
        assert line.recv(1) == b""

    assert ok(http.get(f"/v1/live/{call}"))["caller"] == "caller-0001"


def test_health_and_metrics(http):
    assert ok(http.get("/health", headers={"Authorization": "", "Host": NAME}))["status"] == "ok"
    assert has(
        http.get("/metrics").text,
        "whoagain_request_seconds whoagain_live_calls whoagain_live_audio_seconds "
        "whoagain_live_step_seconds whoagain_live_outcomes",
    )


def test_pages(http):
    """The ones that people bookmark, with whatever scripts and styles they ask for."""
    pages = ("/", "/?caller=caller-0001&call=@1", "/?panel=decisions&order=id", "/transcript")

    with httpx.Client(base_url=http.base_url, trust_env=False) as browser:
        assert "<form" in browser.get("/sign-in").text
        assert browser.post("/sign-in", data={"token": TOKEN}).is_redirect
        for page in map(browser.get, pages):
            assert page.status_code == 200
            assert page.headers["content-type"].startswith("text/html")
            for asset in re.findall(r'"(/[^"?]+\.(?:css|js|svg))"', page.text):
                assert browser.get(asset).status_code == 200
