"""Listen to a call once, to learn where its speech is, and again to fetch what is the caller's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from whoagain.callers.options import MIX
from whoagain.errors import InputError
from whoagain.formats.audio import BLOCK_SAMPLES, read_blocks
from whoagain.signals.voice.landmarks import Landmarks
from whoagain.signals.voice.soundtrack import ECHO_POWER, excerpts
from whoagain.signals.voice.speech import FRAME_S, FRAME_SAMPLES, SpeechFinder, framed

if TYPE_CHECKING:
    from whoagain.records import Flags, Floats

MAX_SPEECH_S = 60  # a voiceprint gains little from more
_MAX_HEARD_S = 180  # leaves room for prompts and announcements
_MAX_EXAMPLE_BLOCKS = 20  # ten minutes
_COPY_CORRELATION = 0.95


@dataclass(frozen=True, eq=False)
class Track:
    """One channel of a call, counted from 1. `speech` has a flag for each frame.

    `copied` says that the file is stereo with the same sound on both sides, and `is_opening` that
    there may be more to hear.
    """

    path: Path
    channel: int
    speech: Flags
    landmarks: Landmarks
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
    path: Path, channel: int | None, finder: SpeechFinder, opening_s: float | None = None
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
        for track in _listen(path, chain([first], blocks), channels, finder, most_s)
    ]


def landmarks_of(example: Path) -> Landmarks:
    """Of all of a sound, since a call's noise may make any part of it pass for speech."""
    parts = []
    for number, block in enumerate(islice(read_blocks(example), _MAX_EXAMPLE_BLOCKS)):
        frames = framed(block.mean(axis=0))
        first_frame = number * BLOCK_SAMPLES // FRAME_SAMPLES
        parts.append(Landmarks.of(frames, np.ones(len(frames), bool), first_frame))
    return Landmarks.joined(parts)


def channel_of(block: Floats, channel: int, path: Path) -> Floats:
    """A mono file has only one thing to give, whichever channel is asked for."""
    if channel == MIX or len(block) == 1:
        mixed: Floats = block.mean(axis=0)
        return mixed
    if channel > len(block):
        raise InputError(path, f"it has {len(block)} channels, so there is no channel {channel}")
    one: Floats = block[channel - 1]
    return one


def _has_equal_sides(block: Floats) -> bool:
    """Every block must pass, since a call may open with one ring tone on both sides."""
    (left, shared), (_, right) = (block @ block.T).astype(float)
    return bool(left == right == 0 or shared > _COPY_CORRELATION * np.sqrt(left * right))


def _listen(
    path: Path,
    blocks: Iterable[Floats],
    channels: tuple[int, ...],
    finder: SpeechFinder,
    most_s: float,
) -> Iterator[Track]:
    heard: dict[int, list[tuple[Flags, Landmarks]]] = {channel: [] for channel in channels}
    speech_s, done = dict.fromkeys(channels, 0.0), 0
    for block in blocks:
        for channel in channels:
            if speech_s[channel] < most_s:
                frames = framed(channel_of(block, channel, path))
                speech = finder.is_speech(frames) & ~_is_echo(block, channel)
                heard[channel].append((speech, Landmarks.of(frames, speech, done)))
                speech_s[channel] += float(speech.sum()) * FRAME_S
        done += len(frames)
        if min(speech_s.values()) >= most_s:
            break
    for channel, parts in heard.items():
        flags, landmarks = zip(*parts, strict=True)
        yield Track(path, channel, np.concatenate(flags), Landmarks.joined(landmarks))


def _is_echo(block: Floats, channel: int) -> Flags:
    """Frames where a side holds no more than a faint trace of the other."""
    if channel == MIX or len(block) != 2:
        return np.zeros(block.shape[1] // FRAME_SAMPLES, bool)
    powers = (framed(block) ** 2).mean(axis=2)
    faint: Flags = powers[channel - 1] < ECHO_POWER * powers[2 - channel]
    return faint
