"""Speak interview.srt with two SYNTHETIC voices, and write a transcript in Whisper's form.

pip install piper-tts av soxr huggingface_hub && python examples/make_interview.py
"""

import json
from pathlib import Path

import av
import numpy as np
from make_calls import RATE_HZ, speak

FOLDER = Path(__file__).parent
CUES_BY_VOICE = "abbabababbabab"
CUES_A_SEGMENT = 2  # so that, as in Whisper's own, many segments hold two speakers

if __name__ == "__main__":
    cues = (FOLDER / "interview.srt").read_text().strip().split("\n\n")
    texts = [cue.splitlines()[2] for cue in cues]
    sounds = [speak(voice, text) for voice, text in zip(CUES_BY_VOICE, texts, strict=True)]
    edges_s = (np.cumsum([0, *map(len, sounds)]) / RATE_HZ).round(2).tolist()
    segments = [
        {
            "id": number,
            "start": edges_s[first],
            "end": edges_s[first + CUES_A_SEGMENT],
            "text": "".join(f" {text}" for text in texts[first : first + CUES_A_SEGMENT]),
        }
        for number, first in enumerate(range(0, len(texts), CUES_A_SEGMENT))
    ]
    transcript = {"segments": segments, "language": "en"}
    (FOLDER / "interview.json").write_text(json.dumps(transcript, indent=1) + "\n")
    with av.open(FOLDER / "interview.opus", "w") as container:
        container.metadata["comment"] = "Synthetic speech, made with Piper"
        stream = container.add_stream("libopus", RATE_HZ, layout="mono", bit_rate=16_000)
        frame = av.AudioFrame.from_ndarray(np.concatenate(sounds)[None], "flt", "mono")
        frame.sample_rate = RATE_HZ
        container.mux(stream.encode(frame) + stream.encode(None))
