"""The audio front end: from a file or a live stream to the speech regions of each channel.

`FrontEnd` takes blocks of samples from either. `scan` feeds it a file, and keeps only flags and
fingerprints, so a recording of any length fits in memory. Samples are read again when needed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.ndimage import find_objects, label

from whoagain.arrays import Flags, Floats, Integers
from whoagain.audio.decoding import BLOCK_SAMPLES, channel_of, read_blocks
from whoagain.audio.fingerprints import Fingerprint
from whoagain.audio.mixing import Channels
from whoagain.audio.vad import FRAME_S, FRAME_SAMPLES, framed, load_vad
from whoagain.errors import InputError
from whoagain.parameters import CHANNELS
from whoagain.records import MIX, Progress
from whoagain.runtime.executors import threads

NO_SOUND = "it holds no sound"

MIN_RECORDING_S = 0.3  # of speech; a word takes that long

_RESAMPLING_SLACK = 8  # samples by which a file can end sooner in another band
_MAX_EXAMPLE_BLOCKS = 20  # ten minutes
_SEGMENTS_AT_ONCE = 64
_LEVEL = 0.05

_T = TypeVar("_T")


class Window(NamedTuple):
    """VAD keeps no state. It judges `step` frames at a time, with context on either side."""

    step: int
    before: int = 0
    after: int = 0


FILE_WINDOW = Window(BLOCK_SAMPLES // FRAME_SAMPLES)
LIVE_WINDOW = Window(32, before=64, after=6)


class FrontEnd:
    """Finds the speech of one channel, however its audio is cut into blocks."""

    def __init__(self, source: Path, channel: int = MIX, window: Window = FILE_WINDOW) -> None:
        self._source, self._channel, self._window = source, channel, window
        self._held: Floats | None = None

    def push(self, block: Floats, last: bool = False) -> tuple[Floats, Flags]:
        """Takes (channels, samples). Gives the frames that are now judged, and which are speech."""
        step, before, _ = self._window
        if self._held is None:
            self._held = np.zeros((len(block), before * FRAME_SAMPLES), np.float32)
        held, size = np.hstack([self._held, block]), sum(self._window) * FRAME_SAMPLES
        judged = [(np.zeros((0, FRAME_SAMPLES), np.float32), np.zeros(0, bool))]
        while held.shape[1] >= size:
            judged.append(self._judge(held[:, :size], slice(before, before + step)))
            held = held[:, step * FRAME_SAMPLES :]
        if last:
            judged.append(self._judge(held, slice(before, None)))
        self._held = held
        frames, speech = zip(*judged, strict=True)
        return np.concatenate(frames), np.concatenate(speech)

    def _judge(self, block: Floats, wanted: slice) -> tuple[Floats, Flags]:
        frames = framed(channel_of(block, self._channel, self._source))
        speech = load_vad().is_speech(frames)
        if self._channel != MIX and len(block) > 1:
            speech &= _is_audible(_powers(block), Channels(block).is_noise)[self._channel - 1]
        return frames[wanted], speech[wanted]


class Segment(NamedTuple):
    """Some frames, in rising order, of the recording's track with that index."""

    track: int
    frames: Integers

    @property
    def seconds(self) -> float:
        return len(self.frames) * FRAME_S


@dataclass(frozen=True, eq=False)
class Track:
    """A channel, counted from 1, or the MIX of all. `speech` has a flag for each frame."""

    channel: int
    speech: Flags
    fingerprint: Fingerprint = field(default_factory=lambda: Fingerprint.joined([]))

    @property
    def speech_s(self) -> float:
        return float(self.speech.sum()) * FRAME_S

    def without(self, unwanted: Flags) -> Track:
        return replace(self, speech=self.speech & ~unwanted)

    def first(self, most_s: float) -> Track:
        return self.without(self.speech.cumsum() > round(most_s / FRAME_S))


