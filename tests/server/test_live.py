"""Most tests stream a recording that the store has, so that only the transport can fail them.

Of an unseen call of ten seconds, among three callers, the built-in encoder is rightly unsure.
"""

import json
import re
import signal
import socket
import struct
import subprocess
import sys
from base64 import b64encode
from contextlib import suppress
from datetime import datetime
from functools import partial
from time import sleep
from uuid import uuid4

import av
import numpy as np
import pytest
import soxr
import uvicorn
from signals import keypad, ringing, seconds, silence, sound, write
from support import CALLS, CAMPLUSPLUS, ROOT, needs_shared
from websockets.exceptions import ConnectionClosedError, ConnectionClosedOK, InvalidStatus
from websockets.sync.client import connect

import whoagain
from whoagain.server import limits
from whoagain.server.routes.twilio import from_mu_law
from whoagain.store.store import Store

TWILIO = {"token": "a-token-only-for-tests", "names": ("calls.example",), "twilio_token": "12345"}
# By Twilio's own library, for wss://calls.example/v1/twilio and that auth token.
SIGNATURE = "Yi+qKlPSpFt+yirSkCQ8aEaUawM="


def pcm(samples, rate_hz=8000):
    return (soxr.resample(samples, 16_000, rate_hz).clip(-1, 1) * 32767).astype("<i2").tobytes()


