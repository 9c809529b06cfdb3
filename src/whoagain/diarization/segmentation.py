"""Segmentation: cut speech into pieces that are long enough to embed, and hold only one voice.

The audio is cut at pauses, at changes of speaker and around overlap, as `activity` finds them.
A transcript is cut between words, so that each of its pieces can be judged by its own sound.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.ndimage import find_objects, label, maximum_filter1d, minimum_filter1d, uniform_filter1d
from scipy.special import logit

from whoagain.arrays import Flags, Floats, Integers
from whoagain.audio.decoding import SAMPLE_RATE_HZ
from whoagain.audio.frontend import Recording, Segment
from whoagain.audio.vad import FRAME_S, framed
from whoagain.diarization.activity import WINDOW_FRAMES, Affinity, LocalActivity, SegmentationModel
from whoagain.diarization.alignment import word_counts
from whoagain.formats.transcripts.spacing import is_thai, split_words
from whoagain.parameters import SEGMENTATION
from whoagain.records import Progress, Utterance
from whoagain.text.model import TextModel


@dataclass(frozen=True, eq=False)
class Segmentation:
    """`segments` are runs of one speaker, track by track. `overlap` (tracks, frames) is in none."""

    segments: list[Segment]
    overlap: Flags
    affinity: Affinity | None = None


def segment_audio(
    recording: Recording,
    model: SegmentationModel | None,
    jobs: int | None = 1,
    progress: Progress | None = None,
) -> Segmentation:
    """With no `model` the speech is that of the VAD, and it is cut by its level alone."""
    speech = recording.speech
    windows = list(_windows(speech, SEGMENTATION.step_frames if model else WINDOW_FRAMES))

    def measure(samples: Floats) -> tuple[Floats, Floats]:
        powers = (framed(samples) ** 2).mean(axis=1)
        return powers, model.classes(samples) if model else powers[:0]

    measured = recording.map(measure, windows, SAMPLE_RATE_HZ, jobs, progress)
    levels = np.zeros(speech.shape)
    for window, (powers, _) in zip(windows, measured, strict=True):
        levels[window] = uniform_filter1d(powers, 3)
    if model is None:
        return Segmentation(_segments(speech, levels, np.zeros(speech.shape)), speech & False)

    activity = LocalActivity(windows, [classes for _, classes in measured], speech.shape)
    # The network finds quiet speech that the VAD misses, but also music and crosstalk. So it
    # counts only near the VAD's speech and, on a party's own track, only in the gaps of that.
    size = 2 * SEGMENTATION.vad_reach_frames + 1
    is_near = maximum_filter1d(speech, size)
    if not recording.is_mono:
        is_near = minimum_filter1d(is_near, size)
    speech = speech | (is_near & (activity.speech() > SEGMENTATION.onset))
    overlap = speech & (activity.overlap() > SEGMENTATION.overlap_onset)
    segments = _segments(speech & ~overlap, levels, activity.change())
    return Segmentation(segments, overlap, activity.affinity(segments))


def _windows(speech: Flags, step: int) -> Iterator[Segment]:
    """Those that hold any speech. The last ends with the recording."""
    length = speech.shape[1]
    last = max(length - WINDOW_FRAMES, 0)
    for track, own in enumerate(speech):
        for first in (*range(0, last, step), last):
            if own[first : first + WINDOW_FRAMES].any():
                yield Segment(track, np.arange(first, min(first + WINDOW_FRAMES, length)))


def _segments(speech: Flags, levels: Floats, changes: Floats) -> list[Segment]:
    """Each run of speech, cut at changes, and then where it is quietest if it is still long."""
    is_peak = changes == maximum_filter1d(changes, 2 * SEGMENTATION.change_gap_frames + 1)
    is_change = is_peak & (changes > SEGMENTATION.change_onset)
    segments = []
    for track, own in enumerate(speech):
        for (run,) in find_objects(label(own)[0]):
            inner = run.start + 1 + np.flatnonzero(is_change[track, run][1:])
            turns = pairwise([run.start, *inner.tolist(), run.stop])
            cuts = [cut for first, after in turns for cut in _cuts(levels[track], first, after)]
            segments += [Segment(track, np.arange(*each)) for each in pairwise([*cuts, run.stop])]
    return segments


def _cuts(levels: Floats, first: int, after: int) -> Iterator[int]:
    yield first
    while after - first > SEGMENTATION.longest_cut_frames:
        earliest = first + SEGMENTATION.shortest_cut_frames
        latest = min(
            first + SEGMENTATION.longest_cut_frames, after - SEGMENTATION.shortest_cut_frames
        )
        first = earliest + int(levels[earliest:latest].argmin())
        yield first


def break_odds(rows: Sequence[Utterance], model: TextModel | None) -> Floats:
    """For each word, rough log odds that somebody else could start with it."""
    words = [word for row in rows for word in split_words(row.text) or [""]]
    odds = np.full(len(words), SEGMENTATION.usual_break)
    if model := model and model.for_boundaries(words):
        odds = logit(model.boundaries(words).clip(0.003, 0.9))
    odds[1:] += SEGMENTATION.punctuation_weight * np.array(
        [not (word[-1:].isalnum() or is_thai(word[-1:])) for word in words[:-1]]
    )
    odds[np.cumsum(word_counts(rows), dtype=int)[:-1]] += SEGMENTATION.row_weight
    return odds


def with_pauses(odds: Floats, spans: Floats) -> Floats:
    """The odds of a break, once the words have times."""
    pauses_s = np.nan_to_num(np.abs(spans[1:, 0] - spans[:-1, 1]))
    counted_s = np.append(0, pauses_s.clip(max=SEGMENTATION.max_pause_s))
    raised: Floats = odds + SEGMENTATION.pause_weight * counted_s
    return raised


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


def word_segments(
    recording: Recording, starts: Integers, spans: Floats, overlap: Flags | None = None
) -> list[Segment]:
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
    talking = np.zeros(speech.shape, int) if overlap is None else overlap.astype(int)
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


def _track_of(frames: Integers, speech: Flags) -> int:
    """Where two tracks have speech at once, it is the one that starts and stops with the words."""
    if not len(frames):
        return 0
    around = speech[
        :, max(frames[0] - SEGMENTATION.edge_frames, 0) : frames[-1] + 1 + SEGMENTATION.edge_frames
    ]
    return int((speech[:, frames].mean(axis=1) - 0.3 * around.mean(axis=1)).argmax())
