import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from whoagain.runtime import executors
from whoagain.runtime.executors import MAX_IN_FLIGHT, as_they_end


def test_work_is_handed_out_only_as_it_ends():
    endless = count()

    with ThreadPoolExecutor(1) as pool:
        place, result = next(as_they_end(pool, str, endless))

    assert (result, next(endless)) == (str(place), MAX_IN_FLIGHT)


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("4:cpu,cpuacct:/docker/1", {"cpu/cpu.cfs_quota_us": "400000"}, 4),
        ("4:cpu,cpuacct:/\n3:cpuset:/", {"cpu/cpu.cfs_quota_us": "-1"}, 64),
    ],
)
def test_a_cpu_quota_limits_the_cores(tmp_path, monkeypatch, groups, files, cores):
    for name, text in {"own": groups, "cpu/cpu.cfs_period_us": "100000", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(executors, "_CGROUPS", tmp_path)
    monkeypatch.setattr(executors, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)

    assert executors.usable_cores() == cores


def test_workers_end_when_their_batch_is_killed():
    """A worker holds the batch's output open for as long as it lives."""
    script = (
        "import os, time; from whoagain.cli.labelling import _processes\n"
        "with _processes(1) as pool:\n"
        "    print(pool.submit(os.getpid).result(), flush=True); time.sleep(600)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as batch:
        worker = int(batch.stdout.readline())

        batch.kill()

        try:
            batch.communicate(timeout=60)
        except subprocess.TimeoutExpired:
            os.kill(worker, signal.SIGTERM)
            pytest.fail("the worker lives on")
