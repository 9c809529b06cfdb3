"""Audio fingerprints: recognise a recording that is played again, by pairs of spectral peaks.

Peaks outlast noise and codecs. A person who says the same words twice never gives the same peaks
at the same distances, so a long run of equal pairs at one offset in time is a replay.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft
from scipy.ndimage import maximum_filter1d

from whoagain.arrays import Flags, Floats, Integers
from whoagain.audio.vad import FRAME_SAMPLES
from whoagain.parameters import FINGERPRINTS

# A tick is half a frame of the speech detector, and samples are at 8 kHz here.
_TICKS_PER_FRAME = 2
_TICK_SAMPLES = FRAME_SAMPLES // 2 // _TICKS_PER_FRAME
_WINDOW = np.hanning(512).astype(np.float32)
_TELEPHONE_BINS = slice(18, 218)
_MAX_PAIR_TICKS = 63


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """Each pair of peaks as a code for its two pitches and its length, and the tick it starts."""

    codes: Integers
    ticks: Integers

    @classmethod
    def of(cls, frames: Floats, wanted: Flags, first_frame: int = 0) -> Fingerprint:
        """From the `wanted` ones of a channel's frames, which hold nothing above 4 kHz."""
        if not wanted.any():
            return cls.joined([])
        padded = np.pad(frames.ravel()[::2], len(_WINDOW) // 2)
        windows = sliding_window_view(padded, len(_WINDOW))[:-1:_TICK_SAMPLES]
        levels = np.abs(rfft(windows * _WINDOW))[:, _TELEPHONE_BINS]
        floor = FINGERPRINTS.peak_floor * maximum_filter1d(
            levels.max(axis=1), FINGERPRINTS.nearby_ticks
        )
        peaks = (levels == highest_nearby(levels, FINGERPRINTS.peak_reach)) & (
            levels > floor[:, None]
        )
        ticks, bins = np.nonzero(peaks & np.repeat(wanted, _TICKS_PER_FRAME)[:, None])
        # Peaks of one moment are harmonics, which a speaker does repeat. So pair across time.
        later = np.searchsorted(ticks, ticks + 3)[:, None] + np.arange(FINGERPRINTS.pairs_per_peak)
        first, which = np.nonzero(later < len(ticks))
        second = later[first, which]
        lengths = ticks[second] - ticks[first]
        codes = (bins[first] << 8 | bins[second]) << 5 | lengths >> 1
        near = lengths <= _MAX_PAIR_TICKS
        starts = ticks[first] + first_frame * _TICKS_PER_FRAME
        return cls(codes[near].astype(np.int32), starts[near].astype(np.int32))

    @classmethod
    def joined(cls, parts: Sequence[Fingerprint]) -> Fingerprint:
        none = np.zeros(0, np.int32)
        return cls(
            np.concatenate([none, *(part.codes for part in parts)]),
            np.concatenate([none, *(part.ticks for part in parts)]),
        )

    @property
    def frames(self) -> Integers:
        """In which each pair starts."""
        return self.ticks // _TICKS_PER_FRAME

    def cut(self, start: int, stop: int) -> Fingerprint:
        """These frames, counted from 0."""
        kept = (self.frames >= start) & (self.frames < stop)
        return Fingerprint(self.codes[kept], self.ticks[kept] - start * _TICKS_PER_FRAME)


class Fingerprinter:
    """Of frames that come a few at a time. It works in blocks, since pairs are lost at each cut."""

    def __init__(self, block_frames: int) -> None:
        self._size = block_frames
        self._done: list[Fingerprint] = []
        self._frames: list[Floats] = []
        self._wanted: list[bool] = []

    def push(self, frames: Floats, wanted: Flags) -> None:
        for frame, is_wanted in zip(frames, wanted.tolist(), strict=True):
            self._frames.append(frame)
            self._wanted.append(is_wanted)
            if len(self._frames) == self._size:
                self._done.append(self._latest())
                self._frames, self._wanted = [], []

    def so_far(self) -> Fingerprint:
        return Fingerprint.joined([*self._done, self._latest()])

    def _latest(self) -> Fingerprint:
        first = len(self._done) * self._size
        return Fingerprint.of(np.array(self._frames), np.array(self._wanted, bool), first)


def highest_nearby(levels: Floats, sizes: Sequence[int]) -> Floats:
    """SciPy's `maximum_filter` of a matrix, several times as fast: each pass doubles the reach."""
    levels = np.pad(levels, [(size // 2, (size - 1) // 2) for size in sizes], "edge")
    for size in sizes:
        reach = 1
        while step := min(reach, size - reach):
            levels, reach = np.maximum(levels[:-step], levels[step:]), reach + step
        levels = levels.T
    return levels


@dataclass(frozen=True)
class FingerprintMatch:
    """Frames `start` to `stop` of track `first` recur `shift` frames later in `second`."""

    first: int
    second: int
    start: int
    stop: int
    shift: int

    def reversed(self) -> FingerprintMatch:
        shift = self.shift
        return FingerprintMatch(
            self.second, self.first, self.start + shift, self.stop + shift, -shift
        )

    @property
    def frames(self) -> slice:
        return slice(max(self.start, 0), max(self.stop, 0))


def find_matches(tracks: Sequence[Fingerprint], references: int = 0) -> Iterator[FingerprintMatch]:
    """The stretches that two tracks share. The first `references` are compared with all."""
    every = Fingerprint.joined(tracks)
    if not len(every.codes):
        return
    order = np.argsort(every.codes, kind="stable")
    codes, ticks = every.codes[order], every.ticks[order].astype(np.int64)
    owners = np.repeat(np.arange(len(tracks)), [len(track.codes) for track in tracks])[order]
    span = int(ticks.max()) + 2

    def votes() -> Iterator[tuple[Integers, Integers]]:
        """Equal codes, as keys for the two tracks and their offset, and as first ticks."""
        for first, second in _equal_pairs(codes, owners < references):
            apart = owners[first] != owners[second]
            first, second = first[apart], second[apart]
            pair = owners[first] * len(tracks) + owners[second]
            yield (2 * pair + 1) * span + ticks[second] - ticks[first], ticks[first]

    keys = np.concatenate([key for key, _ in votes()])
    keys.sort()
    strong = np.unique(
        keys[FINGERPRINTS.min_exact_votes - 1 :][
            keys[FINGERPRINTS.min_exact_votes - 1 :] == keys[: 1 - FINGERPRINTS.min_exact_votes]
        ]
    )
    if not len(strong):
        return
    strong = strong[np.diff(strong, prepend=-2) > 1]
    owned, starts = [], []
    for key, tick in votes():
        # The two recordings' ticks are not in step, so an offset may be out by one.
        nearest = np.minimum(np.searchsorted(strong, key - 2), len(strong) - 1)
        counted = np.abs(strong[nearest] - key) <= 2
        owned.append(strong[nearest[counted]])
        starts.append(tick[counted] // _TICKS_PER_FRAME)
    for run_key, start, stop in _runs(np.concatenate(owned), np.concatenate(starts)):
        pair, offset = divmod(run_key, 2 * span)
        first, second = divmod(pair, len(tracks))
        yield FingerprintMatch(first, second, start, stop, (offset - span) // _TICKS_PER_FRAME)


def _equal_pairs(codes: Integers, is_reference: Flags) -> Iterator[tuple[Integers, Integers]]:
    """Positions in the sorted `codes`. Within one code, references come first."""
    for step in range(1, FINGERPRINTS.partners + 1):
        first = np.flatnonzero((codes[:-step] == codes[step:]) & ~is_reference[:-step])
        yield first, first + step
    if is_reference.any():
        heads, others = np.searchsorted(codes, codes), np.flatnonzero(~is_reference)
        for step in range(FINGERPRINTS.partners):
            others = others[is_reference[heads[others] + step]]
            yield heads[others] + step, others


def _runs(keys: Integers, frames: Integers) -> Iterator[tuple[int, int, int]]:
    order = np.lexsort((frames, keys))
    keys, frames = keys[order], frames[order]
    breaks = (
        np.flatnonzero((np.diff(keys) != 0) | (np.diff(frames) > FINGERPRINTS.max_gap_frames)) + 1
    )
    for first, last in zip(np.r_[0, breaks], np.r_[breaks, len(keys)] - 1, strict=True):
        if (
            last - first + 1 >= FINGERPRINTS.min_run_votes
            and frames[last] - frames[first] >= FINGERPRINTS.min_run_frames
        ):
            start, stop = (
                frames[first] - FINGERPRINTS.margin_frames,
                frames[last] + 2 * FINGERPRINTS.margin_frames,
            )
            yield int(keys[first]), int(start), int(stop)
