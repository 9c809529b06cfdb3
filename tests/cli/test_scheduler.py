"""`--scheduler`, against a real one with two workers."""

import os
import shutil
from pathlib import Path

import pytest
from machines import running_cluster
from support import CALLS, INTERVIEW

import whoagain
from whoagain.runtime.executors import dask_workers, in_order


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def test_label_equals_the_local_run_though_a_worker_is_killed(cluster, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("talks").mkdir()
    cues = INTERVIEW.read_text().strip().split("\n\n")
    for first in range(4):
        Path(f"talks/{first}.srt").write_text("\n\n".join(cues[first:]))
    Path("talks/vague.csv").write_text("start,text\n0,Where is the book?\nlater,On the table.\n")
    Path("talks/empty.srt").touch()
    local = run("label", "talks", "-o", "local", "--jobs", 1)

    said, code = cluster.with_two_workers().run_and_kill_a_worker("label", "talks", "-o", "many")

    assert code == local.code == 1, said
    assert contents("many") == contents("local")
    assert "labelled 5 of 6 files" in said
    assert "empty.srt: the file is empty" in said
    assert "vague.csv: 1 cell(s)" in said
    assert cluster.loaded(cluster.workers[0]).count("model.onnx") == 1
    assert cluster.loaded(cluster.scheduler) == []


def test_link_equals_the_local_run_though_a_worker_is_killed(cluster, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(CALLS, "calls")
    link = ("link", "calls", "--voice-model", "builtin", "-o")
    assert run(*link, "local.csv", "--jobs", 1).code == 0

    said, code = cluster.with_two_workers().run_and_kill_a_worker(*link, "many.csv")

    assert code == 0, said
    assert Path("many.csv").read_text() == Path("local.csv").read_text()
    assert cluster.loaded(cluster.workers[0]).count("ivector.npz") == 1
    assert cluster.loaded(cluster.scheduler) == []


def test_a_task_that_kills_its_workers_fails_alone(cluster):
    cluster.with_two_workers().client.run_on_scheduler(
        lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0)
    )

    with dask_workers(cluster.address) as pool:
        assert in_order(pool, os._exit, [1]) == [None]
        assert in_order(pool, abs, [-1, -2]) == [1, 2]

    cluster.client.run_on_scheduler(
        lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 3)
    )
    cluster.workers = [each for each in cluster.workers if each.poll() is None]


@pytest.mark.parametrize("address", ["", "pigeon://127.0.0.1:1", "127.0.0.1:port"])
def test_a_bad_address_is_wrong_usage(run, address):
    outcome = run("label", INTERVIEW, "--scheduler", address)

    assert outcome.code == 2
    assert "address" in outcome.err
    with pytest.raises(whoagain.UsageError, match="address"):
        whoagain.link(CALLS, voice_model="builtin", scheduler=address)
