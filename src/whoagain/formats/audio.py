"""Decode a recording, or a folder of turns, into blocks of telephone-band samples."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import soxr

from whoagain.errors import InputError
from whoagain.formats.codecs import AUDIO_SUFFIXES, decode
from whoagain.formats.files import files_under

if TYPE_CHECKING:
    from whoagain.records import Floats

SAMPLE_RATE_HZ = 16_000
BLOCK_SAMPLES = 30 * SAMPLE_RATE_HZ + 256  # whole frames of the speech detector
TELEPHONE_RATE_HZ = 8000

_logger = logging.getLogger(__name__)


def recordings_under(folder: Path) -> list[Path]:
    return [path for path in files_under(folder) if path.suffix.lower() in AUDIO_SUFFIXES]


def turns_of(path: Path) -> list[Path]:
    """A folder's recordings, with turn 2 before turn 10; or else the one file."""
    if not path.is_dir():
        return [path]
    return sorted(
        recordings_under(path),
        key=lambda turn: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(turn)),
    )


def read_blocks(path: Path, band_rate_hz: int = TELEPHONE_RATE_HZ) -> Iterator[Floats]:
    """(channels, BLOCK_SAMPLES) of float32 at SAMPLE_RATE_HZ, so any length fits in memory.

    By default only the band below 4 kHz is kept. A voice model would otherwise tell a wideband
    recording from a narrowband one more readily than one person from another.
    """
    pieces = _read_turns(path) if path.is_dir() else _read_file(path, band_rate_hz)
    held: Floats | None = None
    for piece in pieces:
        held = piece if held is None else np.hstack([held, piece])
        while held.shape[1] > BLOCK_SAMPLES:
            yield held[:, :BLOCK_SAMPLES]
            held = held[:, BLOCK_SAMPLES:]
    if held is not None:
        yield held


def _read_turns(folder: Path) -> Iterator[Floats]:
    turns = turns_of(folder)
    if not turns:
        raise InputError(folder, "the folder holds no recordings")
    failures = []
    for turn in turns:
        try:
            yield from (piece.mean(axis=0, keepdims=True) for piece in _read_file(turn))
        except InputError as error:
            failures.append(error)
    if len(failures) == len(turns):
        raise InputError(folder, f"{Path(failures[0].source).name}: {failures[0].cause}")
    for failure in failures:
        _logger.warning("%s; the call's other turns are used", failure)


def _read_file(path: Path, band_rate_hz: int = TELEPHONE_RATE_HZ) -> Iterator[Floats]:
    decoded = decode(path)
    for rate_hz, first in decoded:  # once: the first piece gives the rate of the rest
        pieces = chain([first], (piece for _, piece in decoded))
        narrow = _resampled(pieces, rate_hz, band_rate_hz)
        yield from (piece.T for piece in _resampled(narrow, band_rate_hz, SAMPLE_RATE_HZ))


def _resampled(pieces: Iterable[Floats], from_hz: int, to_hz: int) -> Iterator[Floats]:
    """Pieces are (samples, channels)."""
    if from_hz == to_hz:
        yield from pieces
        return
    resampler = None
    for piece in pieces:
        resampler = resampler or soxr.ResampleStream(from_hz, to_hz, piece.shape[1])
        yield resampler.resample_chunk(piece)
    if resampler:
        yield resampler.resample_chunk(piece[:0], last=True)
