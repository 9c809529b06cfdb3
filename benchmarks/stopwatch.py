"""What some work costs, in this process or as a command of its own."""

import subprocess
import sys
import time
from dataclasses import dataclass

# A child's peak memory starts at its parent's, so a small process stands in between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak_mb = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, peak_mb, file=sys.stderr)
"""


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float | None = None


def timed(work):
    """Its result and its cost."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, Cost(time.perf_counter() - wall, time.process_time() - cpu)


def timed_python(*arguments, python=sys.executable):
    """A new interpreter's standard output, and its cost from start to exit."""
    command = [sys.executable, "-c", _LAUNCHER, python, *map(str, arguments)]
    ended = subprocess.run(command, capture_output=True, text=True)
    if ended.returncode:
        raise SystemExit(ended.stderr)
    return ended.stdout, Cost(*map(float, ended.stderr.splitlines()[-1].split()))
