"""Word-level speaker error with words alone, voice alone and both. The count is not given.

    fusion.py FOLDER... [--voice-model FILE]

A folder is from dialogues.py, or holds real clips in the same layout.
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import show

from whoagain.diarization.labeller import Labeller
from whoagain.diarization.side_inputs import SideInputs
from whoagain.embedding.models import load_voice_model
from whoagain.lab.metrics import calibration_error
from whoagain.lab.recorded import recorded_in
from whoagain.text.model import load_model


def without_words(recorded, keep_marks=False):
    """Words of the same lengths at the same times, in a language that the model does not know."""

    def blanked(word):
        return "".join("x" if each.isalnum() or not keep_marks else each for each in word)

    return replace(recorded, shown=[*map(blanked, recorded.words)])


def measure(folder, voice_model, word_times):
    labeller = Labeller(load_model())
    errors, confidences, right, exact = Counter(), [], [], []
    for recorded in recorded_in(folder):
        side_inputs = SideInputs(recorded.audio, voice_model=voice_model)
        for name, shown, own_inputs in (
            ("Words", recorded, None),
            ("Voice", without_words(recorded), side_inputs),
            ("Voice and punctuation", without_words(recorded, keep_marks=True), side_inputs),
            ("Both", recorded, side_inputs),
        ):
            rows = labeller.label_file(
                shown.transcript(word_times), side_inputs=own_inputs
            ).utterances
            errors[name] += int((~recorded.is_right(rows)).sum())
        right += recorded.is_right(rows).tolist()
        confidences += [row.confidence for row in rows for _ in row.text.split()]
        exact.append(len({row.speaker for row in rows}) == recorded.speakers.max() + 1)
    return {
        "Set": folder.name,
        "Word times": "yes" if word_times else "no",
        "Words in all": len(right),
        **{name: wrong / len(right) for name, wrong in errors.items()},
        "Count right": f"{sum(exact)} of {len(exact)}",
        "Calibration error": calibration_error(np.array(confidences), np.array(right)),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--voice-model")
    parser.add_argument("--no-word-times", action="store_true", help="As in subtitles.")
    options = parser.parse_args()
    model = load_voice_model(options.voice_model)
    show([measure(folder, model, not options.no_word_times) for folder in options.folders])
