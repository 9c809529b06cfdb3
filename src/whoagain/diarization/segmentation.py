"""Cut utterances into phrases: long enough to hear a voice in, short enough to hold only one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logit

from whoagain.audio.vad import FRAME_S
from whoagain.diarization.alignment import word_counts

if TYPE_CHECKING:
    from whoagain.records import Flags, Floats, Integers, Utterance
    from whoagain.text.model import TextModel

_USUAL_BREAK = -3.0
_PAUSE_WEIGHT = 5.0  # a second
_MAX_PAUSE_S = 0.8
_ROW_WEIGHT = 1.5
_MARK_WEIGHT = 1.0
_CLEAR_BREAK = -0.5
_MAX_PHRASE_S = 3.0
_MIN_PHRASE_S = 0.7
_MAX_HEARD_FRAMES = 250
_MIN_HEARD_FRAMES = 5
_EDGE_FRAMES = 12


def break_odds(rows: Sequence[Utterance], spans: Floats, model: TextModel | None) -> Floats:
    """For each word, rough log odds that somebody else could start with it."""
    words = [word for row in rows for word in row.text.split() or [""]]
    odds = np.full(len(words), _USUAL_BREAK)
    if model and model.finds_boundaries:
        odds = logit(model.boundaries(words).clip(0.003, 0.9))
    pauses_s = np.nan_to_num(np.abs(spans[1:, 0] - spans[:-1, 1])).clip(max=_MAX_PAUSE_S)
    odds[1:] += _PAUSE_WEIGHT * pauses_s
    odds[1:] += _MARK_WEIGHT * np.array([not word[-1:].isalnum() for word in words[:-1]])
    odds[np.cumsum(word_counts(rows), dtype=int)[:-1]] += _ROW_WEIGHT
    return odds


def phrase_starts(utterance_starts: Flags, spans: Floats, odds: Floats) -> Integers:
    """The first word of each phrase."""
    clock = np.cumsum([0, *np.nan_to_num(spans[:, 1] - spans[:, 0]).clip(0)])
    starts = utterance_starts | (odds > _CLEAR_BREAK)
    pending = list(pairwise([*np.flatnonzero(starts).tolist(), len(starts)]))
    while pending:
        first, after = pending.pop()
        if after - first > 1 and clock[after] - clock[first] > _MAX_PHRASE_S:
            inner = clock[first + 1 : after]
            shorter_s = np.minimum(inner - clock[first], clock[after] - inner)
            fits = odds[first + 1 : after] + 3 * np.log(shorter_s.clip(0.01, _MIN_PHRASE_S))
            cut = first + 1 + int((fits + 0.1 * shorter_s).argmax())
            starts[cut] = True
            pending += [(first, cut), (cut, after)]
    return np.flatnonzero(starts)


def phrase_frames(starts: Integers, spans: Floats, speech: Flags) -> Iterator[tuple[int, Integers]]:
    """Each phrase's line of `speech`, and the frames there in which it alone is heard."""
    edges = np.nan_to_num(spans / FRAME_S).round().clip(0, speech.shape[1]).astype(int)
    phrases = [
        np.unique(np.concatenate([np.arange(*word) for word in words]))
        for words in np.split(edges, starts[1:])
    ]
    lines = [_line_of(frames, speech) for frames in phrases]
    talking = np.zeros(speech.shape, int)
    for line, frames in zip(lines, phrases, strict=True):
        talking[line, frames] += 1
    for line, frames in zip(lines, phrases, strict=True):
        alone = frames[talking[line, frames] == 1]
        # The detector misses some short and quiet words that the transcript vouches for.
        if speech[line, alone].sum() >= _MIN_HEARD_FRAMES:
            alone = alone[speech[line, alone]]
        yield line, alone[: _MAX_HEARD_FRAMES if len(alone) >= _MIN_HEARD_FRAMES else 0]


def _line_of(frames: Integers, speech: Flags) -> int:
    """Where two lines speak at once, it is the one that starts and stops with the phrase."""
    if not len(frames):
        return 0
    around = speech[:, max(frames[0] - _EDGE_FRAMES, 0) : frames[-1] + 1 + _EDGE_FRAMES]
    return int((speech[:, frames].mean(axis=1) - 0.3 * around.mean(axis=1)).argmax())
