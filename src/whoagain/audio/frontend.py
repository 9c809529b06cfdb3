"""Listen to a call once, to learn where its speech is, and again to fetch what is the caller's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from whoagain.audio.decoding import BLOCK_SAMPLES, SAMPLE_RATE_HZ, channel_of, read_blocks
from whoagain.audio.fingerprints import Fingerprint
from whoagain.audio.vad import FRAME_S, FRAME_SAMPLES, Vad, framed
from whoagain.errors import InputError
from whoagain.records import MIX

if TYPE_CHECKING:
    from whoagain.records import Flags, Floats, Integers


MAX_SPEECH_S = 60  # a voiceprint gains little from more
_MAX_HEARD_S = 180  # leaves room for prompts and announcements
_MAX_EXAMPLE_BLOCKS = 20  # ten minutes
_COPY_CORRELATION = 0.95


ECHO_POWER = 0.03  # of the loudest channel's
_MIN_OWN_SHARE = 0.5  # of the speech, which must be on one channel alone
_MIN_OWN_S = 0.5


@dataclass(frozen=True, eq=False)
class Track:
    """One channel of a call, counted from 1. `speech` has a flag for each frame.

    `copied` says that the file is stereo with the same sound on both sides, and `is_opening` that
    there may be more to hear.
    """

    path: Path
    channel: int
    speech: Flags
    fingerprint: Fingerprint
    copied: bool = False
    is_opening: bool = False

    @property
    def speech_s(self) -> float:
        return float(self.speech.sum()) * FRAME_S

    def without(self, unwanted: Flags) -> Track:
        return replace(self, speech=self.speech & ~unwanted)

    def first(self, most_s: float) -> Track:
        return replace(self, speech=self.speech & (self.speech.cumsum() <= round(most_s / FRAME_S)))

    def samples(self, most_s: float = MAX_SPEECH_S) -> Floats:
        """The first `most_s` seconds of speech, joined end to end."""
        wanted = np.flatnonzero(self.first(most_s).speech)
        blocks = (channel_of(block, self.channel, self.path) for block in read_blocks(self.path))
        for _, samples in excerpts((block[None] for block in blocks), [(0, wanted)]):
            return samples
        raise InputError(self.path, "it changed while it was being read")


def tracks_of(
    path: Path, channel: int | None, vad: Vad, opening_s: float | None = None
) -> list[Track]:
    """The named channel; or, with None, both sides of a stereo file and else the mix.

    A lone track ends once it has `opening_s` of speech. Two go on, to show who speaks when.
    """
    blocks = read_blocks(path)
    first = next(blocks, None)
    if first is None:
        raise InputError(path, "it holds no sound")
    channel = MIX if len(first) == 1 else channel
    undecided = channel is None and len(first) == 2
    copied = undecided and all(map(_has_equal_sides, read_blocks(path)))
    channels = (1, 2) if undecided and not copied else (channel or MIX,)
    most_s = opening_s if opening_s and len(channels) == 1 else _MAX_HEARD_S
    return [
        replace(track, copied=copied, is_opening=most_s < _MAX_HEARD_S and track.speech_s >= most_s)
        for track in _listen(path, chain([first], blocks), channels, vad, most_s)
    ]


def fingerprint_of(example: Path) -> Fingerprint:
    """Of all of a sound, since a call's noise may make any part of it pass for speech."""
    parts = []
    for number, block in enumerate(islice(read_blocks(example), _MAX_EXAMPLE_BLOCKS)):
        frames = framed(block.mean(axis=0))
        first_frame = number * BLOCK_SAMPLES // FRAME_SAMPLES
        parts.append(Fingerprint.of(frames, np.ones(len(frames), bool), first_frame))
    return Fingerprint.joined(parts)


def _has_equal_sides(block: Floats) -> bool:
    """Every block must pass, since a call may open with one ring tone on both sides."""
    (left, shared), (_, right) = (block @ block.T).astype(float)
    return bool(left == right == 0 or shared > _COPY_CORRELATION * np.sqrt(left * right))


