"""The report and the watch list over HTTP, on the SYNTHETIC example calls."""

import json

from support import CALLS
from websockets.sync.client import connect

import whoagain
from whoagain.audio.decoding import SAMPLE_RATE_HZ, read_blocks


def test_the_report_is_the_librarys(serve, store):
    client = serve(store).client
    asked = {"by": ["agent"], "exclude": ["caller-0003"], "within": "2d"}
    assert (
        client.get("/v1/report", params=asked).json()
        == whoagain.report(store=store, **asked).figures
    )

    page = client.get("/v1/report", params={"format": "html"})
    assert "<h1>Repeat callers</h1>" in page.text
    assert "style-src 'unsafe-inline'" in page.headers["Content-Security-Policy"]
    for bad in ({"within": "soon"}, {"by": "queue"}, {"from": "2025-03"}, {"to": "March"}):
        assert client.get("/v1/report", params=bad).status_code == 422


def test_every_answer_says_who_is_watched(serve, store):
    running, recording = serve(store), CALLS / "wed-0847.wav"
    client = running.client
    caller = running.store.call("wed-0847").caller
    flag = client.put(f"/v1/callers/{caller}/watch", json={"reason": "fraud"}).json()
    assert client.get("/v1/watch-list").json() == [flag]

    files = {"audio": recording.read_bytes()}
    with connect(
        f"ws{running.url[4:]}/v1/live?call_id=x&rate_hz={SAMPLE_RATE_HZ}", proxy=None
    ) as socket:
        for block in read_blocks(recording):
            socket.send((block[0] * 32767).astype("<i2").tobytes())
        socket.send("end")
        *_, last = map(json.loads, socket)
    answers = [
        last,
        client.get("/v1/live/x").json(),
        client.post("/v1/identify", files=files).json(),
        client.post("/v1/calls", files=files).json()["call"],
        client.get(f"/v1/callers/{caller}").json(),
    ]
    assert [each["watch"] for each in answers] == ["fraud"] * 5

    assert client.delete(f"/v1/callers/{caller}/watch").status_code == 204
    assert client.post("/v1/identify", files=files).json()["watch"] is None