@dataclass(frozen=True, eq=False)
class Recording:
    """A file's speech regions: a track for each channel if parties have their own, or else one.

    `is_downmixed` marks a file whose channels do not keep the parties apart.
    `is_partial` says that the scan stopped after the opening, so there may be more speech.
    """

    path: Path
    tracks: tuple[Track, ...]
    is_downmixed: bool = False
    is_partial: bool = False

    @cached_property
    def speech(self) -> Flags:
        """(tracks, frames)."""
        return np.array([track.speech for track in self.tracks])

    @property
    def any_speech(self) -> Flags:
        flags: Flags = self.speech.max(axis=0)
        return flags

    @property
    def is_mono(self) -> bool:
        return self.tracks[0].channel == MIX

    @property
    def duration_s(self) -> float:
        return len(self.tracks[0].speech) * FRAME_S

    def whole_tracks(self) -> list[Segment]:
        """All the speech of each track, as one segment."""
        return [Segment(index, np.flatnonzero(own)) for index, own in enumerate(self.speech)]

    def map(
        self,
        work: Callable[[Floats], _T],
        segments: Sequence[Segment],
        band_rate_hz: int,
        jobs: int | None = 1,
        progress: Progress | None = None,
    ) -> list[_T]:
        """`work` on the samples of each segment, in `jobs` threads. None is one for each core."""
        samples, found = self.read(segments, band_rate_hz), dict[int, _T]()
        with ExitStack() as stack:
            each = map if jobs == 1 else stack.enter_context(threads(jobs)).map
            while batch := dict(islice(samples, _SEGMENTS_AT_ONCE)):
                found.update(zip(batch, each(work, batch.values()), strict=True))
                if progress:
                    progress(len(found), len(segments))
        return [found[index] for index in range(len(segments))]

    def read(self, segments: Sequence[Segment], band_rate_hz: int) -> Iterator[tuple[int, Floats]]:
        """Each segment's index and samples, as it is completed: only one block is held."""
        waiting = sorted(range(len(segments)), key=lambda index: -segments[index].frames[0])
        begun: dict[int, list[Floats]] = {}
        blocks, done = read_blocks(self.path, band_rate_hz), 0
        while waiting or begun:
            if (block := next(blocks, None)) is None:
                raise InputError(self.path, "it changed while it was being read")
            block = np.pad(block, ((0, 0), (0, _RESAMPLING_SLACK)))
            tracks = [framed(channel_of(block, each.channel, self.path)) for each in self.tracks]
            first, done = done, done + len(tracks[0])
            while waiting and segments[waiting[-1]].frames[0] < done:
                begun[waiting.pop()] = []
            for index in list(begun):
                track, frames = segments[index]
                begun[index].append(
                    tracks[track][frames[(frames >= first) & (frames < done)] - first]
                )
                if frames[-1] < done:
                    yield index, np.concatenate(begun.pop(index)).ravel()


def scan(
    path: Path,
    channel: int | None = None,
    *,
    most_s: float = np.inf,
    opening_s: float = np.inf,
    fingerprints: bool = False,
) -> Recording:
    """The speech of `channel`; or, with None, of each party's channel, or else of the mix.

    A track ends at `most_s` of speech; that of a mono file or a named channel, at `opening_s`.
    """
    scanner, test, channels = _Scanner(path, channel or MIX, fingerprints), _ChannelTest(), 0
    for block in read_blocks(path):
        channels, speech = len(block), scanner.push(block)
        if is_open := channel is None and channels > 1:
            test.add(block, speech)
        if test.is_settled or scanner.speech_s >= (most_s if is_open else min(most_s, opening_s)):
            break
    if not channels:
        raise InputError(path, NO_SOUND)
    if test.are_apart:
        return _scan_channels(path, channels, most_s, fingerprints)
    track = replace(scanner.track(), channel=MIX) if channels == 1 else scanner.track()
    is_partial = not is_open and opening_s <= track.speech_s < most_s
    return Recording(path, (track,), is_open and track.speech_s > 0, is_partial)


def with_speech(recording: Recording) -> Recording:
    if recording.any_speech.sum() * FRAME_S < MIN_RECORDING_S:
        raise InputError(recording.path, "it holds no speech, only silence, music or noise")
    return recording


def fingerprint_of(example: Path) -> Fingerprint:
    """Of all of a sound, since a call's noise may make any part of it pass for speech."""
    parts = []
    for number, block in enumerate(islice(read_blocks(example), _MAX_EXAMPLE_BLOCKS)):
        frames = framed(channel_of(block, MIX, example))
        parts.append(Fingerprint.of(frames, np.ones(len(frames), bool), number * FILE_WINDOW.step))
    return Fingerprint.joined(parts)


def levelled(samples: Floats) -> Floats:
    """At a usual loudness. The networks' floors and epsilons swamp a very quiet recording."""
    scaled: Floats = samples * (_LEVEL / max(float(samples.std()), 1e-7))
    return scaled


