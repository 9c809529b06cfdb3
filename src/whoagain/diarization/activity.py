"""Speaker activity from pyannote segmentation 3.0 (Plaquet and Bredin, 2023).

The network takes ten seconds, and says frame by frame which of up to three people speak. Its
speakers are local: their numbers mean nothing in the next window. So what is read from it is how
many speak, where the speaker changes, and whether two segments nearby have one speaker.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock

import numpy as np
from scipy.sparse import coo_array, csr_array

from whoagain.arrays import Flags, Floats, Integers
from whoagain.audio.frontend import Segment, levelled
from whoagain.audio.vad import FRAME_S, FRAME_SAMPLES
from whoagain.embedding.models import is_builtin
from whoagain.errors import InputError
from whoagain.parameters import SEGMENTATION
from whoagain.runtime import hub
from whoagain.runtime.onnx import Device, open_session

WINDOW_FRAMES = 312

_HOP_SAMPLES, _FIELD_SAMPLES = 270, 991  # of the network's own frames
_CLASSES = 7  # nobody, each local speaker alone, and each pair
_ALONE, _PAIRS = slice(1, 4), slice(4, 7)
_POWERSET = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]])

_loading = Lock()
_logger = logging.getLogger(__name__)


class SegmentationModel:
    """Safe to share between threads."""

    def __init__(self, path: Path, device: Device = "cpu") -> None:
        self._session = open_session(path, device)
        (given, *_), (made, *_) = self._session.get_inputs(), self._session.get_outputs()
        if len(given.shape) != 3 or made.shape[2:] != [_CLASSES]:
            raise InputError(path, "not pyannote segmentation 3.0 as ONNX")
        self._input = given.name

    def classes(self, samples: Floats) -> Floats:
        """(frames, 7): the probabilities of the powerset classes, for up to WINDOW_FRAMES."""
        window = np.pad(levelled(samples), (0, WINDOW_FRAMES * FRAME_SAMPLES - len(samples)))
        found = np.exp(self._session.run(None, {self._input: window[None, None]})[0][0])
        theirs = np.arange(len(found)) * _HOP_SAMPLES + _FIELD_SAMPLES / 2
        ours = (np.arange(len(samples) // FRAME_SAMPLES) + 0.5) * FRAME_SAMPLES
        return np.array([np.interp(ours, theirs, each) for each in found.T], np.float32).T


def load_segmentation_model(device: Device = "cpu") -> SegmentationModel | None:
    """None if plain VAD is asked for, or if the model cannot be downloaded."""
    with _loading:
        return _load_once(os.environ.get(str(hub.SEGMENTATION.variable), ""), device)


@cache
def _load_once(choice: str, device: Device) -> SegmentationModel | None:
    if is_builtin(choice):
        return None
    try:
        return SegmentationModel(hub.fetch(hub.SEGMENTATION), device)
    except hub.DownloadError as error:
        _logger.warning(
            "%s. Plain VAD is used instead: it finds no overlap, and counts speakers less well.",
            error,
        )
        return None


@dataclass(frozen=True, eq=False)
class Affinity:
    """What the windows say of each two segments. Both are (segments, segments).

    together: how much they are heard in one window, where 1 is a second of each, once
    same: the part of that in which they have the same local speaker
    """

    together: csr_array
    same: csr_array

    def among(self, chosen: Flags) -> Affinity:
        return Affinity(self.together[chosen][:, chosen], self.same[chosen][:, chosen])


@dataclass(frozen=True, eq=False)
class LocalActivity:
    """The `classes` of each of some overlapping `windows`, in a recording of that `shape`."""

    windows: Sequence[Segment]
    classes: Sequence[Floats]
    shape: tuple[int, ...]

    def speech(self) -> Floats:
        """(tracks, frames): the probability that somebody speaks."""
        return self._averaged([1 - each[:, 0] for each in self.classes])

    def overlap(self) -> Floats:
        return self._averaged([each[:, _PAIRS].sum(axis=1) for each in self.classes])

    def change(self) -> Floats:
        """The probability that the speaker just before a frame is not the one just after it."""
        reach, changes = SEGMENTATION.change_reach_frames, []
        for each in self.classes:
            shares = np.pad(_as_shares(each @ _POWERSET), ((reach, reach), (0, 0)), "edge")
            changes.append(np.abs(shares[2 * reach :] - shares[: -2 * reach]).sum(axis=1) / 2)
        return self._averaged(changes)

    def affinity(self, segments: Sequence[Segment]) -> Affinity:
        owners = np.full(self.shape, -1)
        for index, segment in enumerate(segments):
            owners[segment] = index
        pairs: list[Integers] = [np.zeros((2, 0), int)]
        together, same = [np.zeros(0)], [np.zeros(0)]
        for window, classes in zip(self.windows, self.classes, strict=True):
            present = np.setdiff1d(owners[window], -1)
            seconds = (present[:, None] == owners[window]) @ _as_shares(classes[:, _ALONE])
            weights, shares = (seconds.sum(axis=1) * FRAME_S).clip(max=1), _as_shares(seconds)
            both = np.outer(weights, weights) * (1 - np.eye(len(present)))
            pairs.append(np.reshape(np.meshgrid(present, present), (2, -1)))
            together.append(both.ravel())
            same.append((both * (shares @ shares.T)).ravel())
        places, shape = tuple(np.hstack(pairs)), (len(segments), len(segments))
        return Affinity(
            *(coo_array((np.concatenate(each), places), shape).tocsr() for each in (together, same))
        )

    def _averaged(self, values: Sequence[Floats]) -> Floats:
        """A window counts least at its edges, where it has context on one side only."""
        sums, weights, taper = np.zeros(self.shape), np.zeros(self.shape), np.hamming(WINDOW_FRAMES)
        for window, own in zip(self.windows, values, strict=True):
            sums[window] += taper[: len(own)] * own
            weights[window] += taper[: len(own)]
        averaged: Floats = sums / weights.clip(1e-9)
        return averaged


def _as_shares(amounts: Floats) -> Floats:
    shares: Floats = amounts / amounts.sum(axis=1, keepdims=True).clip(1e-9)
    return shares
