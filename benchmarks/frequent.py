"""A few callers with 30 calls each, every call through another SIMULATED room and line.

Writes the recordings and their table, for `whoagain evaluate OUTPUT/calls.csv --voice-only`.
The speakers with the most speech are cut into calls, so no moment of speech is used twice.
"""

import argparse
import csv
import wave
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.signal import butter, fftconvolve, resample_poly, sosfilt

from whoagain.audio.decoding import SAMPLE_RATE_HZ, TELEPHONE_RATE_HZ, read_blocks
from whoagain.lab.voice.evaluation import known_calls

CALLS = 30
REVERBERATION_S = (0.1, 0.6)
DIRECT_TO_REVERBERANT_DB = (3, 15)
EQUALISER_DB = 6
SNR_DB = (10, 25)


def samples_of(path: Path):
    whole = np.concatenate([block[0] for block in read_blocks(path)])
    return resample_poly(whole, TELEPHONE_RATE_HZ, SAMPLE_RATE_HZ)


def at_level(samples, reference, below_db: float):
    return samples * np.linalg.norm(reference) / np.linalg.norm(samples) * 10 ** (-below_db / 20)


def in_a_room(speech, random: np.random.Generator):
    """The room's response is noise that decays by 60 dB."""
    decay = np.logspace(0, -3, int(random.uniform(*REVERBERATION_S) * TELEPHONE_RATE_HZ))
    echo = fftconvolve(speech, decay * random.normal(size=len(decay)))[: len(speech)]
    return speech + at_level(echo, speech, random.uniform(*DIRECT_TO_REVERBERANT_DB))


def on_a_line(speech, noise, random: np.random.Generator):
    start = random.integers(len(noise) - len(speech))
    noisy = speech + at_level(noise[start : start + len(speech)], speech, random.uniform(*SNR_DB))
    spectrum, gains_db = np.fft.rfft(noisy), random.uniform(-EQUALISER_DB, EQUALISER_DB, 8)
    spectrum *= 10 ** (np.interp(np.linspace(0, 7, len(spectrum)), range(8), gains_db) / 20)
    band = [random.uniform(200, 400), random.uniform(3000, 3700)]
    passed = sosfilt(
        butter(4, band, "bandpass", fs=TELEPHONE_RATE_HZ, output="sos"), np.fft.irfft(spectrum)
    )
    return passed / np.abs(passed).max() * random.uniform(0.2, 0.9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="Clean calls, with a speaker column.")
    parser.add_argument("output", type=Path)
    parser.add_argument("noises", type=Path, nargs="+", metavar="NOISE")
    parser.add_argument("--split", default="test")
    parser.add_argument("--callers", type=int, default=15)
    options = parser.parse_args()
    random, paths = np.random.default_rng(0), defaultdict(list)
    for call, speaker in known_calls(options.table, options.split):
        paths[speaker].append(call.path)
    noises = [*map(samples_of, options.noises)]
    options.output.mkdir(parents=True, exist_ok=True)
    rows = [("path", "speaker")]
    for speaker in sorted(paths, key=lambda each: (-len(paths[each]), each))[: options.callers]:
        speech = np.concatenate([*map(samples_of, paths[speaker])])
        for part in np.array_split(speech, CALLS):
            heard = on_a_line(in_a_room(part, random), noises[random.integers(len(noises))], random)
            rows.append((f"{len(rows):04}.wav", speaker))
            with wave.open(str(options.output / rows[-1][0]), "wb") as out:
                out.setparams((1, 2, TELEPHONE_RATE_HZ, 0, "NONE", ""))
                out.writeframes((heard * 32767).astype("<i2").tobytes())
    with (options.output / "calls.csv").open("w", newline="") as table:
        csv.writer(table).writerows(rows)


if __name__ == "__main__":
    main()
