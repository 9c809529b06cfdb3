"""The report on a SIMULATED quarter of a help line, with real voices.

Times, queues and phone numbers are drawn at random, and only the voices are real. Billing truly has
more call-backs. Some callers change phones or withhold their number, and some share a switchboard.
The truth is counted from the true speakers, without the report's code.
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import show

import whoagain

START, DAYS, WINDOW = datetime(2025, 1, 1), 90, timedelta(days=7)
CALL_BACK_CHANCE = {"billing": 0.55, "repairs": 0.15, "sales": 0.1, "delivery": 0.15}
OTHER_PHONE, WITHHELD, ON_A_SWITCHBOARD, SWITCHBOARDS = 0.2, 0.1, 0.08, 3

Row = dict[str, object]


def calls_of(clips: list[Row], random: np.random.Generator) -> Iterator[Row]:
    """One speaker's. The next call is from another recording session, where there is one."""
    sessions = defaultdict(list)
    for place in random.permutation(len(clips)):
        sessions[clips[place]["session"]].append(clips[place])

    def phone() -> str:
        return f"+1 212 {random.integers(2_000_000, 10**7)}"

    shared = random.random() < ON_A_SWITCHBOARD
    own = f"+1 212 555 010{random.integers(SWITCHBOARDS)}" if shared else phone()
    next_day, queue = None, ""
    for clip in filter(None, (each for turn in zip_longest(*sessions.values()) for each in turn)):
        if next_day is None or next_day >= DAYS:
            next_day, queue = random.uniform(0, DAYS), str(random.choice([*CALL_BACK_CHANCE]))
        rings_again = random.random() < CALL_BACK_CHANCE[queue]
        number = random.choice([phone(), "anonymous", own], p=[OTHER_PHONE, WITHHELD, 0.7])
        yield {
            "path": clip["path"],
            "time": START + timedelta(seconds=round(next_day * 86_400)),
            "phone": str(number),
            "queue": queue,
            "resolved": "no" if random.random() < (0.7 if rings_again else 0.15) else "yes",
            "speaker": clip["speaker"],
        }
        next_day = next_day + 0.005 + random.exponential(1.5) if rings_again else None


def quarter(table: Path, split: str, seed: int) -> list[Row]:
    speakers = defaultdict(list)
    with table.open(newline="") as file:
        for clip in csv.DictReader(file):
            if split in (clip["split"], "all"):
                speakers[clip["speaker"]].append(clip | {"path": table.parent / clip["path"]})
    random = np.random.default_rng(seed)
    calls = [call for clips in speakers.values() for call in calls_of(clips, random)]
    return sorted(calls, key=lambda call: call["time"])


def true_rate(calls: list[Row], queue: str | None = None) -> float:
    times = defaultdict(list)
    for call in calls:
        times[call["speaker"]].append(call["time"])
    return np.mean(
        [
            any(call["time"] < other <= call["time"] + WINDOW for other in times[call["speaker"]])
            for call in calls
            if call["time"] + WINDOW <= calls[-1]["time"] and queue in (call["queue"], None)
        ]
    )


def measured(calls: list[Row], folder: Path, **options: object) -> dict[str, object]:
    with (folder / "calls.csv").open("w", newline="") as file:
        columns = ["path", "time", "phone", "queue", "resolved"]
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(calls)
    linked = whoagain.link(folder / "calls.csv", keep="queue", mono="caller", **options)
    linked.save(folder / "callers.csv")
    figures = whoagain.report(folder / "callers.csv", by="queue").figures
    overall, queues = figures["repeat_contact"], figures["by_queue"]
    billing = next(row for row in queues if row["queue"] == "billing")
    return {
        "highest": queues[0]["queue"],
        "marked higher": " ".join(r["queue"] for r in queues if r["against_the_rest"] == "higher"),
        "billing: true": true_rate(calls, "billing"),
        "report": billing["rate"],
        "by number": billing["rate_by_number"],
        "all: true": true_rate(calls),
        "all: report": overall["rate"],
        "all: by number": overall["rate_by_number"],
        "if wrong links": overall["rate_if_wrong_links"],
        "if missed links": overall["rate_if_missed_links"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="With the columns path, speaker, session, split.")
    parser.add_argument("--split", default="eval", help="Or `all`.")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--voice-model")
    parser.add_argument("--false-link-rate", type=float, default=0.02)
    parser.add_argument("--keep", type=Path, help="A folder for the last seed's tables.")
    options = parser.parse_args()
    linking = {"voice_model": options.voice_model, "false_link_rate": options.false_link_rate}
    rows = []
    with TemporaryDirectory() as scratch:
        for seed in range(options.seeds):
            calls = quarter(options.table.resolve(), options.split, seed)
            folder = options.keep or Path(scratch)
            rows.append({"seed": seed} | measured(calls, folder, **linking))
    show(rows)


if __name__ == "__main__":
    main()
