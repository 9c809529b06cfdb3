"""The time and memory of `report` on a SYNTHETIC table like `link`'s, beside `csv.reader`."""

import argparse
import csv
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import show
from stopwatch import timed_python

HEADER = (
    "call_id,path,caller,probability,note,speech_s,channel,maybe_caller,callback_of,leg_of,time,"
    "success,evidence,agent,number_id,caller_name,watch,queue\n"
)
QUEUES = ("billing", "repairs", "sales", "delivery", "complaints")


def write_table(path: Path, rows: int) -> None:
    """A year of calls, of which some are legs, redials, unsure or without a voice."""
    random = np.random.default_rng(0)
    seconds = np.sort(random.integers(365 * 86_400, size=rows))
    times = (np.datetime64("2025-01-01T00:00:00") + seconds).astype(str)
    callers = (rows * random.random(rows) ** 2).astype(int)
    with path.open("w") as file:
        file.write(HEADER)
        for n, (kind, chance) in enumerate(random.random((rows, 2)).tolist()):
            leg, redial = (f"c{n - 1}" * (n % 50 == each) for each in (10, 30))
            callers[n] = callers[n - 1] if leg or redial else callers[n]
            caller = f"caller-{callers[n]:04}" * (kind > 0.02 or n % 50 in (29, 30))
            maybe = f"caller-{callers[n // 2]:04}" * (kind > 0.97)
            note = "unsure" if maybe else "" if caller else "no speech"
            number = callers[n] if chance > 0.2 else n + rows
            file.write(
                f"c{n},calls/c{n}.wav,{caller},{1 - chance**8:.3f},{note},24.5,1,{maybe},{redial},"
                f"{leg},{times[n]}+01:00,{'yes' if chance > 0.3 else 'no'},"
                f"prior -3.1 voice +6.4 number +4.0 = +7.3,agent-{n % 200:02},number-{number:04},,,"
                f"{QUEUES[n % len(QUEUES)]}\n"
            )


def reading_s(path: Path) -> float:
    start_s = time.process_time()
    with path.open(newline="") as file:
        for _ in csv.reader(file):
            pass
    return time.process_time() - start_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--table", type=Path, help="A table to use, or to write and keep.")
    options = parser.parse_args()
    rows = []
    with TemporaryDirectory() as folder:
        table = options.table or Path(folder, "callers.csv")
        if not table.exists():
            write_table(table, options.rows)
        for flags in ([], ["--by", "queue", "--by", "agent"]):
            read_s = min(reading_s(table) for _ in range(3))
            page = Path(folder, "report.html")
            _, cost = timed_python("-m", "whoagain", "report", table, *flags, "-o", page)
            rows.append(
                {"flags": " ".join(flags), "csv.reader s": read_s, "report s": cost.cpu_s}
                | {"times": cost.cpu_s / read_s, "peak MB": round(cost.peak_mb)}
            )
    show(rows)


if __name__ == "__main__":
    main()