def _listen(
    path: Path,
    blocks: Iterable[Floats],
    channels: tuple[int, ...],
    vad: Vad,
    most_s: float,
) -> Iterator[Track]:
    heard: dict[int, list[tuple[Flags, Fingerprint]]] = {channel: [] for channel in channels}
    speech_s, done = dict.fromkeys(channels, 0.0), 0
    for block in blocks:
        for channel in channels:
            if speech_s[channel] < most_s:
                frames = framed(channel_of(block, channel, path))
                speech = vad.is_speech(frames) & ~_is_echo(block, channel)
                heard[channel].append((speech, Fingerprint.of(frames, speech, done)))
                speech_s[channel] += float(speech.sum()) * FRAME_S
        done += len(frames)
        if min(speech_s.values()) >= most_s:
            break
    for channel, parts in heard.items():
        flags, fingerprint = zip(*parts, strict=True)
        yield Track(path, channel, np.concatenate(flags), Fingerprint.joined(fingerprint))


def _is_echo(block: Floats, channel: int) -> Flags:
    """Frames where a side holds no more than a faint trace of the other."""
    if channel == MIX or len(block) != 2:
        return np.zeros(block.shape[1] // FRAME_SAMPLES, bool)
    powers = (framed(block) ** 2).mean(axis=2)
    faint: Flags = powers[channel - 1] < ECHO_POWER * powers[2 - channel]
    return faint


@dataclass(frozen=True, eq=False)
class Soundtrack:
    """`speech` is (lines, frames). Channels are lines of their own only if parties have one each.

    `channels` says which of the file's channels each line is. Empty, they are all mixed into one.
    `was_mixed` marks a file with several channels that do not keep the parties apart.
    """

    path: Path
    speech: Flags
    channels: tuple[int, ...] = ()
    was_mixed: bool = False

    @classmethod
    def listen(cls, path: Path, vad: Vad) -> Soundtrack:
        flags, powers = [], []
        for block in read_blocks(path):
            flags.append(vad.is_speech(framed(block.mean(axis=0))))
            powers.append((framed(block) ** 2).mean(axis=2))
        if not flags:
            raise InputError(path, "it holds no sound")
        speech, power = np.concatenate(flags), np.hstack(powers)
        audible = power > ECHO_POWER * power.max(axis=0)
        own = (audible & (audible.sum(axis=0) == 1) & speech).sum(axis=1)
        channels = np.flatnonzero(own * FRAME_S >= _MIN_OWN_S)
        if len(channels) < 2 or own.sum() < _MIN_OWN_SHARE * speech.sum():
            return cls(path, speech[None], was_mixed=len(power) > 1)
        by_block = [
            [vad.is_speech(frames) for frames in framed(block[channels])]
            for block in read_blocks(path)
        ]
        return cls(path, np.hstack(by_block) & audible[channels], tuple(channels.tolist()))

    @property
    def duration_s(self) -> float:
        return float(self.speech.shape[1] * FRAME_S)

    @property
    def any_speech(self) -> Flags:
        """(frames,), on whichever line."""
        flags: Flags = self.speech.max(axis=0)
        return flags

    def sounds(self, wanted: Sequence[tuple[int, Integers]]) -> Iterator[tuple[int, Floats]]:
        """The whole band, since all the voices of one recording have it alike."""
        blocks = read_blocks(self.path, SAMPLE_RATE_HZ)
        own = list(self.channels)
        return excerpts((b[own] if own else b.mean(axis=0, keepdims=True) for b in blocks), wanted)


def excerpts(
    blocks: Iterable[Floats], wanted: Sequence[tuple[int, Integers]]
) -> Iterator[tuple[int, Floats]]:
    """Each of `wanted` is a line and some rising frames. Gives its number and its samples.

    They come as they are completed, so no more than a block of the recording is held.
    """
    waiting = sorted(range(len(wanted)), key=lambda number: -wanted[number][1][0])
    begun: dict[int, list[Floats]] = {}
    done = 0
    for block in blocks:
        first, done = done, done + block.shape[1] // FRAME_SAMPLES
        while waiting and wanted[waiting[-1]][1][0] < done:
            begun[waiting.pop()] = []
        for number in list(begun):
            line, frames = wanted[number]
            begun[number].append(
                framed(block[line])[frames[(frames >= first) & (frames < done)] - first]
            )
            if frames[-1] < done:
                yield number, np.concatenate(begun.pop(number)).ravel()
        if not (waiting or begun):
            return
