"""Make SYNTHETIC recordings of real dialogues, with each word's time and speaker.

    dialogues.py spoken|stitched CORPORA SPEECH OUTPUT [--split valid]

`spoken` has Piper say the words (pip install piper-tts). `stitched` cuts real voices to the
lengths of the turns, so its sound does not say the words. In both, a voice varies from turn to
turn, and every second recording goes through a telephone line.
The test split of the dialogues gets `eval` voices, and any other gets `train` voices.
"""

import argparse
import csv
import json
from collections import defaultdict
from functools import cache
from itertools import accumulate, product
from pathlib import Path

import av
import numpy as np
import soxr
from scipy.signal import butter, lfilter, sosfilt

from whoagain.audio.decoding import SAMPLE_RATE_HZ as RATE_HZ
from whoagain.audio.decoding import channel_of, read_blocks
from whoagain.audio.vad import Vad, framed
from whoagain.lab.corpus import read_split
from whoagain.records import MIX
from whoagain.runtime.onnx import open_session

CORPORA = {"swda": (2,), "maptask": (2,), "multiwoz": (2,), "podcasts": (2, 3), "ami": (3, 4)}
PIPER_HUB = "rhasspy/piper-voices"
PIPER_VOICES = (
    "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "en/en_US/john/medium/en_US-john-medium.onnx",
)
PITCHES = (0.9, 1.12)
WORDS = 260
FEWEST_WORDS = 15  # of each speaker
LETTERS_PER_S = 16
RAISED_SHARE = 0.3  # of a reader's longer turns, which end higher and louder


def sound(path):
    return np.concatenate([channel_of(block, MIX, path) for block in read_blocks(path)])


@cache
def vad():
    return Vad()


def speech_in(path):
    frames = framed(sound(path))
    speech = frames[vad().is_speech(frames)].ravel()
    return 0.05 * speech / speech.std()


def through_a_line(samples, noise, random):
    """Band-pass, and noise at 15 to 25 dB below the speech."""
    noise = np.resize(np.roll(noise, random.integers(len(noise))), len(samples))
    level = samples[samples != 0].std() * 10 ** (-random.uniform(15, 25) / 20)
    band = butter(4, (300, 3400), "bandpass", fs=RATE_HZ, output="sos")
    return sosfilt(band, samples + noise * level / noise.std())


def varied(samples, random):
    """In a talk, people raise their voices and turn away. Readers and synthesisers do not."""
    samples = soxr.resample(samples, RATE_HZ * np.exp(random.laplace(0, 0.025)), RATE_HZ)
    tilted = lfilter([1, random.uniform(-0.6, 0.6)], 1, samples)
    return tilted * samples.std() / tilted.std() * 10 ** (random.normal(0, 3) / 20)


def save(path, samples, codec="pcm_mulaw", rate_hz=8000):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate_hz, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
        frame.sample_rate = RATE_HZ
        container.mux(stream.encode(frame) + stream.encode(None))


def mixed(turns, random):
    """`turns` are (speaker, samples). Gives the sound, and the start of each in seconds."""
    starts, end, before, free = [], 0.5, None, defaultdict(float)
    for speaker, samples in turns:
        # About one change of speaker in four overlaps.
        gap = random.exponential(0.3) if speaker == before else random.normal(0.25, 0.35)
        starts.append(max(end + gap, free[speaker], starts[-1] + 0.1 if starts else 0))
        free[speaker] = starts[-1] + len(samples) / RATE_HZ
        end, before = max(end, free[speaker]), speaker
    mix = np.zeros(int((end + 0.5) * RATE_HZ))
    for start, (_, samples) in zip(starts, turns, strict=True):
        mix[int(start * RATE_HZ) :][: len(samples)] += samples
    return mix, starts


def excerpts(corpus, split, counts, random):
    """Endless runs of about WORDS words with one of `counts` speakers."""
    talks = list(read_split(corpus, split))
    while True:
        rows = talks[random.integers(len(talks))].utterances
        rows = rows[random.integers(max(len(rows) - 40, 1)) :][:100]
        totals = accumulate(len(row.text.split()) for row in rows)
        rows = [row for row, total in zip(rows, totals, strict=True) if total <= WORDS]
        said = defaultdict(int)
        for row in rows:
            said[row.speaker] += len(row.text.split())
        enough = sum(said.values()) > 0.6 * WORDS and min(said.values()) >= FEWEST_WORDS
        if enough and len(said) in counts:
            yield rows