def cut(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


def call(server, path="/v1/live", headers=None, **query):
    url = server.client.build_request("GET", path, params=query).url.copy_with(scheme="ws")
    return connect(str(url), additional_headers=headers, proxy=None)


def answers_to(server, packets, **query):
    with call(server, **query) as line:
        for packet in [*packets, "end"]:
            line.send(packet)
        return [*map(json.loads, line)]


def closing(line):
    with pytest.raises(ConnectionClosedError) as closed:
        list(line)
    return closed.value.rcvd.code, closed.value.rcvd.reason


def read_until(server, call_id, **wanted):
    for _ in range(1200):
        answer = server.client.get(f"/v1/live/{call_id}").json()
        if wanted.items() <= answer.items():
            return answer
        sleep(0.05)
    raise AssertionError(answer)


def test_the_answer_firms_up_and_is_provisional_until_a_link(serve, store):
    server = serve(store)
    caller = server.store.call("mon-0912").caller

    first, *later, last = answers_to(server, cut(pcm(sound("fri-1122")), 320), call_id="a/1")

    assert (first["answer"], first["note"]) == ("unsure", "too little speech")
    assert [each["speech_s"] for each in later][:3] == [2, 4, 8]
    assert (last["answer"], last["caller"], last["ended"]) == ("known", caller, True)
    assert len(last["history"]) == 3
    ended = read_until(server, "a/1", caller=caller)
    assert (ended["provisional"], ended["evidence"]) == (True, last["evidence"])
    server.store.relink()
    assert not read_until(server, "a/1", caller=caller)["provisional"]


@pytest.mark.parametrize(
    ("model", "least_probability"),
    [("builtin", 0.5), pytest.param(CAMPLUSPLUS, 0.9, marks=needs_shared, id="cam++")],
)
def test_an_unseen_call_points_to_its_caller_as_its_file_does(
    serve, tmp_path, model, least_probability
):
    others = [whoagain.Call(each.stem, each) for each in sorted(CALLS.glob("[!f]*.wav"))]
    whoagain.link(others, store=tmp_path / "new.db", voice_model=model, jobs=1)
    server = serve(tmp_path / "new.db")
    of_file = whoagain.identify(CALLS / "fri-1122.wav", store=tmp_path / "new.db")

    last = answers_to(server, cut(pcm(sound("fri-1122")), 320))[-1]

    best = last["caller"] or last["runners_up"][0]["caller"]
    assert (best, last["answer"]) == (server.store.call("mon-0912").caller, of_file.answer)
    assert least_probability < last["probability"] == pytest.approx(of_file.probability, abs=0.05)


def test_a_prompt_that_the_store_learns_is_left_out_of_later_calls(serve, store, tmp_path):
    server, prompt = serve(store), seconds(sound("tue-1005"), 0, 6)
    assert answers_to(server, [pcm(prompt)])[-1]["speech_s"] > 4
    for lead_s, name in ((0.3, "mon-0912"), (0.77, "mon-1430")):
        parts = [silence(lead_s), prompt, silence(0.5), sound(name)]
        write(tmp_path / "calls" / f"{name}.wav", np.concatenate(parts))
    whoagain.link(tmp_path / "calls", store=store, mono="caller", jobs=1)
    answers_to(server, [pcm(sound("fri-1122"))])  # a call starts with the last call's prompts

    last = answers_to(server, [pcm(prompt)], call_id="hung up")[-1]

    assert last["note"] == "too little speech"
    assert server.client.get("/v1/live/hung up").status_code == 404


def test_a_server_that_is_behind_hangs_up_on_nobody(serve, store, monkeypatch):
    impatient = partial(uvicorn.Config, ws_ping_interval=0.01, ws_ping_timeout=0.001)
    monkeypatch.setattr(uvicorn, "Config", impatient)

    last = answers_to(serve(store), cut(pcm(sound("fri-1122")), 320))[-1]

    assert (last["ended"], last["answer"]) == (True, "known")


def test_the_client_in_the_manual_works(serve, store, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/service.md").read_text(), re.DOTALL)
    exec(code, manual := {})

    found = manual["answers"]([pcm(sound("fri-1122"))], f"ws{serve(store).url[4:]}/v1/live")

    assert found[-1]["answer"] == "known"


def test_neither_the_rate_nor_the_packets_matter(serve, store):
    server, voice = serve(store, keep_live=False), sound("fri-1122")

    def last(size, rate_hz):
        return answers_to(server, cut(pcm(voice, rate_hz), size), rate_hz=rate_hz, call_id="a")[-1]

    usual, odd, wide = last(320, 8000), last(100_001, 8000), last(9601, 48_000)

    assert odd == usual
    assert wide["caller"] == usual["caller"] is not None
    assert len(server.store.calls()) == 6


def test_a_running_call_is_read_by_id_and_shows_no_erased_caller(serve, store):
    server = serve(store)
    caller = server.store.call("mon-0912").caller
    with call(server, call_id="a") as line:
        line.send(pcm(sound("fri-1122")))

        assert not read_until(server, "a", caller=caller)["ended"]
        server.store.forget(caller)
        assert caller not in server.client.get("/v1/live/a").text
    assert server.client.get("/v1/live/b").status_code == 404


def test_a_recording_that_is_imported_later_is_the_same_call(serve, tmp_path):
    others = [whoagain.Call(each.stem, each) for each in sorted(CALLS.glob("[!f]*.wav"))]
    whoagain.link(others, store=tmp_path / "new.db", voice_model="builtin", jobs=1)
    server = serve(tmp_path / "new.db")
    answers_to(server, [pcm(sound("fri-1122"))], call_id="a")

    recorded = whoagain.Call("a", CALLS / "fri-1122.wav", time=datetime.now().astimezone())
    server.store.link([recorded])

    assert server.store.caller(server.store.call("mon-0912").caller).call_count == 3


def test_no_voiceprint_is_made_without_consent_or_speech(serve, store):
    server = serve(store)

    refused = answers_to(server, [pcm(sound("fri-1122"))], consent="no")
    tones = answers_to(server, [pcm(np.concatenate([ringing(), keypad()] * 2))])

    assert {(each["note"], each["speech_s"]) for each in refused} == {("no consent", 0)}
    assert {(each["note"], each["speech_s"]) for each in tones} == {("too little speech", 0)}
    assert len(server.store.calls()) == 6


def test_bad_streams_and_too_many_are_closed_with_a_reason(serve, store):
    server = serve(store, max_live_calls=1)
    with call(server, rate_hz="8k") as line:
        assert closing(line) == (1008, "rate_hz is from 8000 to 192000")
    with call(server, call_id="a") as first:
        first.recv()
        with call(server, call_id="a") as line:
            assert closing(line) == (1008, "a call with this id is in progress")
        with call(server) as line:
            assert closing(line)[0] == 1013
        first.send("hello")
        assert closing(first)[0] == 1008
    with call(server) as line:
        line.recv()
        with suppress(ConnectionClosedError):
            line.send(bytes(limits.MAX_MESSAGE_BYTES + 2))
        with pytest.raises(ConnectionClosedError):
            line.recv()


@pytest.mark.parametrize(("limit", "seconds"), [("IDLE_S", 0.05), ("MAX_CALL_S", 1)])
def test_an_idle_or_endless_call_is_ended(serve, store, monkeypatch, limit, seconds):
    monkeypatch.setattr(limits, limit, seconds)
    with call(serve(store)) as line:
        with suppress(ConnectionClosedOK):
            line.send(bytes(16_000))

        assert [json.loads(each)["ended"] for each in line] == [False, True]


def test_without_a_store_a_call_is_refused(serve):
    with pytest.raises(InvalidStatus, match="404"):
        call(serve())


def mu_law(samples):
    frame = av.AudioFrame.from_ndarray(np.frombuffer(pcm(samples), "<i2")[None], "s16", "mono")
    frame.sample_rate = 8000
    codec = av.CodecContext.create("pcm_mulaw", "w")
    codec.sample_rate, codec.format, codec.layout = 8000, "s16", "mono"
    return b"".join(map(bytes, codec.encode(frame)))


def twilio_events(**parameters):
    """Both tracks, with another voice on the one that is not the caller's."""
    media_format = {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1}
    start = {"callSid": "CA1", "tracks": ["inbound", "outbound"], "mediaFormat": media_format}
    yield {"event": "connected", "protocol": "Call", "version": "1.0.0"}
    yield {"event": "start", "start": {**start, "customParameters": parameters}}
    yield {"event": "dtmf", "dtmf": {"track": "inbound_track", "digit": "1"}}
    for track, name in (("outbound", "mon-1430"), ("inbound", "fri-1122")):
        for payload in cut(mu_law(sound(name)), 160):
            media = {"track": track, "timestamp": "5", "payload": b64encode(payload).decode()}
            yield {"event": "media", "sequenceNumber": "4", "media": media}
    yield {"event": "stop", "stop": {"callSid": "CA1"}}


def test_mu_law_is_decoded_as_ffmpeg_does():
    codec = av.CodecContext.create("pcm_mulaw", "r")
    codec.sample_rate, codec.layout = 8000, "mono"
    (frame,) = codec.decode(av.Packet(bytes(range(256))))

    assert from_mu_law(bytes(range(256))) == frame.to_ndarray().tobytes()


@pytest.mark.parametrize("path", ["/v1/twilio", "/v1/twilio/"])
def test_twilio(serve, store, path):
    server = serve(store, **TWILIO)
    with call(server, path, {"X-Twilio-Signature": SIGNATURE}) as line:
        for event in twilio_events(number="+12125550100", consent="yes"):
            line.send(json.dumps(event))

        assert [*line] == []
    answer = read_until(server, "CA1", ended=True)
    assert answer["caller"] == server.store.call("mon-0912").caller
    assert server.store.call("CA1").call.number == "2125550100"
    with call(server, "/v1/twilio", {"X-Twilio-Signature": SIGNATURE}) as line:
        line.send('{"event": "start", "start": {}}')
        assert closing(line) == (1008, "not a Twilio media stream: start.callSid: Field required")


@pytest.mark.parametrize(
    ("settings", "signature"),
    [(TWILIO, ""), ({**TWILIO, "twilio_token": "54321"}, SIGNATURE), ({}, SIGNATURE)],
)
@pytest.mark.parametrize("path", ["/v1/twilio", "/v1/twilio/"])
def test_twilio_must_sign(serve, store, settings, signature, path):
    with pytest.raises(InvalidStatus, match="403"):
        call(serve(store, **settings), path, {"X-Twilio-Signature": signature})


def packet(kind, payload=b""):
    return struct.pack(">BH", kind, len(payload)) + payload


@pytest.mark.parametrize(("kind", "rate_hz"), [(0x10, 8000), (0x12, 16_000)])
def test_audiosocket(serve, store, kind, rate_hz):
    server, call_id = serve(store), uuid4()
    audio = (packet(kind, each) for each in cut(pcm(sound("fri-1122"), rate_hz), 320))
    stream = packet(0x01, call_id.bytes) + packet(0x03, b"7") + b"".join(audio)
    with socket.create_connection(server.audiosocket, 60) as asterisk:
        for part in cut(stream, 1001):
            asterisk.sendall(part)

        assert not read_until(server, call_id, answer="known")["ended"]
        asterisk.sendall(packet(0x00))
        assert asterisk.recv(1) == b""
    assert server.store.call(str(call_id)).caller == server.store.call("mon-0912").caller


@pytest.mark.parametrize(("encode", "is_warned"), [(mu_law, True), (pcm, False)])
def test_audiosocket_warns_of_another_codec(serve, store, caplog, encode, is_warned):
    audio = (packet(0x10, each) for each in cut(encode(4 * sound("fri-1122")), 160))
    with socket.create_connection(serve(store).audiosocket, 60) as asterisk:
        asterisk.sendall(packet(0x01, uuid4().bytes) + b"".join(audio) + packet(0x00))

        assert asterisk.recv(1) == b""
    assert caplog.text.count("c(slin)") == is_warned


def test_audiosocket_drops_what_is_not_asterisk(serve, store, caplog):
    with socket.create_connection(serve(store).audiosocket, 60) as browser:
        browser.sendall(b"GET")

        assert browser.recv(1) == b""
    assert "does not begin with a UUID" in caplog.text


def test_the_command_keeps_the_calls_in_progress_when_it_is_stopped(store, monkeypatch):
    for name in ("WHOAGAIN_VOICE_MODEL", "WHOAGAIN_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    command = [sys.executable, "-m", "whoagain", "serve", "--store", store, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://(127.0.0.1:\d+)", server.stderr.readline())[1]
            assert server.stderr.readline() == f"open http://{address}/ in a browser\n"
            with connect(f"ws://{address}/v1/live?call_id=a", proxy=None, open_timeout=60) as line:
                line.send(pcm(sound("fri-1122")))
                firm = next(each for each in map(json.loads, line) if each["speech_s"] >= 8)
                assert firm["answer"] == "known"
                server.send_signal(signal.SIGTERM)

                assert server.communicate(timeout=120)[1] == ""
        finally:
            server.kill()
    with Store(store) as opened:
        assert opened.call("a").caller == opened.call("mon-0912").caller
