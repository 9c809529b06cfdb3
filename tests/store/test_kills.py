"""A short, seeded run of `benchmarks/kills.py`, in a process of its own because it forks."""

import subprocess
import sys

from signals import seconds, sound, write
from support import ROOT


def test_no_kill_loses_or_half_does_anything(where, tmp_path):
    for name in ("mon-0912", "mon-1430", "wed-0847", "tue-1005"):
        write(tmp_path / "calls" / f"{name}.wav", seconds(sound(name), 0, 3))
    command = [
        sys.executable,
        ROOT / "benchmarks" / "kills.py",
        tmp_path / "calls",
        "--kills",
        "16",
    ]
    command += ["--postgresql", where] * where.startswith("postgresql")

    done = subprocess.run(command, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stdout + done.stderr
    rows = [[cell.strip() for cell in line.split("|")] for line in done.stdout.splitlines()[2:6]]
    assert [(row[2], row[3], row[5:8]) for row in rows] == [
        (operation, "4", ["0"] * 3)
        for operation in ("import", "correction", "erasure", "migration")
    ]
