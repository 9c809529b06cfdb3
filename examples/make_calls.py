"""Make the SYNTHETIC example calls: three Piper voices through a mu-law telephone line.

pip install piper-tts av soxr huggingface_hub && python examples/make_calls.py
"""

import os
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import av
import numpy as np
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

RATE_HZ = 8000
VOICES = {
    "a": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "b": "en/en_US/john/medium/en_US-john-medium.onnx",
    "c": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}
CALLS = {
    "mon-0912": (
        "a",
        "Good morning. I ordered a bookcase two weeks ago and it still has not arrived. "
        "The tracking page says that it left the warehouse on Friday. Could you find out "
        "where it is now, please?",
    ),
    "mon-1430": (
        "b",
        "Hello, I am calling about my water bill. It is nearly twice what I paid last quarter, "
        "and nothing has changed in the house. I would like somebody to come out and check "
        "the meter.",
    ),
    "tue-1005": (
        "c",
        "Hi, I would like to move my appointment from Thursday to some time next week. "
        "Any afternoon would suit me, as long as it is after two. Do you have anything free "
        "on the Tuesday?",
    ),
    "wed-0847": (
        "a",
        "The parcel came this morning, but one of the shelves is cracked and the bag of screws "
        "is missing. I would rather not send the whole thing back. Can you post just those "
        "parts to me?",
    ),
    "thu-1618": (
        "b",
        "Your engineer came yesterday and found a leak under the pavement, on your side of "
        "the valve. He told me to ring this number and ask for the extra charge to be taken "
        "off my account.",
    ),
    "fri-1122": (
        "a",
        "I just wanted to say that the new shelf fits perfectly, thank you. While I have you "
        "on the line, is the matching desk still on sale, and could it be delivered before "
        "the end of the month?",
    ),
}


def speak(voice, text):
    model = hf_hub_download("rhasspy/piper-voices", VOICES[voice])
    config = hf_hub_download("rhasspy/piper-voices", f"{VOICES[voice]}.json")
    chunks = list(PiperVoice.load(model, config).synthesize(text))
    pause = np.zeros(chunks[0].sample_rate // 4, np.float32)
    samples = np.concatenate([part for each in chunks for part in (each.audio_float_array, pause)])
    return 0.5 * soxr.resample(samples, chunks[0].sample_rate, RATE_HZ)


def save(path, samples):
    with av.open(path, "w") as container:
        container.metadata["comment"] = "Synthetic speech, made with Piper"
        stream = container.add_stream("pcm_mulaw", RATE_HZ, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
        frame.sample_rate = RATE_HZ
        container.mux(stream.encode(frame) + stream.encode(None))


if __name__ == "__main__":
    for name, (voice, text) in CALLS.items():
        save(Path(__file__).parent / "calls" / f"{name}.wav", speak(voice, text))
