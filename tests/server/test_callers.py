import shutil
import tempfile
import wave
from io import BytesIO

import numpy as np
import pytest
from crowd import fill
from signals import sound, tone, write
from support import CALLS, pattern

import whoagain

IDS = ["mon-0912", "wed-0847", "fri-1122", "mon-1430", "thu-1618", "tue-1005"]


@pytest.fixture
def server(serve, store):
    return serve(store)


def caller(server, call):
    return server.store.call(call).caller


def grouping(server, calls=IDS):
    return pattern(caller(server, call) for call in calls)


def listed(server, **query):
    return [
        each["caller"] for each in server.client.get("/v1/callers", params=query).json()["callers"]
    ]


def samples_of(response):
    with wave.open(BytesIO(response.content)) as wav:
        assert (wav.getnchannels(), wav.getframerate()) == (1, 8000)
        return np.frombuffer(wav.readframes(wav.getnframes()), "i2")


def test_callers_are_listed_paged_and_searched(server):
    a, b, c = (caller(server, call) for call in ("mon-0912", "mon-1430", "tue-1005"))
    server.client.put(f"/v1/callers/{b}/name", json={"name": "Émile 100%"})

    page = server.client.get("/v1/callers", params={"offset": 1, "limit": 1}).json()

    assert page["total"] == 3
    assert [(each["name"], each["call_count"]) for each in page["callers"]] == [("Émile 100%", 2)]
    assert listed(server) == [a, b, c]
    assert listed(server, search="éMILE") == listed(server, search="%") == [b]
    assert listed(server, search="tue-") == listed(server, search=c) == [c]
    assert listed(server, search="_") == []
    assert server.client.get("/v1/callers/émile 100%25").json()["caller"] == b


def test_decisions_regroup_the_calls_and_are_undone(server):
    post, a, c = server.client.post, caller(server, "mon-0912"), caller(server, "tue-1005")
    for path, body, calls, people in [
        (f"callers/{a}/merge", {"others": [c]}, ["mon-0912", "fri-1122", "tue-1005"], "AAA"),
        (f"callers/{a}/split", {"calls": ["fri-1122"]}, IDS[:3], "AAB"),
        ("decisions/same", {"call": IDS[4], "other": IDS[5]}, IDS[4:], "AA"),
        ("decisions/different", {"call": IDS[3], "other": IDS[4]}, IDS[3:5], "AB"),
    ]:
        number = post(f"/v1/{path}", json=body).json()["number"]
        assert grouping(server, calls) == people
        assert post(f"/v1/decisions/{number}/undo").json()["undone"]
        assert grouping(server) == "AAABBC"

    kinds = [each["kind"] for each in server.client.get("/v1/decisions?offset=1&limit=2").json()]
    assert kinds == ["same", "split"]


def test_doubts_come_worst_first_and_an_answer_removes_one(serve, tmp_path):
    client = serve(fill(tmp_path / "crowd.db")).client

    def pairs():
        return [
            (each["call"]["ref"], each["other"]["ref"]) for each in client.get("/v1/doubts").json()
        ]

    chances = [each["probability"] for each in client.get("/v1/doubts").json()]
    call, other = pairs()[0]
    client.post("/v1/decisions/different", json={"call": call, "other": other})

    assert len(chances) > 1
    assert chances == sorted(chances)
    assert (call, other) not in pairs()


def test_export_has_no_vectors_and_forget_leaves_nothing_to_fetch(server):
    b, ref = caller(server, "mon-1430"), server.store.call("mon-1430").ref

    exported = server.client.get(f"/v1/callers/{b}/export")
    receipt = server.client.delete(f"/v1/callers/{b}").json()

    assert len(exported.json()["voiceprints"]) == 2
    assert "vector" not in exported.text
    assert (receipt["caller"], receipt["calls"]) == (b, 2)
    assert b not in listed(server)
    for path in (f"callers/{b}", f"callers/{b}/export", f"calls/{ref}/audio"):
        assert server.client.get(f"/v1/{path}").status_code == 404


