"""Inputs by fsspec URL: from its file system in memory, and from a web server on loopback."""

import csv
import pickle
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import fsspec
import pytest
from support import CALLS, INTERVIEW, pattern

from whoagain import link
from whoagain.errors import InputError
from whoagain.formats.files import read_bytes
from whoagain.formats.urls import Url, located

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


def test_results_are_not_written_to_a_url(run, bucket):
    assert run("label", INTERVIEW, "-o", f"{bucket}/out.srt").code == 2
