"""Score a conversation of any length through overlapping windows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.special import logit, softmax

from whoagain.arrays import Floats
from whoagain.clustering.hmm import HISTORIES
from whoagain.clustering.partition import to_band
from whoagain.parameters import PROFILES
from whoagain.records import Progress
from whoagain.runtime.executors import usable_cores
from whoagain.text.model import TextModel, WindowScores
from whoagain.text.profiles import Profiles

_MIN_PROBABILITY = 1e-5


@dataclass(frozen=True)
class ConversationScores:
    """The scores of each window, by the position of its first utterance."""

    length: int
    windows: dict[int, WindowScores]

    @classmethod
    def blank(cls, length: int) -> ConversationScores:
        """For words that the network cannot read."""
        moves = np.tile(np.log(PROFILES.usual_transitions), (min(length, 2), HISTORIES, 1))
        window = WindowScores(np.full((len(moves),) * 2, 0.5), None, moves, moves[:, 0] * 0)
        return cls(length, dict.fromkeys(window_starts(length, 2), window))

    def log_odds(self) -> Floats:
        """The band (see `clustering.partition`) for "same speaker"; zero outside the windows."""
        trust = self._trust()
        bands = (
            to_band(logit(window.same.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)))
            for window in self.windows.values()
        )
        return self._averaged(list(bands), to_band(np.minimum.outer(trust, trust)))

    @property
    def reaches_far(self) -> bool:
        """Whether the model gives `moves` and `profiles`."""
        return self.windows[0].moves is not None

    def moves(self) -> Floats:
        """(utterances, HISTORIES, MOVES), as probabilities."""
        logs = [each.moves for each in self.windows.values() if each.moves is not None]
        moves: Floats = softmax(self._averaged(logs, self._trust()[:, None, None] ** 2), axis=2)
        return moves

    def profiles(self) -> Profiles:
        parts = [each.profiles for each in self.windows.values() if each.profiles is not None]
        averaged = self._averaged(parts, self._trust()[:, None])
        return Profiles(averaged[:, 1:], averaged[:, 0])

    def _trust(self) -> Floats:
        """An utterance at the edge of a window was scored with context on one side only."""
        positions = np.arange(len(self.windows[0].same))
        values: Floats = 1.0 + np.minimum(
            np.minimum(positions, positions[::-1]), PROFILES.useful_context
        )
        return values

    def _averaged(self, by_window: Sequence[Floats], trust: Floats) -> Floats:
        total = np.zeros((self.length, *by_window[0].shape[1:]))
        weight = np.zeros((self.length, *trust.shape[1:]))
        for start, values in zip(self.windows, by_window, strict=True):
            total[start : start + len(values)] += trust * values
            weight[start : start + len(values)] += trust
        averaged: Floats = total / np.maximum(weight, 1)
        return averaged


def window_starts(length: int, size: int) -> list[int]:
    """Windows overlap by half, and the last one ends with the conversation."""
    return [*range(0, length - size, max(size // 2, 1)), max(length - size, 0)] if length else []


def score_conversations(
    conversations: Sequence[Sequence[str]],
    model: TextModel,
    progress: Progress | None = None,
    threads: int | None = None,
) -> Iterator[ConversationScores]:
    """Score every window of every conversation in its own language, by default on all cores."""
    starts, windows = [], []
    for texts in conversations:
        own = model.for_words(texts)
        size = own.settings.window_utterances
        starts.append(window_starts(len(texts), size))
        windows += [(own, texts[start : start + size]) for start in starts[-1]]
    pool = ThreadPoolExecutor(threads or usable_cores())
    try:
        results = enumerate(pool.map(lambda each: each[0].score(each[1]), windows), 1)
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
