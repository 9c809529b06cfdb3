"""Make one voiceprint a call, on every core."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits

from whoagain.errors import InputError
from whoagain.formats.audio import SAMPLE_RATE_HZ, read_blocks
from whoagain.records import Call, Voiceprint
from whoagain.signals.runtime import usable_cores
from whoagain.signals.voice.encoders import VoiceEncoder
from whoagain.signals.voice.speech import SpeechFinder

MIN_SPEECH_S = 1.0


@dataclass(frozen=True)
class Skipped:
    """Why a call has no voiceprint. `failed` means that its file could not be read."""

    note: str
    failed: bool = False


def voiceprints(
    calls: Sequence[Call], encoder: VoiceEncoder, jobs: int | None = None
) -> Iterator[Voiceprint | Skipped]:
    """One result a call, in order."""
    finder = SpeechFinder()
    files = [_file_of(call) for call in calls]
    refused = {file for call, file in zip(calls, files, strict=True) if not call.consent}
    first_listing = {file: index for index, file in reversed(list(enumerate(files)))}

    def process(index: int) -> Voiceprint | Skipped:
        path, file = calls[index].path, files[index]
        if path is None:
            return Skipped("no recording is listed")
        if file in refused:
            return Skipped("no consent")
        if first_listing[file] != index:  # it would count as a caller who rang again
            return Skipped("the same recording is listed earlier")
        return _voiceprint(path, finder, encoder)

    pool = ThreadPoolExecutor(jobs or usable_cores())
    try:
        with threadpool_limits(1):  # the calls are the parallel work
            yield from pool.map(process, range(len(calls)))
    finally:
        pool.shutdown(cancel_futures=True)


def _file_of(call: Call) -> str | None:
    return None if call.path is None else os.path.realpath(call.path)


def _voiceprint(path: Path, finder: SpeechFinder, encoder: VoiceEncoder) -> Voiceprint | Skipped:
    try:
        speech = finder.speech(read_blocks(path))
    except InputError as error:
        return Skipped(error.cause, failed=True)
    speech_s = len(speech) / SAMPLE_RATE_HZ
    if speech_s < MIN_SPEECH_S:
        return Skipped(f"less than {MIN_SPEECH_S:g} s of speech" if speech_s else "no speech")
    return Voiceprint(encoder.embed(speech), encoder.stamp, speech_s)
