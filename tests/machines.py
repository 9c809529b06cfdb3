"""A Dask scheduler and its workers, as processes on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

from distributed import Client

# Told no host, Dask finds its own address by aiming a socket at a public one. This stops any
# process that would, before it does, and notes each model that is loaded.
_WATCHED = """
import os, runpy, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto"):
        if isinstance(arguments[1], tuple) and arguments[1][0] not in ("127.0.0.1", "::1"):
            print("not on loopback:", arguments[1], file=sys.stderr, flush=True)
            os._exit(70)
    if event == "open" and str(arguments[0]).endswith((".onnx", ".npz")):
        with open(os.environ["LOADED"], "a") as loaded:
            print(os.getpid(), os.path.basename(arguments[0]), file=loaded)

sys.addaudithook(watch)
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""
_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def wait_until(is_so):
    deadline = time.monotonic() + 180
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.1)


class Cluster:
    """Its processes have `folder` as their working folder, which is not the user's."""

    def __init__(self, folder):
        self.folder, self.workers, self._started, self.client = folder, [], [], None

    def start(self):
        found = self.folder / "scheduler.json"
        self.scheduler = self._process(
            "dask", "scheduler", *_LOOPBACK, "--port", 0, "--scheduler-file", found
        )
        wait_until(lambda: found.exists() and found.read_text().strip().endswith("}"))
        self.address = json.loads(found.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)

    def with_two_workers(self):
        while len(self.workers) < 2:
            options = ("--no-nanny", "--nthreads", 1, "--name", len(self._started))
            self.workers.append(self._process("dask", "worker", self.address, *_LOOPBACK, *options))
        wait_until(lambda: len(self.client.nthreads()) == 2)
        return self

    def run_and_kill_a_worker(self, *arguments):
        """The worker is frozen first, so it is sure to die with tasks in hand."""
        victim = self.workers.pop()
        known = self.client.scheduler_info()["workers"].items()
        address = next(key for key, w in known if str(w["name"]) == str(victim.args[-1]))
        victim.send_signal(signal.SIGSTOP)
        command = self._process(
            *("whoagain", *arguments, "--scheduler", self.address), cwd=None, stderr=subprocess.PIPE
        )
        wait_until(lambda: self.client.processing()[address] or command.poll() is not None)
        victim.kill()
        return command.communicate()[1].decode(), command.returncode

    def loaded(self, process):
        lines = map(str.split, (self.folder / "loaded").read_text().splitlines())
        return [name for pid, name in lines if int(pid) == process.pid]

    def stop(self):
        if self.client:
            self.client.close()
        for process in self._started:
            process.kill()
            process.wait()

    def _process(self, *arguments, **options):
        own = {"LOADED": str(self.folder / "loaded"), "DASK_TEMPORARY_DIRECTORY": str(self.folder)}
        command = [sys.executable, "-c", _WATCHED, *map(str, arguments)]
        options = {"cwd": self.folder, "env": os.environ | own} | options
        self._started.append(subprocess.Popen(command, **options))
        return self._started[-1]


@contextmanager
def running_cluster(folder):
    cluster = Cluster(folder)
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()
