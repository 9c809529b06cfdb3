"""Alignment: when each word of a transcript is said."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.ndimage import find_objects, label

from whoagain.arrays import Flags, Floats
from whoagain.audio.vad import FRAME_S
from whoagain.parameters import ALIGNMENT
from whoagain.records import Utterance


def word_counts(rows: Sequence[Utterance]) -> list[int]:
    """A row without words, as in RTTM, counts as one."""
    return [max(len(row.text.split()), 1) for row in rows]


def word_spans(rows: Sequence[Utterance], speech: Flags | None = None) -> Floats:
    """(words, 2) in seconds, or NaN for a row without times.

    Where words have no times of their own, their row's `speech` is shared out by their length.
    """
    return np.concatenate([_spans(row, speech) for row in _with_ends(rows)])


def _with_ends(rows: Sequence[Utterance]) -> list[Utterance]:
    """A row that has no end, or that stays on the screen beside the next, ends as that begins."""
    pairs = list(pairwise(rows))
    overlaps = sum((a.end_s or 0) - (b.start_s or np.inf) > 0.5 for a, b in pairs)
    rolls = overlaps > max(ALIGNMENT.rolling_share * len(pairs), 3)
    ended = []
    for row, following_s in zip(rows, [*(row.start_s for row in rows[1:]), None], strict=True):
        if row.start_s is not None and (row.end_s is None or rolls):
            end_s = row.end_s or row.start_s + 1 + 2 * len(row.text) / ALIGNMENT.letters_per_s
            row = replace(row, end_s=min(end_s, following_s or end_s))
        ended.append(row)
    return ended


def _spans(row: Utterance, speech: Flags | None) -> Floats:
    if row.word_times_s:
        return np.array(row.word_times_s)
    lengths = [len(word) + 1 for word in row.text.split()] or [1]
    if row.start_s is None or row.end_s is None:
        return np.full((len(lengths), 2), np.nan)
    shares = np.cumsum([0, *lengths]) / sum(lengths)
    start_s, end_s = row.start_s, max(row.end_s, row.start_s)
    is_speech = () if speech is None else speech[int(start_s / FRAME_S) : int(end_s / FRAME_S)]
    clock = np.cumsum(
        [0, *(np.maximum(is_speech, ALIGNMENT.pause_pace) if len(is_speech) else [1])]
    )
    times_s = np.linspace(start_s, end_s, len(clock))
    spoken = shares * clock[-1]
    if len(is_speech):
        spoken = _with_punctuation_in_pauses(spoken, row.text.split(), np.asarray(is_speech), clock)
    edges = np.interp(spoken, clock, times_s)
    return np.column_stack([edges[:-1], edges[1:]])


def _with_punctuation_in_pauses(
    edges: Floats, words: list[str], is_speech: Flags, clock: Floats
) -> Floats:
    """Move each punctuation mark to a pause nearby, and the words between in proportion.

    `edges` are those of the words, and `clock` those of the frames, both in frames of speech.
    """
    runs = (run for (run,) in find_objects(label(~is_speech)[0]))
    pauses = np.array(
        [clock[run].mean() for run in runs if run.start and run.stop < len(is_speech)]
    )
    punctuated = np.flatnonzero([not word[-1].isalnum() for word in words[:-1]]) + 1
    if not (len(pauses) and len(punctuated)):
        return edges
    distances = np.abs(edges[punctuated, None] - pauses)
    nearest = distances.argmin(axis=1)
    is_mutual = distances.argmin(axis=0)[nearest] == np.arange(len(punctuated))
    moved = is_mutual & (distances.min(axis=1) * FRAME_S < ALIGNMENT.max_move_s)
    before, after = edges[punctuated[moved]], pauses[nearest[moved]]
    shifted: Floats = np.interp(edges, [0, *before, edges[-1]], [0, *after, edges[-1]])
    return shifted
