"""Where each channel of a long recording has speech, and the sound of chosen frames."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from whoagain.errors import InputError
from whoagain.formats.audio import SAMPLE_RATE_HZ, read_blocks
from whoagain.signals.voice.speech import FRAME_S, FRAME_SAMPLES, SpeechFinder, framed

if TYPE_CHECKING:
    from whoagain.records import Flags, Floats, Integers

ECHO_POWER = 0.03  # of the loudest channel's
_MIN_OWN_SHARE = 0.5  # of the speech, which must be on one channel alone
_MIN_OWN_S = 0.5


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
    def listen(cls, path: Path, finder: SpeechFinder) -> Soundtrack:
        flags, powers = [], []
        for block in read_blocks(path):
            flags.append(finder.is_speech(framed(block.mean(axis=0))))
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
            [finder.is_speech(frames) for frames in framed(block[channels])]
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
