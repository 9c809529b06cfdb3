"""Does a call's median pitch add anything to its voiceprint? It is weighed as context is."""

from dataclasses import replace

import numpy as np
from common import show
from voices import calls_and_speakers, table_arguments, voiceprints

from whoagain.audio.decoding import SAMPLE_RATE_HZ, read_blocks
from whoagain.embedding.models import load_voice_model
from whoagain.lab.metrics import equal_error_rate, false_links, numbered, pair_counts
from whoagain.linking.callers import adapted_evidence, linked
from whoagain.scoring.context_evidence import Agreement

WINDOW = 800
LAGS = np.arange(SAMPLE_RATE_HZ // 400, SAMPLE_RATE_HZ // 70)
SEMITONE_GAPS = (1, 2, 4, 7)


def semitones(samples: np.ndarray) -> float:
    """The median autocorrelation peak of the most periodic third of the windows."""
    windows = samples[: len(samples) // WINDOW * WINDOW].reshape(-1, WINDOW)
    correlations = np.fft.irfft(np.abs(np.fft.rfft(windows, 2 * WINDOW)) ** 2)
    peaks = correlations[:, LAGS] / (correlations[:, :1] + 1e-9)
    voiced = peaks.max(axis=1) >= np.quantile(peaks.max(axis=1), 2 / 3)
    return float(-12 * np.log2(np.median(LAGS[peaks[voiced].argmax(axis=1)])))


def main() -> None:
    options = table_arguments(__doc__).parse_args()
    model = load_voice_model(options.voice_model)
    calls, speakers = calls_and_speakers(options)
    embeddings = voiceprints(calls, model)
    true = numbered(speakers[place] for place in embeddings)
    pitch = np.array([semitones(next(read_blocks(calls[place].path))[0]) for place in embeddings])

    def levels(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return 1 + np.digitize(np.abs(pitch[rows, None] - pitch[columns]), SEMITONE_GAPS)

    voice, guess = adapted_evidence([*embeddings.values()], model.calibration)
    ratios = Agreement(levels, (0,) * (len(SEMITONE_GAPS) + 1), 2).log_ratios(guess, voice.sample)
    both = replace(voice, context={"pitch": lambda rows, columns: ratios[levels(rows, columns)]})
    every, pairs, rows = np.arange(len(true)), np.triu_indices(len(true), 1), []
    for name, evidence in {"voice": voice, "voice and pitch": both}.items():
        error = equal_error_rate(
            evidence.total(every, every)[pairs], (true[:, None] == true)[pairs]
        )
        rows.append({"Evidence": name, "EER": f"{error:.4f}"})
        for rate in (0.005, 0.02, 0.05):
            found = linked(evidence, rate)
            outcome = f"{pair_counts(true, found).f1:.3f}, {false_links(true, found)}"
            rows[-1][f"F1, false links at {rate}"] = outcome
    show(rows)


if __name__ == "__main__":
    main()
