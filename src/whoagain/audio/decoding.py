"""Decode a recording in any container and codec, or a folder of turns, into blocks of samples."""

from __future__ import annotations

import logging
import re
import wave
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import pairwise, zip_longest
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING

import av
import numpy as np
import soxr

from whoagain.arrays import Floats
from whoagain.audio import tracks
from whoagain.audio.mixing import Channels
from whoagain.audio.pair import Pair
from whoagain.audio.samples import MIN_RATE_HZ, Samples
from whoagain.errors import InputError
from whoagain.parameters import TRACKS
from whoagain.records import MIX
from whoagain.runtime.files import files_under, naming_failures
from whoagain.runtime.paths import Url
from whoagain.runtime.unnamed import Unnamed

if TYPE_CHECKING:
    from av.container import InputContainer


SAMPLE_RATE_HZ = 16_000
BLOCK_SAMPLES = 30 * SAMPLE_RATE_HZ + 256  # a whole number of VAD frames
TELEPHONE_RATE_HZ = 8000


_MAX_WAV_S = 4 * 3600
_DECODED_S = 10
_MIN_GAP_S, _MAX_GAP_S = 0.1, 120
_MAX_TRACK_GAP_S = 4 * 3600
_LEVEL_SAMPLES = 4096
_EMPTY = "the file is empty"
_UNDECODABLE = "not audio, or damaged: it cannot be decoded"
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
    *(".m4b", ".m4v", ".avi", ".wmv", ".mpg", ".mpeg", ".mts", ".m2ts", ".flv", ".ogv"),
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


def read_blocks(path: Path, band_rate_hz: int = TELEPHONE_RATE_HZ) -> Iterator[Floats]:
    """(channels, BLOCK_SAMPLES) of float32 at SAMPLE_RATE_HZ, so any length fits in memory.

    By default only the band below 4 kHz is kept. A voice model would otherwise tell a wideband
    recording from a narrowband one more readily than one person from another.

    Where parties have audio tracks of their own, each track is one channel.
    """
    yield from _in_blocks(_read_turns(path) if path.is_dir() else _read_file(path, band_rate_hz))


def _in_blocks(pieces: Iterable[Floats]) -> Iterator[Floats]:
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
            yield from (channel_of(each, MIX, turn)[None] for each in _in_blocks(_read_file(turn)))
        except InputError as error:
            failures.append(error)
    if len(failures) == len(turns):
        raise InputError(folder, f"{Path(failures[0].source).name}: {failures[0].cause}")
    for failure in failures:
        _logger.warning("%s; the call's other turns are used", failure)


def _read_file(path: Path, band_rate_hz: int = TELEPHONE_RATE_HZ) -> Iterator[Floats]:
    if isinstance(path, Samples):
        yield from _resampled(path.pieces(), band_rate_hz)
    elif isinstance(path, Pair):
        for blocks in _of_one_length(_read_side(file, path, band_rate_hz) for file in path.files):
            yield np.array([channel_of(each, MIX, path) for each in blocks])
    elif isinstance(path, Url):
        # A copy, since FFmpeg seeks and not every server can.
        with naming_failures(path), TemporaryFile() as copy:
            path.fetch(copy)
            try:
                yield from _read_tracks(Unnamed.of(copy, path.suffix), band_rate_hz, str(path))
            except InputError as error:
                raise InputError(path, error.cause) from error
    else:
        yield from _read_tracks(path, band_rate_hz, str(path))


def _read_side(file: Path, pair: Pair, band_rate_hz: int) -> Iterator[Floats]:
    """A direction in which nothing was said may leave an empty file."""
    try:
        yield from _in_blocks(_read_file(file, band_rate_hz))
    except InputError as error:
        if error.cause != _EMPTY:
            raise InputError(pair, f"{file.name}: {error.cause}") from error


def length_s(path: Path) -> float:
    """As its header says, or else by decoding it. Zero if it cannot be read."""
    with suppress(InputError):
        if not isinstance(path, Url):
            with _opened(path) as container:
                if container.duration:
                    return container.duration / av.time_base
        return float(sum(block.shape[1] for block in read_blocks(path)) / SAMPLE_RATE_HZ)
    return 0


def _read_tracks(path: Path, band_rate_hz: int, name: str) -> Iterator[Floats]:
    """The channels of the one track that counts, or else a channel for each party's track."""
    with _opened(path) as container:
        if not (streams := container.streams.audio):
            raise InputError(path, "it has no audio track")
        if len(streams) == 1:
            yield from _resampled(_decode(container, 0, path), band_rate_hz)
            return
        places = tuple(tracks.by_tags(streams))
    if len(places) > 1:
        with naming_failures(path):
            status = path.stat()
        places = _parties(path, name, places, (status.st_ino, status.st_size, status.st_mtime_ns))
    if len(places) == 1:
        yield from _track_blocks(path, places[0], band_rate_hz)
        return
    for blocks in _side_by_side(path, name, places, band_rate_hz, {}):
        yield np.array([channel_of(each, MIX, path) for each in blocks])


