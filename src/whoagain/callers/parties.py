"""Separate the parties of a call that were mixed into one channel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import find_objects, label, minimum_filter1d, uniform_filter1d

from whoagain.cluster.partition import UNKNOWN
from whoagain.cluster.path import best_path
from whoagain.signals.voice.speech import FRAME_S, framed
from whoagain.signals.voice.voices import Voices, as_shares

if TYPE_CHECKING:
    from whoagain.callers.tracks import Track
    from whoagain.records import Flags, Floats, Integers
    from whoagain.signals.voice.encoders import VoiceEncoder

MAX_PARTIES = 3  # a transfer brings a second agent

_MAX_PHRASE_FRAMES = 64
_MIN_PHRASE_FRAMES = 20
_CHANGE_COST = 1.0
_CLEAR_MARGIN = 3.0
_EDGE_FRAMES = 4
_PLAIN_PARTY_S = 2.5


@dataclass(frozen=True, eq=False)
class Party:
    """`speech` flags its frames, and `clear` those that surely hold nobody else.

    `agent_log_ratio` is what its words say of its being the agent.
    """

    speech: Flags
    clear: Flags
    agent_log_ratio: float = 0.0


@dataclass(frozen=True, eq=False)
class Phrases:
    """A track's speech in pieces: `frames` has each one's, and `voices` its vector."""

    track: Track
    frames: Sequence[Integers]
    voices: Voices

    @classmethod
    def of(cls, track: Track, encoder: VoiceEncoder) -> Phrases:
        wanted = np.flatnonzero(track.speech)
        sound = framed(track.samples(track.speech_s))
        loudness = uniform_filter1d((sound**2).mean(axis=1), 3)
        pauses = np.flatnonzero(np.diff(wanted) > 1) + 1
        runs = pairwise([0, *pauses.tolist(), len(wanted)])
        cuts = [cut for first, after in runs for cut in _cuts(loudness, first, after)][1:]
        vectors = np.array([encoder.embed(piece.ravel()) for piece in np.split(sound, cuts)])
        frames = np.split(wanted, cuts)
        seconds = np.array([*map(len, frames)]) * FRAME_S
        return cls(track, frames, Voices(vectors, seconds, np.zeros(len(frames), int)))

    def has_two_voices(self) -> bool:
        labels = self.voices.guess(1, 2)
        spoken_s = np.bincount(labels, self.voices.seconds, minlength=2)
        return spoken_s.min() >= _PLAIN_PARTY_S and not self.voices.may_be_one(labels)

    def parties(self) -> list[Party]:
        """At least two if it can be: whether they are one voice is seen better in the archive."""
        ratios = self.voices.log_ratios(as_shares(self.voices.guess(2, MAX_PARTIES)))
        labels = best_path(ratios, np.full(len(ratios), -_CHANGE_COST))
        own = as_shares(labels, ratios.shape[1]) > 0
        margins = ratios[own] - np.where(own, -np.inf, ratios).max(axis=1)
        owners, is_clear = np.full(len(self.track.speech), UNKNOWN), self.track.speech.copy()
        for frames, owner, margin in zip(self.frames, labels, margins, strict=True):
            owners[frames], is_clear[frames] = owner, margin >= _CLEAR_MARGIN
        return [party_of(owners == each, owners, is_clear) for each in np.unique(labels)]


def party_of(speech: Flags, owners: Integers, is_clear: Flags, log_ratio: float = 0.0) -> Party:
    """The edges of a turn are the likeliest to hold the other party, and are not clear."""
    apart = minimum_filter1d(speech | (owners == UNKNOWN), 2 * _EDGE_FRAMES + 1)
    clear = speech & is_clear & apart
    return Party(speech, clear if 2 * clear.sum() > speech.sum() else speech, log_ratio)


def spans_s(speech: Flags) -> list[tuple[float, float]]:
    runs = (run for (run,) in find_objects(label(speech)[0]))
    return [(round(run.start * FRAME_S, 3), round(run.stop * FRAME_S, 3)) for run in runs]


def _cuts(loudness: Floats, first: int, after: int) -> Iterator[int]:
    """The starts of the phrases of a run of speech, which is cut where it is quietest."""
    yield first
    while after - first > _MAX_PHRASE_FRAMES:
        earliest = first + _MIN_PHRASE_FRAMES
        latest = min(first + _MAX_PHRASE_FRAMES, after - _MIN_PHRASE_FRAMES)
        first = earliest + int(loudness[earliest:latest].argmin())
        yield first
