"""Words with the wrong speaker, by the words alone and with the audio. The count is not given.

    fusion.py FOLDER... [--voice-model FILE] [--asr-model NAME]

A folder is from dialogues.py, or holds real recordings in the same layout. Each recogniser's
transcript beside a recording is labelled, and only its words that match the true ones are counted.
`--asr-model` labels the recordings themselves instead.
"""

import argparse
import re
from collections import defaultdict
from itertools import chain
from pathlib import Path

import numpy as np
from common import show

from whoagain.asr.recogniser import Recogniser
from whoagain.diarization.labeller import Labeller
from whoagain.diarization.side_inputs import SideInputs
from whoagain.embedding.models import load_voice_model
from whoagain.lab.metrics import calibration_error
from whoagain.lab.recorded import recorded_in
from whoagain.text.model import load_model

SERIES = re.compile(r"ami(?=_)|.*-\d+$")  # short recordings, which are counted together


def outcomes(folder, voice_model, asr_model):
    """By set and kind of transcript, what became of each recording."""
    labeller, found = Labeller(load_model()), defaultdict(list)
    for recorded in recorded_in(folder):
        audio, files = recorded.audio, recorded.transcripts()
        if asr_model:
            files = {"its own": Recogniser.of(asr_model).transcribe(audio)}
        name = f"{folder.name}, together" if SERIES.match(audio.stem) else audio.stem
        for kind, file in files.items():
            by_words = recorded.judged(labeller.label_file(file).utterances)[0]
            both = labeller.label_file(file, None, SideInputs(audio, voice_model=voice_model))
            is_counted = len(both.transcripts[0].speakers) == recorded.speakers.max() + 1
            found[name, kind].append((*recorded.judged(both.utterances), by_words, is_counted))
    return found


def figures(own):
    rights, confidences, by_words, counted = zip(*own, strict=True)
    right, confidence = np.concatenate(rights), np.concatenate(confidences)
    return {
        "Words": len(right),
        "Wrong by words alone": int((~np.concatenate(by_words)).sum()),
        "Wrong": int((~right).sum()),
        "Count right": f"{sum(counted)} of {len(own)}",
        "Confidence": float(confidence.mean()),
        "Calibration error": calibration_error(confidence, right),
        "Files too sure": sum(
            each.mean() < 0.9 < stated.mean()
            for each, stated in zip(rights, confidences, strict=True)
        ),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--voice-model")
    parser.add_argument("--asr-model")
    options, rows = parser.parse_args(), []
    model = load_voice_model(options.voice_model)
    for folder in options.folders:
        found = outcomes(folder, model, options.asr_model)
        rows += [{"Set": n, "Transcript": kind, **figures(own)} for (n, kind), own in found.items()]
        rows.append({"Set": folder.name, "Transcript": "all", **figures([*chain(*found.values())])})
    show(rows)