@lru_cache(maxsize=1024)
def _parties(path: Path, name: str, places: tuple[int, ...], _version: object) -> tuple[int, ...]:
    """Tracks are compared until each has had enough sound: a party may join at any time."""
    powers, sound_s, failures = [], np.zeros(len(places)), dict[int, InputError]()
    for blocks in _side_by_side(path, name, places, TELEPHONE_RATE_HZ, failures):
        squares = np.array([(each**2).sum(axis=0) for each in blocks])
        starts = np.arange(0, squares.shape[1], _LEVEL_SAMPLES)
        powers.append(np.add.reduceat(squares, starts, axis=1) / _LEVEL_SAMPLES)
        sound_s += (powers[-1] > TRACKS.sound_power).sum(axis=1) * _LEVEL_SAMPLES / SAMPLE_RATE_HZ
        usable = [n for n, place in enumerate(places) if place not in failures]
        if sound_s[usable].min() >= TRACKS.settled_s:
            break
    whole = [n for n, place in enumerate(places) if place not in failures]
    kept = tracks.by_sound(np.hstack(powers)[whole]) if powers else [0]
    return tuple(places[whole[n]] for n in kept)


def _side_by_side(
    path: Path, name: str, places: Sequence[int], band_rate_hz: int, failures: dict[int, InputError]
) -> Iterator[list[Floats]]:
    """A block of each track, all of one length. A track that ends or fails goes on as silence."""

    def blocks_of(place: int) -> Iterator[Floats]:
        try:
            yield from _track_blocks(path, place, band_rate_hz)
        except InputError as error:
            failures[place] = error
            if len(failures) == len(places):
                raise
            _logger.warning("%s: track %d is left out: %s", name, place + 1, error.cause)

    return _of_one_length(map(blocks_of, places))


def _of_one_length(sources: Iterable[Iterator[Floats]]) -> Iterator[list[Floats]]:
    for blocks in zip_longest(*sources, fillvalue=np.zeros((1, 0), np.float32)):
        if length := max(each.shape[1] for each in blocks):
            yield [np.pad(each, ((0, 0), (0, length - each.shape[1]))) for each in blocks]


def _track_blocks(path: Path, place: int, band_rate_hz: int) -> Iterator[Floats]:
    """Each track opens the file for itself, so none is held while another is awaited."""
    with _opened(path) as container:
        # A party's track may start late, or stop while they are silent.
        length_s = (container.duration or 0) / av.time_base
        max_gap_s = max(_MAX_GAP_S, min(length_s, _MAX_TRACK_GAP_S))
        yield from _in_blocks(_resampled(_decode(container, place, path, max_gap_s), band_rate_hz))


def _resampled(pieces: Iterable[tuple[int, Floats]], band_rate_hz: int) -> Iterator[Floats]:
    resampler = None
    for rate_hz, piece in pieces:
        resampler = resampler or Resampler(rate_hz, piece.shape[1], band_rate_hz)
        yield resampler.push(piece)
    if resampler:
        yield resampler.push(piece[:0], last=True)


class Resampler:
    """To SAMPLE_RATE_HZ by way of `band_rate_hz`, which cuts off what lies above its band."""

    def __init__(self, rate_hz: int, channels: int, band_rate_hz: int = TELEPHONE_RATE_HZ) -> None:
        steps = pairwise((rate_hz, band_rate_hz, SAMPLE_RATE_HZ))
        self._streams = [soxr.ResampleStream(a, b, channels) for a, b in steps if a != b]

    def push(self, piece: Floats, last: bool = False) -> Floats:
        """(samples, channels) in, and (channels, samples) out."""
        for stream in self._streams:
            piece = stream.resample_chunk(piece, last)
        return piece.T


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    with naming_failures(path), path.open("rb") as file:
        header = file.read(12)
        size = file.seek(0, 2)
    if not header:
        raise InputError(path, _EMPTY)
    _check_wav_size(path, header, size)
    try:
        with _open(path, header) as container:
            yield container
    except av.FFmpegError as error:
        raise InputError(path, _UNDECODABLE) from error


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
    source = path.open("rb") if isinstance(path, Unnamed) else f"file:{path.absolute()}"
    return av.open(source, "r", format_name, options=options, metadata_errors="ignore")


