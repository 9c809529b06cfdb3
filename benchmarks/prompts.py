"""Link the same calls with one spoken prompt, keypad digits and hold music before each.

The additions are SYNTHETIC. Each call gets them at its own moment, level and noise.
"""

import wave
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import show
from voices import calls_and_speakers, table_arguments

import whoagain
from whoagain.audio.decoding import TELEPHONE_RATE_HZ, read_blocks
from whoagain.lab.voice.evaluation import link_figures

PROMPT = Path(__file__).parents[1] / "examples" / "calls" / "tue-1005.wav"
DIGITS_HZ = ((697, 1209), (770, 1336), (852, 1477), (941, 1336))
EMPTY_CALLS = 20
SNR_DB = (10, 25)


def samples(path: Path) -> np.ndarray:
    return np.concatenate([block[0] for block in read_blocks(path)])[::2]


def opening(music: Path) -> np.ndarray:
    """At unit level: five seconds of the prompt, four digits, five seconds of music."""
    phases = 2 * np.pi * np.arange(TELEPHONE_RATE_HZ // 8) / TELEPHONE_RATE_HZ
    digits = [np.sin(low * phases) + np.sin(high * phases) for low, high in DIGITS_HZ]
    parts = [samples(PROMPT), *digits, samples(music)[10 * TELEPHONE_RATE_HZ :]]
    parts = [part[: 5 * TELEPHONE_RATE_HZ] for part in parts]
    return np.concatenate([np.pad(part / part.std(), (0, len(phases))) for part in parts])


def write_call(path: Path, added: np.ndarray, own: np.ndarray, random: np.random.Generator) -> None:
    added = np.pad(added, (random.integers(TELEPHONE_RATE_HZ), 0))
    added = added + random.normal(0, 10 ** (-random.uniform(*SNR_DB) / 20), len(added))
    sound = np.concatenate([added * random.uniform(0.02, 0.1), own])
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, TELEPHONE_RATE_HZ, 0, "NONE", ""))
        file.writeframes((sound.clip(-1, 1) * 32767).astype("<i2").tobytes())


def main() -> None:
    parser = table_arguments(__doc__)
    parser.add_argument("music", type=Path)
    parser.add_argument("--method", default="default")
    options = parser.parse_args()
    calls, speakers = calls_and_speakers(options)
    added, random = opening(options.music), np.random.default_rng(0)
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.wav") for number in range(len(calls) + EMPTY_CALLS)]
        for number, path in enumerate(paths):
            own = samples(calls[number].path) if number < len(calls) else np.zeros(0)
            write_call(path, added, own, random)
        rows = whoagain.link(paths, voice_model=options.voice_model, method=options.method).calls
    given_callers = sum(row.caller is not None for row in rows[len(calls) :])
    show(
        [link_figures(rows[: len(calls)], speakers) | {"empty calls with a caller": given_callers}]
    )


if __name__ == "__main__":
    main()
