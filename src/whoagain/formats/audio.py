"""Decode a recording into blocks of mono samples."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import av
import numpy as np
import soxr

from whoagain.errors import InputError
from whoagain.formats.files import naming_failures

if TYPE_CHECKING:
    from av.container import InputContainer

    from whoagain.records import Floats

SAMPLE_RATE_HZ = 16_000
_BLOCK_S = 30
_MIN_RATE_HZ = 4000

# Asterisk's headerless files say what they hold only by their suffix: (FFmpeg format, rate).
_HEADERLESS = {
    **dict.fromkeys((".ulaw", ".ul", ".mu", ".ulw"), ("mulaw", 8000)),
    **dict.fromkeys((".alaw", ".al", ".alw"), ("alaw", 8000)),
    **dict.fromkeys((".sln", ".slin"), ("s16le", 8000)),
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


def read_blocks(path: Path) -> Iterator[Floats]:
    """Mono float32 at SAMPLE_RATE_HZ, half a minute at a time, so any length fits in memory."""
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
    if path.suffix.lower() in _HEADERLESS and not header.startswith(b"RIFF"):
        format_name, rate_hz = _HEADERLESS[path.suffix.lower()]
        options["sample_rate"] = str(rate_hz)
    return av.open(
        f"file:{path.absolute()}", "r", format_name, options=options, metadata_errors="ignore"
    )


def _decode(container: InputContainer, path: Path) -> Iterator[Floats]:
    if not container.streams.audio:
        raise InputError(path, "it has no audio track")
    stream = container.streams.audio[0]
    rate_hz = stream.codec_context.sample_rate if stream.codec_context else 0
    if rate_hz < _MIN_RATE_HZ:
        raise InputError(path, "not audio, or damaged: it has no usable sample rate")
    to_blocks = av.AudioResampler("flt", rate=rate_hz, frame_size=_BLOCK_S * rate_hz)
    resampler = soxr.ResampleStream(rate_hz, SAMPLE_RATE_HZ, num_channels=1)

    def frames() -> Iterator[av.AudioFrame]:
        for frame in container.decode(stream):
            frame.pts = None  # gaps in the timestamps are no reason to stop
            yield from to_blocks.resample(frame)
        yield from to_blocks.resample(None)

    block = np.zeros(0, np.float32)
    for frame in frames():
        if len(block):
            yield block
        channels = frame.to_ndarray().reshape(frame.samples, -1)
        block = resampler.resample_chunk(np.nan_to_num(channels.mean(axis=1), posinf=0, neginf=0))
    yield np.concatenate([block, resampler.resample_chunk(np.zeros(0, np.float32), last=True)])
