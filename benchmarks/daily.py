"""Import SYNTHETIC calls into a store five a day, with no option, and identify the next day's.

    daily.py SPEECH OUTPUT [--layout stereo|mixed] [--split train] [--voice-model FILE]

The voices are real: callers and eight agents as in `mono.py`. In stereo the caller is on the
right, where it is not guessed to be. Two calls in three open with one of two spoken prompts, on the
caller's channel too.
"""

import argparse
import logging
import wave
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
from common import show
from dialogues import RATE_HZ, mixed, sound, speech_in, through_a_line
from mono import AGENTS, rows_of, turns

import whoagain
from whoagain.lab.metrics import numbered, pair_counts
from whoagain.store.store import Policy, Store

PROMPT_S = 6
A_DAY = 5


def make_calls(speech, output, options):
    """Gives each call's file, caller and agent."""
    random, by_reader = np.random.default_rng(0), defaultdict(list)
    for row in rows_of(speech, "librispeech", options.split):
        by_reader[row["speaker"]].append(row["path"])
    readers = sorted(by_reader, key=lambda reader: -len(by_reader[reader]))[: AGENTS + 2]
    said = {each: np.concatenate([*map(speech_in, by_reader[each])]) for each in readers}
    prompts = [said[each][: PROMPT_S * RATE_HZ] for each in readers[AGENTS:]] + [np.zeros(1)]
    noises = [sound(path) for path in sorted(speech.glob("nonspeech/noise_*"))]
    by_caller = defaultdict(list)
    for row in rows_of(speech, "librispeech_phone", options.split):
        if row["speaker"] not in said:
            by_caller[row["speaker"]].append(row)
    rows = [
        row
        for caller in random.permutation(sorted(by_caller))
        for row in random.permutation(by_caller[caller])[:3]
    ]
    for number, row in enumerate(random.permutation(rows[: options.calls])):
        agent, own = readers[random.integers(AGENTS)], speech_in(row["path"])
        clock = random.integers(len(said[agent])) + np.arange(len(own)) * random.uniform(0.95, 1.05)
        answer = np.interp(clock % len(said[agent]), np.arange(len(said[agent])), said[agent])
        sides = [[(0, part) for part in turns(answer, random)]]
        sides.insert(random.random() < 0.8, [(1, part) for part in turns(own, random)])
        talk = [side[turn] for turn in range(50) for side in sides if turn < len(side)]
        mix, starts = mixed(talk, random)
        channels = np.zeros((2, len(mix)))
        for start, (side, part) in zip(starts, talk, strict=True):
            channels[side, int(start * RATE_HZ) :][: len(part)] += part
        prompt = np.pad(prompts[random.integers(3)], (random.integers(RATE_HZ), 0))
        if options.layout == "mixed":
            channels = [np.concatenate([prompt, mix])]
        else:
            channels = np.hstack([[0 * prompt, prompt], channels])
        lines = [through_a_line(c, noises[random.integers(len(noises))], random) for c in channels]
        path = output / f"{options.layout}-{number:03}.wav"
        with wave.open(str(path), "wb") as file:
            file.setparams((len(lines), 2, RATE_HZ // 2, 0, "NONE", ""))
            file.writeframes((np.array(lines).T[::2].clip(-1, 1) * 32767).astype("<i2").tobytes())
        yield path, row["speaker"], agent


def figures(rows, calls):
    def f1(true, found):
        return pair_counts(numbered(true), numbered(name or n for n, name in enumerate(found))).f1

    _, callers, agents = zip(*calls, strict=True)
    people = Counter(name for name, _ in {*zip([row.agent for row in rows], agents, strict=True)})
    return {
        "Caller F1": f1(callers, [row.caller for row in rows]),
        "Agent F1": f1(agents, [row.agent for row in rows]),
        "Agent ids": len(people.keys() - {None}),
        "Ids of two agents": sum(count > 1 for name, count in people.items() if name),
        "On the agent's channel": sum(row.channel == 1 for row in rows),
    }


def daily(calls, store, policy, options):
    days = [calls[at : at + A_DAY] for at in range(0, len(calls), A_DAY)]
    with Store(store, create=True) as opened:
        opened.set_policy(policy)
    ids, answers, import_s = {}, Counter(), 0.0
    for number, day in enumerate(days):
        for path, caller, _ in day if number >= len(days) - options.identified_days else ():
            found = whoagain.identify(path, store=store, voice_model=options.voice_model)
            theirs = {ids[Path(row.call.path)] for row in found.history}
            answers["repeat"] += caller in ids.values()
            answers["right" if caller in theirs else "wrong" if theirs else "none"] += 1
        started_s = process_time()
        whoagain.link([path for path, _, _ in day], store=store, voice_model=options.voice_model)
        import_s = process_time() - started_s
        ids |= {path.absolute(): caller for path, caller, _ in day}
    with Store(store) as opened:
        by_path = {row.call.path: row for row in opened.calls()}
    return figures([by_path[path.absolute()] for path, _, _ in calls], calls) | {
        "Repeats identified": f"{answers['right']} of {answers['repeat']}",
        "Wrongly": answers["wrong"],
        "Last import, CPU s": round(import_s),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--layout", choices=["stereo", "mixed"], default="stereo")
    parser.add_argument("--split", default="eval")
    parser.add_argument("--calls", type=int, default=60)
    parser.add_argument("--identified-days", type=int, default=3)
    parser.add_argument("--runs", nargs="+", default=["batch", "daily", "voiceprints"])
    parser.add_argument("--voice-model")
    options = parser.parse_args()
    logging.getLogger("whoagain").setLevel(logging.ERROR)
    options.output.mkdir(parents=True, exist_ok=True)
    calls, table = [*make_calls(options.speech, options.output, options)], []
    for run in options.runs:
        if run == "batch":
            result = whoagain.link([path for path, _, _ in calls], voice_model=options.voice_model)
            row = figures(result.calls, calls)
        else:
            policy = Policy(agent_voiceprints=True) if run == "voiceprints" else Policy()
            with TemporaryDirectory() as folder:
                row = daily(calls, Path(folder, "calls.db"), policy, options)
        table.append({"Run": run, **row})
    show([dict.fromkeys(max(table, key=len), "") | row for row in table])


if __name__ == "__main__":
    main()
