"""Diarize one SYNTHETIC recording of several hours: peak memory, and accuracy hour by hour.

    long_recording.py CORPORA SPEECH OUTPUT [--hours 4] [--voice-model FILE] [--with-words]

Four `eval` voices are cut to the turns of meetings. Each has only minutes of speech, so it is
heard again and again, cut at other places and under other noise.
"""

import argparse
import wave
from pathlib import Path

import numpy as np
from common import show
from dialogues import (
    LETTERS_PER_S,
    RATE_HZ,
    excerpts,
    mixed,
    sessions,
    sound,
    speech_in,
    through_a_line,
    timed_words,
)
from stopwatch import timed_python

from whoagain.formats.transcripts.file import turns_by_recording
from whoagain.lab.metrics import is_right, numbered
from whoagain.lab.recorded import Recorded

SPEAKERS = 4
HOUR_S = 3600


def make_recording(options):
    random = np.random.default_rng(0)
    voice_split = "eval" if options.split == "test" else "train"
    readers = sorted(sessions(options.speech, voice_split).values(), key=len)[-SPEAKERS:]
    voices = [np.concatenate([*map(speech_in, paths)]) for paths in readers]
    noises = [sound(path) for path in sorted(options.speech.glob("nonspeech/noise_*"))]

    def say(speaker, text):
        length = int((0.1 + len(text) / LETTERS_PER_S) * RATE_HZ)
        first = random.integers(len(voices[speaker]))
        return voices[speaker].take(range(first, first + length), mode="wrap")

    path, words, done_s = options.output / "long.wav", [], 0
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE_HZ, 0, "NONE", ""))
        for rows in excerpts(options.corpora / "ami", options.split, (3, 4), random):
            names = dict.fromkeys(row.speaker for row in rows)
            cast = dict(zip(names, random.permutation(SPEAKERS), strict=False))
            turns = [(cast[row.speaker], say(cast[row.speaker], row.text)) for row in rows]
            mix, starts = mixed(turns, random)
            heard = through_a_line(mix, noises[random.integers(len(noises))], random)
            file.writeframes((heard.clip(-1, 1) * 32767).astype("<i2").tobytes())
            words += timed_words(rows, turns, np.add(starts, done_s))
            done_s += len(mix) / RATE_HZ
            if done_s >= options.hours * HOUR_S:
                break
    starts, ends, speakers, texts = zip(*words, strict=True)
    return Recorded(path, list(texts), np.column_stack([starts, ends]), np.array(speakers))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpora", "speech", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--hours", type=float, default=4)
    parser.add_argument("--split", default="test")
    parser.add_argument("--voice-model")
    parser.add_argument("--with-words", action="store_true", help="Label its transcript instead.")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    recorded = make_recording(options)
    source, result = recorded.transcript().source, options.output / "long.rttm"
    source.path.write_bytes(source.content)
    command = ["diarize", recorded.audio, "--exclusive"]
    if options.with_words:
        command = ["label", source.path, "--audio", recorded.audio]
    command += ["--voice-model", options.voice_model] if options.voice_model else []
    _, cost = timed_python("-m", "whoagain", *command, "-o", result)
    (rows,) = turns_by_recording(result).values()
    turns = np.searchsorted([row.start_s for row in rows], recorded.spans.mean(axis=1)) - 1
    # Under one mapping of names for the whole recording.
    right = is_right(recorded.speakers, numbered(rows[turn].speaker for turn in turns.clip(0)))
    hours = np.minimum(recorded.spans[:, 0] // HOUR_S, np.ceil(options.hours) - 1).astype(int)
    figures = {
        "Words": len(right),
        "Speakers found": len({row.speaker for row in rows}),
        "CPU seconds": cost.cpu_s,
        "Peak GB": cost.peak_mb / 1000,
    }
    show([figures | {f"Hour {h + 1}": right[hours == h].mean() for h in np.unique(hours)}])