def test_mistakes_are_named_and_change_nothing(server):
    a = caller(server, "mon-0912")
    for method, path, body, status, cause in [
        ("GET", "callers/nobody", None, 404, "no caller 'nobody'"),
        ("GET", "callers?limit=0", None, 422, "limit"),
        ("GET", "calls/@999/audio", None, 404, "no call '@999'"),
        ("GET", "calls/may/gone/audio", None, 404, "no call 'may/gone'"),
        ("PUT", f"callers/{a}/name", {"name": "x" * 201}, 422, "200 characters"),
        ("POST", f"callers/{a}/merge", {"others": [a]}, 422, "two callers"),
        ("POST", f"callers/{a}/split", {"calls": ["tue-1005"]}, 422, "not one of"),
        ("POST", "decisions/same", {"call": "tue-1005"}, 422, "other"),
        ("POST", f"decisions/{10**30}/undo", None, 404, "no decision"),
    ]:
        response = server.client.request(method, f"/v1/{path}", json=body)
        assert (response.status_code, cause in response.json()["detail"]) == (status, True), path

    assert server.store.decisions() == []


def test_a_server_with_no_store_says_so(serve):
    client = serve().client

    assert "--store" in client.get("/v1/callers").json()["detail"]
    assert "no store" in client.get("/").text


def test_a_recording_plays_and_seeks_and_leaves_no_copy(server, tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))

    whole = server.client.get("/v1/calls/tue-1005/audio")
    part = server.client.get("/v1/calls/tue-1005/audio", headers={"Range": "bytes=100-199"})
    server.client.get("/health")  # on the same connection, so the last answer is over

    assert np.corrcoef(samples_of(whole), sound("tue-1005")[::2])[0, 1] > 0.999
    assert (part.status_code, part.content) == (206, whole.content[100:200])
    assert not [*folder.iterdir()]


@pytest.mark.parametrize(
    ("wanted", "status", "part"),
    [
        ("bytes=0-", 206, slice(None)),
        ("bytes=-7", 206, slice(-7, None)),
        ("bytes=70000-999999999", 206, slice(70_000, None)),
        ("seconds=1-2", 200, slice(None)),
        ("bytes=999999999-", 416, None),
    ],
)
def test_each_kind_of_range_is_answered(server, wanted, status, part):
    whole = server.client.get("/v1/calls/tue-1005/audio").content

    answer = server.client.get("/v1/calls/tue-1005/audio", headers={"Range": wanted})

    assert answer.status_code == status
    assert part is None or answer.content == whole[part]


def test_only_the_callers_channel_of_the_stored_file_is_played(serve, tmp_path):
    voice = sound("tue-1005")
    path = write(tmp_path / "calls" / "stereo.wav", tone(3, 440), voice)
    whoagain.link(path.parent, store=tmp_path / "s.db", voice_model="builtin", channel=2, jobs=1)
    client = serve(tmp_path / "s.db").client

    played = samples_of(client.get("/v1/calls/stereo/audio"))
    shutil.copyfile(CALLS / "mon-0912.wav", path)
    replaced = client.get("/v1/calls/stereo/audio")

    assert np.corrcoef(played[:40_000], voice[::2][:40_000])[0, 1] > 0.99
    assert replaced.status_code == 404
    assert "moved or changed" in replaced.json()["detail"]


def test_a_mono_call_plays_though_a_channel_was_named(serve, tmp_path):
    store = tmp_path / "s.db"
    whoagain.link([CALLS / "tue-1005.wav"], store=store, voice_model="builtin", channel="right")

    played = samples_of(serve(store).client.get("/v1/calls/@1/audio"))

    assert np.corrcoef(played, sound("tue-1005")[::2])[0, 1] > 0.999
