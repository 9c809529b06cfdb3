"""Score a conversation of any length through overlapping windows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logit

from whoagain.cluster.band import to_band
from whoagain.signals.runtime import usable_cores
from whoagain.signals.words.model import TextModel, WindowScores

if TYPE_CHECKING:
    from whoagain.records import Floats

Progress = Callable[[int, int], None]
"""Called with the units of work done so far, and their total."""

_MIN_PROBABILITY = 1e-5
_USEFUL_CONTEXT = 4


@dataclass(frozen=True)
class ConversationScores:
    """The scores of each window, by the position of its first utterance."""

    length: int
    windows: dict[int, WindowScores]

    def log_odds(self) -> Floats:
        """The band (see `cluster.band`) for "same speaker"; zero for pairs that share no window."""
        size = len(self.windows[0].same)
        # An utterance at the edge of a window was scored with context on one side only.
        context = np.minimum(np.minimum(np.arange(size), np.arange(size)[::-1]), _USEFUL_CONTEXT)
        trust = to_band(1.0 + np.minimum.outer(context, context))
        total, weight = np.zeros((2, self.length, trust.shape[1]))
        for start, window in self.windows.items():
            same = window.same.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
            total[start : start + size] += trust * to_band(logit(same))
            weight[start : start + size] += trust
        averaged: Floats = total / np.maximum(weight, 1)
        return averaged


def window_starts(length: int, size: int) -> list[int]:
    """Windows overlap by half, and the last one ends with the conversation."""
    return [*range(0, length - size, max(size // 2, 1)), max(length - size, 0)] if length else []


def score_conversations(
    conversations: Sequence[Sequence[str]], model: TextModel, progress: Progress | None = None
) -> Iterator[ConversationScores]:
    """Score every window of every conversation, on all cores."""
    size = model.settings.window_utterances
    starts = [window_starts(len(texts), size) for texts in conversations]
    windows = [
        texts[start : start + size]
        for texts, own_starts in zip(conversations, starts, strict=True)
        for start in own_starts
    ]
    pool = ThreadPoolExecutor(usable_cores())
    try:
        results = enumerate(pool.map(model.score, windows), 1)
        for texts, own_starts in zip(conversations, starts, strict=True):
            scored = {}
            for start, (done, scores) in zip(
                own_starts, islice(results, len(own_starts)), strict=True
            ):
                scored[start] = scores
                if progress:
                    progress(done, len(windows))
            yield ConversationScores(len(texts), scored)
    finally:
        pool.shutdown(cancel_futures=True)
