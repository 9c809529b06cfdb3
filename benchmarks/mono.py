"""Link SYNTHETIC mono calls, each mixed from one caller's recording and one of eight agents.

    mono.py SPEECH OUTPUT [--split train] [--voice-model FILE]

The agents are the readers with the most speech. Each call has its own line noise, and the caller's
side has already been through the telephone line of their recording session.
"""

import argparse
import csv
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from common import show
from dialogues import RATE_HZ, mixed, save, sound, speech_in, through_a_line

import whoagain
from whoagain.lab.metrics import numbered, pair_counts

AGENTS = 8
TURN_S = 2.5  # the median


def turns(samples, random):
    lengths = (random.lognormal(np.log(TURN_S), 0.7, 50).clip(0.3, 8) * RATE_HZ).astype(int)
    return [part for part in np.split(samples, lengths.cumsum()) if len(part) > RATE_HZ // 4]


def rows_of(speech, corpus, split):
    with (speech / corpus / "calls.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if row["split"] == split]
    return [row | {"path": speech / corpus / row["path"]} for row in rows]


def make_calls(speech, output, split, most):
    """Gives each call's caller and agent, and when the caller speaks."""
    random, by_reader = np.random.default_rng(0), defaultdict(list)
    for row in rows_of(speech, "librispeech", split):
        by_reader[row["speaker"]].append(row["path"])
    agents = sorted(by_reader, key=lambda reader: -len(by_reader[reader]))[:AGENTS]
    said = {agent: np.concatenate([*map(speech_in, by_reader[agent])]) for agent in agents}
    noises = [sound(path) for path in sorted(speech.glob("nonspeech/noise_*"))]
    rows = [
        row for row in rows_of(speech, "librispeech_phone", split) if row["speaker"] not in said
    ]
    callers = random.permutation(sorted({row["speaker"] for row in rows})).tolist()
    rows = sorted(rows, key=lambda row: callers.index(row["speaker"]))[:most]
    for number, row in enumerate(random.permutation(rows)):
        agent, own = agents[random.integers(AGENTS)], speech_in(row["path"])
        # An agent has too little speech for so many calls. A new pace keeps what is used again
        # from being dropped as a recorded prompt.
        clock = random.integers(len(said[agent])) + np.arange(len(own)) * random.uniform(0.95, 1.05)
        answer = np.interp(clock % len(said[agent]), np.arange(len(said[agent])), said[agent])
        sides = [[("agent", part) for part in turns(answer, random)]]
        sides.insert(random.random() < 0.8, [("caller", part) for part in turns(own, random)])
        talk = [side[turn] for turn in range(50) for side in sides if turn < len(side)]
        mix, starts = mixed(talk, random)
        path = output / f"call-{number:04}.wav"
        save(path, through_a_line(mix, noises[random.integers(len(noises))], random))
        spans = [(a, a + len(b) / RATE_HZ, role) for a, (role, b) in zip(starts, talk, strict=True)]
        yield path, row["speaker"], agent, spans


def figures(result, callers, agents, spans):
    def pairs(true, found):
        return pair_counts(numbered(true), numbered(name or n for n, name in enumerate(found)))

    seconds = Counter()
    for row, own in zip(result.calls, spans, strict=True):
        for turn in row.turns:
            for start_s, end_s, role in own:
                shared_s = min(end_s, turn.end_s) - max(start_s, turn.start_s)
                seconds[role == turn.speaker] += max(shared_s, 0)
    found = pairs(callers, [row.caller for row in result.calls])
    return {
        "Caller F1": found.f1,
        "Precision": found.precision,
        "Recall": found.recall,
        "No caller": sum(row.caller is None for row in result.calls),
        "Agent F1": pairs(agents, [row.agent for row in result.calls]).f1,
        "Speech with its true role": seconds[True] / (seconds.total() or 1),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--split", default="eval")
    parser.add_argument("--calls", type=int, default=200)
    parser.add_argument("--mono", nargs="+", default=["auto", "caller"])
    parser.add_argument("--voice-model")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    made = make_calls(options.speech, options.output, options.split, options.calls)
    paths, *truth = zip(*made, strict=True)
    print(f"{len(paths)} calls by {len(set(truth[0]))} callers")
    results = {
        mono: whoagain.link(paths, voice_model=options.voice_model, mono=mono)
        for mono in options.mono
    }
    show([{"--mono": mono, **figures(result, *truth)} for mono, result in results.items()])
