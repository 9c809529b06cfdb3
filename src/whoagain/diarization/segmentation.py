"""Segmentation: cut speech into pieces that are long enough to embed, and hold only one voice.

With a transcript the cuts fall between words. Without one they fall at pauses and dips in level.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import logit

from whoagain.arrays import Flags, Floats, Integers
from whoagain.audio.decoding import TELEPHONE_RATE_HZ
from whoagain.audio.frontend import Recording, Segment
from whoagain.audio.vad import FRAME_S, framed
from whoagain.diarization.alignment import word_counts
from whoagain.parameters import SEGMENTATION
from whoagain.records import Utterance
from whoagain.text.model import TextModel


def break_odds(rows: Sequence[Utterance], spans: Floats, model: TextModel | None) -> Floats:
    """For each word, rough log odds that somebody else could start with it."""
    words = [word for row in rows for word in row.text.split() or [""]]
    odds = np.full(len(words), SEGMENTATION.usual_break)
    if model and model.finds_boundaries:
        odds = logit(model.boundaries(words).clip(0.003, 0.9))
    pauses_s = np.nan_to_num(np.abs(spans[1:, 0] - spans[:-1, 1])).clip(
        max=SEGMENTATION.max_pause_s
    )
    odds[1:] += SEGMENTATION.pause_weight * pauses_s
    odds[1:] += SEGMENTATION.punctuation_weight * np.array(
        [not word[-1:].isalnum() for word in words[:-1]]
    )
    odds[np.cumsum(word_counts(rows), dtype=int)[:-1]] += SEGMENTATION.row_weight
    return odds


def segment_starts(utterance_starts: Flags, spans: Floats, odds: Floats) -> Integers:
    """The first word of each segment."""
    clock = np.cumsum([0, *np.nan_to_num(spans[:, 1] - spans[:, 0]).clip(0)])
    starts = utterance_starts | (odds > SEGMENTATION.clear_break)
    pending = list(pairwise([*np.flatnonzero(starts).tolist(), len(starts)]))
    while pending:
        first, after = pending.pop()
        if after - first > 1 and clock[after] - clock[first] > SEGMENTATION.max_segment_s:
            inner = clock[first + 1 : after]
            shorter_s = np.minimum(inner - clock[first], clock[after] - inner)
            fits = odds[first + 1 : after] + 3 * np.log(
                shorter_s.clip(0.01, SEGMENTATION.min_segment_s)
            )
            cut = first + 1 + int((fits + 0.1 * shorter_s).argmax())
            starts[cut] = True
            pending += [(first, cut), (cut, after)]
    return np.flatnonzero(starts)


def word_segments(recording: Recording, starts: Integers, spans: Floats) -> list[Segment]:
    """For the words from each of `starts` to the next: the frames in which nobody else speaks.

    A segment is empty if too little of it is left to embed.
    """
    speech = recording.speech
    edges = np.nan_to_num(spans / FRAME_S).round().clip(0, speech.shape[1]).astype(int)
    covered = [
        np.unique(np.concatenate([np.arange(*word) for word in words]))
        for words in np.split(edges, starts[1:])
    ]
    whole = [Segment(_track_of(frames, speech), frames) for frames in covered]
    talking = np.zeros(speech.shape, int)
    for segment in whole:
        talking[segment] += 1
    segments = []
    for track, frames in whole:
        alone = frames[talking[track, frames] == 1]
        # VAD misses some short and quiet words that the transcript vouches for.
        if speech[track, alone].sum() >= SEGMENTATION.min_frames:
            alone = alone[speech[track, alone]]
        segments.append(
            Segment(
                track,
                alone[: SEGMENTATION.max_frames if len(alone) >= SEGMENTATION.min_frames else 0],
            )
        )
    return segments


def pause_segments(recording: Recording) -> list[Segment]:
    """Each run of speech, cut where it is quietest if it is long."""
    tracks = [each for each in recording.whole_tracks() if each.seconds]
    segments = []
    for index, samples in recording.read(tracks, TELEPHONE_RATE_HZ):
        track, frames = tracks[index]
        levels = uniform_filter1d((framed(samples) ** 2).mean(axis=1), 3)
        pauses = np.flatnonzero(np.diff(frames) > 1) + 1
        runs = pairwise([0, *pauses.tolist(), len(frames)])
        cuts = [cut for first, after in runs for cut in _cuts(levels, first, after)][1:]
        segments += [Segment(track, piece) for piece in np.split(frames, cuts)]
    return sorted(segments, key=lambda segment: segment.frames[0])


def _cuts(levels: Floats, first: int, after: int) -> Iterator[int]:
    yield first
    while after - first > SEGMENTATION.longest_cut_frames:
        earliest = first + SEGMENTATION.shortest_cut_frames
        latest = min(
            first + SEGMENTATION.longest_cut_frames, after - SEGMENTATION.shortest_cut_frames
        )
        first = earliest + int(levels[earliest:latest].argmin())
        yield first


def _track_of(frames: Integers, speech: Flags) -> int:
    """Where two tracks have speech at once, it is the one that starts and stops with the words."""
    if not len(frames):
        return 0
    around = speech[
        :, max(frames[0] - SEGMENTATION.edge_frames, 0) : frames[-1] + 1 + SEGMENTATION.edge_frames
    ]
    return int((speech[:, frames].mean(axis=1) - 0.3 * around.mean(axis=1)).argmax())