def turns_in(speech: Flags) -> tuple[tuple[float, float], ...]:
    """The start and the end of each run of flags, in seconds."""
    runs = (run for (run,) in find_objects(label(speech)[0]))
    return tuple((round(run.start * FRAME_S, 3), round(run.stop * FRAME_S, 3)) for run in runs)


def _scan_channels(path: Path, channels: int, most_s: float, fingerprints: bool) -> Recording:
    scanners = [_Scanner(path, number + 1, fingerprints) for number in range(channels)]
    for block in read_blocks(path):
        if not (unfinished := [each for each in scanners if each.speech_s < most_s]):
            break
        for each in unfinished:
            each.push(block)
    frames = max(each.frames for each in scanners)
    if channels > 2:  # surround sound, or a recorder with spare inputs
        scanners = [each for each in scanners if each.speech_s >= CHANNELS.min_judged_s]
    if len(scanners) < 2:
        return scan(path, MIX, most_s=most_s, fingerprints=fingerprints)
    return Recording(path, tuple(each.track(frames) for each in scanners))


class _Scanner:
    """Gathers one track from the blocks of a file."""

    def __init__(self, path: Path, channel: int, fingerprints: bool) -> None:
        self.frames, self.speech_s = 0, 0.0
        self._channel, self._front_end = channel, FrontEnd(path, channel)
        self._speech: list[Flags] = []
        self._fingerprints: list[Fingerprint] | None = [] if fingerprints else None

    def push(self, block: Floats) -> Flags:
        frames, speech = self._front_end.push(block, last=block.shape[1] < BLOCK_SAMPLES)
        self._speech.append(speech)
        if self._fingerprints is not None:
            self._fingerprints.append(Fingerprint.of(frames, speech, self.frames))
        self.frames += len(frames)
        self.speech_s += float(speech.sum()) * FRAME_S
        return speech

    def track(self, frames: int = 0) -> Track:
        speech = np.pad(np.concatenate(self._speech), (0, max(frames - self.frames, 0)))
        return Track(self._channel, speech, Fingerprint.joined(self._fingerprints or []))


class _ChannelTest:
    """Whether the parties have a channel each, from the speech so far.

    They do if most speech is on one channel alone, or if two channels rise and fall apart. Those
    that hold the same voices rise and fall together, whatever their gains, phases and room.
    """

    def __init__(self) -> None:
        self._speech_s = self._own_s = self._copied_s = 0.0

    @property
    def are_apart(self) -> bool:
        # A long announcement on every channel must not outweigh the talk that follows it.
        judged_s = self._speech_s - (self._copied_s if self._own_s >= CHANNELS.settled_s else 0)
        least_s = max(CHANNELS.min_own_share * judged_s, CHANNELS.min_judged_s)
        return bool(self._own_s >= least_s)

    @property
    def is_settled(self) -> bool:
        return self.are_apart and self._speech_s >= CHANNELS.settled_s

    def add(self, block: Floats, speech: Flags) -> None:
        """`speech` is that of the mix."""
        channels = Channels(block)
        block = channels.aligned
        powers, mixed = _powers(block), _powers(channels.mixed())
        own = speech & (_is_audible(powers, channels.is_noise).sum(axis=0) == 1)
        # Noise on one of two copies also makes their levels differ.
        may_differ = len(block) == 2 and not channels.are_copies(speech)
        if may_differ and _correlation(powers, speech) < CHANNELS.same_sound_correlation:
            own = speech
        is_copy = _powers(block[0] - block[1]) < CHANNELS.cancelled_power * mixed
        self._copied_s += (speech & is_copy & ~own).sum() * FRAME_S
        self._speech_s += speech.sum() * FRAME_S
        self._own_s += own.sum() * FRAME_S


def _correlation(powers: Floats, speech: Flags) -> float:
    """Of two channels' changes in level during speech."""
    left, right = np.diff(np.log(powers + 1e-10))[:, speech[1:]]
    return float(left @ right / (np.sqrt((left @ left) * (right @ right)) + 1e-10))


def _powers(block: Floats) -> Floats:
    powers: Floats = (framed(block) ** 2).mean(axis=-1)
    return powers


def _is_audible(powers: Floats, is_noise: Flags) -> Flags:
    """(channels, frames): whether a channel holds more than crosstalk from a voice."""
    audible: Flags = powers >= CHANNELS.crosstalk_power * (powers * ~is_noise).max(axis=0)
    return audible
