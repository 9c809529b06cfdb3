"""Decode a recording, or a folder of turns, into blocks of telephone-band samples."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import av
import numpy as np
import soxr

from whoagain.errors import InputError
from whoagain.formats.files import files_under, naming_failures

if TYPE_CHECKING:
    from av.container import InputContainer

    from whoagain.records import Floats

SAMPLE_RATE_HZ = 16_000
BLOCK_SAMPLES = 30 * SAMPLE_RATE_HZ + 256  # whole frames of the speech detector
TELEPHONE_RATE_HZ = 8000

_DECODED_S = 10
_MIN_RATE_HZ = 4000
_STEREO_PROBE_BYTES = 2**20

# Asterisk's headerless files say what they hold only by their suffix: (FFmpeg format, rate).
_HEADERLESS = {
    **dict.fromkeys((".ulaw", ".ul", ".mu", ".ulw", ".pcm"), ("mulaw", 8000)),
    **dict.fromkeys((".alaw", ".al", ".alw"), ("alaw", 8000)),
    **dict.fromkeys((".sln", ".slin", ".raw"), ("s16le", 8000)),
    **{f".sln{khz}": ("s16le", khz * 1000) for khz in (12, 16, 24, 32, 48, 96, 192)},
    ".sln44": ("s16le", 44_100),
    ".gsm": ("gsm", 8000),
    ".g722": ("g722", 16_000),
}
AUDIO_SUFFIXES = frozenset(_HEADERLESS) | {
    *(".wav", ".wav16", ".wav49", ".w64", ".flac", ".aif", ".aiff", ".au", ".caf", ".sph"),
    *(".mp3", ".m4a", ".aac", ".ogg", ".oga", ".opus", ".spx", ".amr", ".awb", ".wma"),
    *(".mp4", ".mov", ".mkv", ".mka", ".webm", ".3gp"),
}
_HEADERS = (b"RIFF", b"NIST_1A", b"OggS", b"fLaC", b".snd", b"#!AMR")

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


def read_blocks(path: Path) -> Iterator[Floats]:
    """(channels, BLOCK_SAMPLES) of float32 at SAMPLE_RATE_HZ, so any length fits in memory.

    Only the band below 4 kHz is kept. A voice model would otherwise tell a wideband recording
    from a narrowband one more readily than one person from another.
    """
    pieces = _read_turns(path) if path.is_dir() else _read_file(path)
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
    for error in failures:
        _logger.warning("%s; the call's other turns are used", error)


def _read_file(path: Path) -> Iterator[Floats]:
    with naming_failures(path), path.open("rb") as file:
        header = file.read(12)
        size = file.seek(0, 2)
    if not header:
        raise InputError(path, "the file is empty")
    _check_wav_size(path, header, size)
    try:
        with _open(path, header) as container:
            yield from _decode(container, path)
    except av.FFmpegError as error:
        raise InputError(path, "not audio, or damaged: it cannot be decoded") from error


def _check_wav_size(path: Path, header: bytes, size: int) -> None:
    """FFmpeg reads a truncated WAV without complaint."""
    if not header.startswith(b"RIFF"):
        return
    declared = int.from_bytes(header[4:8], "little")
    # Recorders that write to a pipe leave a placeholder near 2 or 4 GiB, and some are off by a
    # header's length.
    if size + 64 < declared < 0x7FFF_0000:
        raise InputError(path, f"truncated: it has {size:,} of its {declared + 8:,} bytes")


def _open(path: Path, header: bytes) -> InputContainer:
    # A playlist dressed as a recording must not make FFmpeg fetch anything.
    options = {"protocol_whitelist": "file"}
    format_name = None
    if path.suffix.lower() in _HEADERLESS and not header.startswith(_HEADERS):
        format_name, rate_hz = _HEADERLESS[path.suffix.lower()]
        options["sample_rate"] = str(rate_hz)
        if path.suffix.lower() == ".raw" and _is_interleaved(path):
            options["ch_layout"] = "stereo"
    return av.open(
        f"file:{path.absolute()}", "r", format_name, options=options, metadata_errors="ignore"
    )


def _is_interleaved(path: Path) -> bool:
    """MixMonitor gives mono and stereo the same suffix. In stereo, every second sample is akin."""
    samples = np.fromfile(path, "<i2", _STEREO_PROBE_BYTES // 2).astype(float)
    return bool(samples[2:] @ samples[:-2] > 2 * abs(samples[1:] @ samples[:-1]))


def _decode(container: InputContainer, path: Path) -> Iterator[Floats]:
    if not container.streams.audio:
        raise InputError(path, "it has no audio track")
    stream = container.streams.audio[0]
    rate_hz = stream.codec_context.sample_rate if stream.codec_context else 0
    if rate_hz < _MIN_RATE_HZ:
        raise InputError(path, "not audio, or damaged: it has no usable sample rate")
    to_floats = av.AudioResampler("flt")
    pieces = (
        np.nan_to_num(frame.to_ndarray().reshape(frame.samples, -1), posinf=0, neginf=0)
        for gathered in _gathered(container.decode(stream), _DECODED_S * rate_hz)
        for frame in to_floats.resample(gathered)
    )
    narrow = _resampled(pieces, rate_hz, TELEPHONE_RATE_HZ)
    try:
        yield from (piece.T for piece in _resampled(narrow, TELEPHONE_RATE_HZ, SAMPLE_RATE_HZ))
    except ValueError as error:
        if isinstance(error, av.FFmpegError):
            raise
        raise InputError(path, "its sample format or channels change part way") from error


def _gathered(frames: Iterable[av.AudioFrame], samples: int) -> Iterator[av.AudioFrame]:
    """A codec's frames last 20 ms, and converting them one by one costs more than decoding."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # gaps in the timestamps are no reason to stop
        queue.write(frame)
        yield from queue.read_many(samples)
    if rest := queue.read():
        yield rest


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
