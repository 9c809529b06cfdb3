"""A stored call's recording, in the one form that every browser plays."""

from __future__ import annotations

import wave
from collections.abc import Iterable
from typing import IO, TYPE_CHECKING

import numpy as np

from whoagain.callers.memory.keeper import Keeper
from whoagain.callers.memory.views import NotStoredError, find_call
from whoagain.callers.options import MIX
from whoagain.callers.tracks import channel_of
from whoagain.formats.audio import SAMPLE_RATE_HZ, TELEPHONE_RATE_HZ, read_blocks
from whoagain.store.marks import recording_mark
from whoagain.store.settings import read_settings

if TYPE_CHECKING:
    from whoagain.records import Floats

_MAX_PLAYED_S = 4 * 3600


def write_playable(keeper: Keeper, call: str, file: IO[bytes]) -> None:
    """Write what the voiceprint was made from, the caller's channel, as 16-bit WAV.

    The file must still be the one that was stored, so that nothing else can be fetched by
    putting it in that place.
    """
    keeper.tidy()
    with keeper.store.reading() as db:
        row, secret = find_call(db, call), read_settings(db).secret
    if not (row.call.path and row.recording):
        raise NotStoredError(f"the call {row.call.id!r} has no recording")
    if recording_mark(secret, row.call.path) != row.recording:
        raise NotStoredError(f"the recording of {row.call.id!r} has been moved or changed")
    path, channel = row.call.path, row.heard_channel or MIX
    _write_wav((channel_of(block, channel, path) for block in read_blocks(path)), file)


def _write_wav(blocks: Iterable[Floats], file: IO[bytes]) -> None:
    with wave.open(file, "wb") as wav:
        wav.setparams((1, 2, TELEPHONE_RATE_HZ, 0, "NONE", ""))
        for block in blocks:
            # Blocks hold the telephone band alone, so dropping samples aliases nothing.
            samples = block[:: SAMPLE_RATE_HZ // TELEPHONE_RATE_HZ]
            wav.writeframes((samples.clip(-1, 1) * np.iinfo("i2").max).astype("i2").tobytes())
            if wav.getnframes() >= _MAX_PLAYED_S * TELEPHONE_RATE_HZ:
                break