@cache
def piper(name):
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice
    from piper.config import PiperConfig

    model, config = (Path(hf_hub_download(PIPER_HUB, name + end)) for end in ("", ".json"))
    return PiperVoice(open_session(model), PiperConfig.from_dict(json.loads(config.read_bytes())))


def synthetic_voices(count, random):
    """Two voices, each played slower and faster, make four speakers."""

    def voice(name, pitch):
        def say(text):
            chunks = list(piper(name).synthesize(text))
            samples = np.concatenate([chunk.audio_float_array for chunk in chunks])
            samples = soxr.resample(samples, chunks[0].sample_rate * pitch, RATE_HZ)
            loud = np.flatnonzero(np.abs(samples) > 0.03 * np.abs(samples).max())
            return 0.05 * samples[loud[0] : loud[-1]] / samples.std()

        return say

    speakers = list(product(PIPER_VOICES, PITCHES))
    return [voice(*speakers[index]) for index in random.permutation(len(speakers))[:count]]


def sessions(speech, split, least_s=45):
    """The recordings of one long session of each speaker."""
    calls = defaultdict(list)
    with (speech / "librispeech/calls.csv").open() as table:
        for row in csv.DictReader(table):
            if row["split"] == split:
                calls[row["speaker"], row["session"]].append(row)
    return {
        speaker: [speech / "librispeech" / row["path"] for row in rows]
        for (speaker, _), rows in calls.items()
        if sum(float(row["duration_s"]) for row in rows) >= least_s
    }


def real_voice(paths, random):
    """Says nothing once its recordings are used up, so that no sound is heard twice."""
    left = np.concatenate([speech_in(path) for path in paths])

    def say(text):
        nonlocal left
        length = int((0.1 + len(text) / LETTERS_PER_S) * RATE_HZ)
        said, left = left[:length], left[length:]
        if len(said) < length:
            return None
        if length > 2 * RATE_HZ and random.random() < RAISED_SHARE:
            calm, raised = np.array_split(said, 2)
            raised = 2 * soxr.resample(raised, RATE_HZ * random.uniform(1.08, 1.16), RATE_HZ)
            return np.concatenate([calm, raised])
        return said

    return say


def timed_words(rows, turns, starts):
    """Each word's start, end, speaker and text. Words share a turn by their length."""
    for row, (speaker, samples), start in zip(rows, turns, starts, strict=False):
        words = row.text.split()
        edges = np.cumsum([0, *(len(word) + 1 for word in words)])
        edges = (start + edges / edges[-1] * len(samples) / RATE_HZ).round(2)
        yield from zip(edges, edges[1:], [speaker] * len(words), words, strict=False)


def record(rows, voices, noise, random, path, by_telephone):
    speakers = list(dict.fromkeys(row.speaker for row in rows))
    turns = []
    for row in rows:
        if (samples := voices[speakers.index(row.speaker)](row.text)) is None:
            break
        turns.append((row.speaker, varied(samples, random)))
    mix, starts = mixed(turns, random)
    if by_telephone:
        save(path.with_suffix(".wav"), through_a_line(mix, noise, random))
    else:
        room = 0.002 * np.resize(noise, len(mix)) / noise.std()
        save(path.with_suffix(".wav"), mix + room, "pcm_s16le", RATE_HZ)
    with path.with_suffix(".words.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["start", "end", "speaker", "word"])
        table.writerows(timed_words(rows, turns, starts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=("spoken", "stitched"))
    for name in ("corpora", "speech", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--each", type=int, default=6, help="Recordings of each corpus.")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(list(options.split.encode()))
    noises = [sound(path) for path in sorted(options.speech.glob("nonspeech/noise_*"))]
    readers = list(
        sessions(options.speech, "eval" if options.split == "test" else "train").values()
    )
    for corpus, counts in CORPORA.items():
        found = excerpts(options.corpora / corpus, options.split, counts, random)
        for number, rows in zip(range(options.each), found, strict=False):
            count = len({row.speaker for row in rows})
            if options.kind == "spoken":
                voices = synthetic_voices(count, random)
            else:
                chosen = random.permutation(len(readers))[:count]
                voices = [real_voice(readers[index], random) for index in chosen]
            noise = noises[random.integers(len(noises))]
            record(rows, voices, noise, random, options.output / f"{corpus}-{number}", number % 2)


if __name__ == "__main__":
    main()
