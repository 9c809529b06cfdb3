"""Make SYNTHETIC calls from the example voices."""

import av
import numpy as np
from support import CALLS

from whoagain.audio.decoding import SAMPLE_RATE_HZ, read_blocks


def sound(name):
    path = CALLS / f"{name}.wav" if isinstance(name, str) else name
    return np.concatenate([block[0] for block in read_blocks(path)])


def seconds(samples, start, end):
    return samples[int(start * SAMPLE_RATE_HZ) : int(end * SAMPLE_RATE_HZ)]


def silence(length_s):
    return np.zeros(int(length_s * SAMPLE_RATE_HZ), np.float32)


def tone(length_s, *pitches_hz):
    phases = 2 * np.pi * np.arange(length_s * SAMPLE_RATE_HZ) / SAMPLE_RATE_HZ
    return sum(0.15 * np.sin(pitch * phases) for pitch in pitches_hz).astype(np.float32)


def keypad():
    digits = [(697, 1209), (770, 1336), (852, 1477), (941, 1336)] * 2
    return np.concatenate([part for each in digits for part in (tone(0.12, *each), silence(0.1))])


def ringing():
    return np.concatenate([tone(2, 440, 480), silence(1)])


def write(path, *channels, codec="pcm_s16le", rate_hz=8000, container=None):
    length = max(map(len, channels))
    samples = np.array([np.pad(each, (0, length - len(each))) for each in channels], np.float32)
    layout = "mono" if len(channels) == 1 else "stereo"
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w", format=container) as file:
        stream = file.add_stream(codec, rate_hz, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples, "fltp", layout)
        frame.sample_rate = SAMPLE_RATE_HZ
        file.mux(stream.encode(frame) + stream.encode(None))
    return path
