"""Recordings, and labelling in the background."""

from threading import Event
from time import sleep

import pytest
from signals import seconds, sound, write
from support import INTERVIEW

from whoagain.linking.options import LinkOptions
from whoagain.runtime.progress import progress
from whoagain.server import limits, uploads

JOB = "/v1/jobs/0123456789abcdef"
TALK = {"file": ("interview.srt", INTERVIEW.read_bytes())}


@pytest.fixture
def client(serve):
    return serve(options=LinkOptions("builtin")).client


def until(ask):
    for _ in range(2400):
        if answer := ask():
            return answer
        sleep(0.05)
    raise AssertionError("it never happened")


def ended(client, path=JOB):
    return until(lambda: (job := client.get(path).json())["state"] != "running" and job)


def test_a_job_gives_the_same_lines_until_it_is_deleted(client):
    assert client.put(JOB, files=TALK).status_code == 202

    assert ended(client)["result"] == client.post("/v1/label/lines", files=TALK).json()
    assert client.delete(JOB).status_code == 204
    assert client.get(JOB).status_code == 404


def test_a_job_reports_progress_and_is_cancelled_with_its_files(client, monkeypatch):
    started, stopped = [], Event()

    def endless(service, transcript, *_):
        started.append(transcript.file)
        try:
            with progress("transcribing it") as advance:
                while True:
                    advance(3, 10)
                    sleep(0.01)
        finally:
            stopped.set()

    monkeypatch.setattr(uploads, "label", endless)
    monkeypatch.setattr(limits, "MAX_JOBS", 1)
    client.put(JOB, files=TALK)
    job = until(lambda: (job := client.get(JOB).json())["total"] and job)

    assert (job["stage"], job["done"], job["total"]) == ("transcribing", 3, 10)
    assert client.put(JOB, files=TALK).json() == job  # as when an answer was lost
    assert client.put(JOB + "2", files=TALK).status_code == 503
    client.delete(JOB)
    assert stopped.wait(120)
    (file,) = started
    until(lambda: file.closed)


def test_a_failed_job_names_the_files_as_they_were_sent(client, tmp_path):
    short = write(tmp_path / "a.wav", seconds(sound("mon-0912"), 0, 3.5)).read_bytes()

    client.put(JOB, files=TALK | {"audio": ("Zoë.wav", short)})

    job = ended(client)
    assert job["state"] == "failed"
    assert job["detail"].startswith("interview.srt: it runs to ")
    assert "Zoë.wav lasts 0:03" in job["detail"]


def test_label_takes_a_recording_and_keeps_no_transcription(
    client, tiny_whisper, tmp_path, monkeypatch
):
    monkeypatch.setenv("WHOAGAIN_CACHE", str(tmp_path / "cache"))
    talk = write(tmp_path / "a.wav", seconds(sound(INTERVIEW.with_suffix(".opus")), 0, 4))

    response = client.post(
        "/v1/label", files={"file": ("a.wav", talk.read_bytes())}, data={"language": "English"}
    )

    assert response.text.startswith("[0:00] Speaker 1: Thanks for coming")
    assert not (tmp_path / "cache").exists()
    assert "`audio`" in client.post("/v1/label", data={"to": "srt"}).json()["detail"]