def _is_interleaved(path: Path) -> bool:
    """MixMonitor gives mono and stereo the same suffix. In stereo, every second sample is akin."""
    with path.open("rb") as file:
        probe = file.read(_STEREO_PROBE_BYTES)
    samples = np.frombuffer(probe, "<i2", len(probe) // 2).astype(float)
    return bool(samples[2:] @ samples[:-2] > 2 * abs(samples[1:] @ samples[:-1]))


def _decode(
    container: InputContainer, place: int, path: Path, max_gap_s: float = _MAX_GAP_S
) -> Iterator[tuple[int, Floats]]:
    """An audio track's sample rate, with each piece of its (samples, channels)."""
    stream = container.streams.audio[place]
    rate_hz = stream.codec_context.sample_rate if stream.codec_context else 0
    if rate_hz < MIN_RATE_HZ:
        raise InputError(path, "not audio, or damaged: it has no usable sample rate")
    to_floats = av.AudioResampler("flt", threads=1)  # others would last until it is collected
    try:
        start_s = (container.start_time or 0) / av.time_base
        frames = _on_time(_frames(container, stream, path), start_s, max_gap_s)
        for gathered in _gathered(frames, _DECODED_S * rate_hz):
            for frame in to_floats.resample(gathered):
                samples = frame.to_ndarray().astype(np.float32).reshape(frame.samples, -1)
                yield rate_hz, np.nan_to_num(samples, posinf=0, neginf=0)
    except ValueError as error:
        if isinstance(error, av.FFmpegError):
            raise
        raise InputError(path, "its sample format or channels change part way") from error


def _frames(
    container: InputContainer, stream: av.AudioStream, path: Path
) -> Iterator[av.AudioFrame]:
    """A sound file has some packets that do not decode: a padding byte, or AMR's silence."""
    good = bad = 0
    for packet in container.demux(stream):
        try:
            yield from stream.decode(packet)
            good += packet.size
        except av.FFmpegError:
            bad += packet.size
    if bad > good:
        raise InputError(path, _UNDECODABLE)


def _on_time(
    frames: Iterable[av.AudioFrame], due_s: float, max_gap_s: float
) -> Iterator[av.AudioFrame]:
    """Silence stands in for what is missing, so that the audio keeps step with its transcript."""
    for frame in frames:
        late_s = 0.0 if frame.time is None else frame.time - due_s
        if late_s > max_gap_s:  # the clock has jumped, as where two streams were joined
            due_s += late_s
        elif late_s > _MIN_GAP_S:
            due_s += late_s
            yield from _silence(frame, int(late_s * frame.rate))
        due_s += frame.samples / frame.rate
        yield frame


def _silence(like: av.AudioFrame, samples: int) -> Iterator[av.AudioFrame]:
    step = _DECODED_S * like.rate
    for start in range(0, samples, step):
        silence = av.AudioFrame(like.format.name, like.layout.name, min(step, samples - start))
        silence.sample_rate = like.rate
        for plane in silence.planes:
            plane.update(bytes(plane.buffer_size))
        yield silence


def _gathered(frames: Iterable[av.AudioFrame], samples: int) -> Iterator[av.AudioFrame]:
    """A codec's frames last 20 ms, and converting them one by one costs more than decoding."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # the queue refuses the smallest gap in the timestamps
        queue.write(frame)
        yield from queue.read_many(samples)
    if rest := queue.read():
        yield rest


def write_wav(path: Path, channel: int, file: IO[bytes]) -> None:
    """One channel of a recording as 16-bit WAV at 8 kHz, which every browser plays."""
    with wave.open(file, "wb") as wav:
        wav.setparams((1, 2, TELEPHONE_RATE_HZ, 0, "NONE", ""))
        for block in read_blocks(path):
            # Blocks hold the telephone band alone, so dropping samples aliases nothing.
            samples = channel_of(block, channel, path)[:: SAMPLE_RATE_HZ // TELEPHONE_RATE_HZ]
            wav.writeframes((samples.clip(-1, 1) * np.iinfo("i2").max).astype("i2").tobytes())
            if wav.getnframes() >= _MAX_WAV_S * TELEPHONE_RATE_HZ:
                break


def channel_of(block: Floats, channel: int, path: Path) -> Floats:
    """A mono file has only one thing to give, whichever channel is asked for."""
    if len(block) == 1:
        channel = 1
    if channel == MIX:
        return Channels(block).mixed()
    if channel > len(block):
        raise InputError(path, f"it has {len(block)} channels, so there is no channel {channel}")
    one: Floats = block[channel - 1]
    return one
