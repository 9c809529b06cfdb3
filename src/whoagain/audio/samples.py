"""Samples in memory, as a path that every stage reads like a file."""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from whoagain.arrays import Floats
from whoagain.errors import InputError, UsageError
from whoagain.runtime.paths import LocalPath

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

MIN_RATE_HZ, MAX_RATE_HZ = 4000, 768_000

_NAME = "the samples"
_MAX_CHANNELS = 64
_MAX_FLOAT_PEAK = 4  # a decoder's output may pass 1 a little; more is on another scale
_PIECE_S = 10


class Samples(LocalPath):
    """Messages call it "the samples". The array is neither copied nor written to disk."""

    rate_hz: int
    _array: NDArray[Any]
    _zero: float
    _full_scale: float

    @classmethod
    def of(cls, samples: ArrayLike, rate_hz: float) -> Samples:
        """Floats or PCM integers, as (samples,), (samples, channels) or (channels, samples)."""
        if not (isinstance(rate_hz, Real) and MIN_RATE_HZ <= float(rate_hz) <= MAX_RATE_HZ):
            usable = f"{MIN_RATE_HZ:,} to {MAX_RATE_HZ:,} Hz"
            raise UsageError(f"the rate of {_NAME} must be {usable}, not {rate_hz!r}")
        made = cls(_NAME)
        made.rate_hz, made._array = round(float(rate_hz)), _by_channel(samples)
        made._zero, made._full_scale = _scale_of(made._array)
        return made

    def pieces(self) -> Iterator[tuple[int, Floats]]:
        """The rate, with each piece of (samples, channels) as float32."""
        step = _PIECE_S * self.rate_hz
        for start in range(0, len(self._array), step):
            piece = (
                self._array[start : start + step].astype(float) - self._zero
            ) / self._full_scale
            yield self.rate_hz, np.ascontiguousarray(piece, np.float32)

    def is_dir(self) -> bool:
        return False

    def __reduce__(self) -> tuple[Any, ...]:
        return Samples.of, (self._array, self.rate_hz)


def _by_channel(samples: ArrayLike) -> NDArray[Any]:
    try:
        array = np.asarray(samples)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(_NAME, f"they are not an array of numbers: {error}") from error
    if array.dtype.kind not in "fiu":
        raise InputError(_NAME, f"they must be floats or integers, not {array.dtype.name}")
    if not array.size:
        raise InputError(_NAME, "there are none")
    if array.ndim == 1:
        return array[:, None]
    if array.ndim != 2 or min(array.shape) > _MAX_CHANNELS:
        shapes = f"(samples,) or (samples, channels) with at most {_MAX_CHANNELS} channels"
        raise InputError(_NAME, f"their shape is {array.shape}, and must be {shapes}")
    return array.T if array.shape[0] < array.shape[1] else array


def _scale_of(array: NDArray[Any]) -> tuple[float, float]:
    """The value of silence, and the distance from it to full scale."""
    peak = max(-float(array.min()), float(array.max()))
    if not np.isfinite(peak):
        raise InputError(_NAME, "some are NaN or infinite")
    if array.dtype.kind == "f":
        return 0, peak if peak > _MAX_FLOAT_PEAK else 1
    half = 2.0 ** (8 * array.itemsize - 1)
    if array.dtype.kind == "u":
        return half, half
    # A list of integers becomes int64, and 16 or 24 bits are often held in 32.
    return 0, min(half, next(2.0**bits for bits in (15, 23, 31, 63) if peak <= 2.0**bits))
