"""Choose what the recogniser hears, and put its times back on the recording's clock.

Whisper invents words for music and silence, so it gets only the speech, joined into chunks.
"""

import numpy as np
from scipy.ndimage import distance_transform_cdt, find_objects, label, maximum_filter1d

from whoagain.arrays import Flags, Integers
from whoagain.audio.vad import FRAME_S
from whoagain.parameters import RECOGNITION

_LANGUAGE_EXCERPTS = 3


def chunks_of(speech: Flags) -> list[Integers]:
    """The VAD frames of each chunk. Chunks are alike in length, and are cut in long pauses."""
    frames = np.flatnonzero(_heard(speech))
    from_speech = distance_transform_cdt(~speech)[frames]
    most, chunks = _frames(RECOGNITION.chunk_s), []
    while len(frames) > most:
        even = len(frames) // -(-len(frames) // most)
        earliest, latest = even * 7 // 8, min(even * 9 // 8, most)
        is_join = np.diff(frames[earliest - 1 : latest]) > 1
        cut = earliest + int(np.where(is_join, most, from_speech[earliest:latest]).argmax())
        chunks.append(frames[:cut])
        frames, from_speech = frames[cut:], from_speech[cut:]
    return [*chunks, frames]


def language_sample(speech: Flags) -> Integers:
    """Frames from all over a chunk, whose opening may be a jingle or a prompt."""
    each = _frames(RECOGNITION.language_s) // _LANGUAGE_EXCERPTS
    parts = np.array_split(np.flatnonzero(speech), _LANGUAGE_EXCERPTS)
    return np.concatenate([part[max(len(part) - each, 0) // 2 :][:each] for part in parts])


def true_times(chunk: Integers, start_s: float, end_s: float) -> tuple[float, float]:
    """Of a word that was timed within a chunk. One that spans a join keeps its longest part."""
    first = min(int(start_s / FRAME_S), len(chunk) - 1)
    within = np.arange(first, min(max(int(np.ceil(end_s / FRAME_S)), first + 1), len(chunk)))
    skipped = chunk[within] - within
    offsets, counts = np.unique(skipped, return_counts=True)
    offset = offsets[::-1][counts[::-1].argmax()]
    kept = within[skipped == offset]
    times_s = np.clip([start_s, end_s], kept[0] * FRAME_S, (kept[-1] + 1) * FRAME_S)
    true_start_s, true_end_s = (times_s + offset * FRAME_S).round(3).tolist()
    return true_start_s, true_end_s


def _heard(speech: Flags) -> Flags:
    heard: Flags = maximum_filter1d(speech, 2 * _frames(RECOGNITION.margin_s) + 1)
    for (pause,) in find_objects(label(~speech)[0]):
        if pause.stop - pause.start < _frames(RECOGNITION.min_skipped_s):
            heard[pause] = True
    return heard


def _frames(seconds: float) -> int:
    return round(seconds / FRAME_S)
