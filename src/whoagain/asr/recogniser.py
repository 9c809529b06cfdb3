"""Transcribe a recording with Whisper (Radford et al., 2022), with a time for each word."""

import ctypes
import hashlib
import json
import logging
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from whoagain.arrays import Floats, Integers
from whoagain.asr.cache import Cache, Transcription, is_off
from whoagain.asr.chunks import chunks_of, language_sample, true_times
from whoagain.asr.languages import NAMES, language_code
from whoagain.asr.models import AsrModel
from whoagain.audio.decoding import SAMPLE_RATE_HZ
from whoagain.audio.frontend import MIN_RECORDING_S, Recording, Segment, Track, scan, with_speech
from whoagain.audio.vad import FRAME_S, framed
from whoagain.errors import UsageError, WhoagainError
from whoagain.formats.source import Source
from whoagain.formats.transcripts.recognised import RecognisedFile
from whoagain.parameters import RECOGNITION, VAD
from whoagain.records import MIX
from whoagain.runtime.executors import usable_cores
from whoagain.runtime.files import sha256_of
from whoagain.runtime.onnx import Device
from whoagain.runtime.progress import progress

_Whisper = Any  # faster-whisper has no type information
_MAX_THREADS = 8  # the decoder makes one token at a time, which more threads do not speed up
_WINDOW_S = 30
_SURE_LANGUAGE = 0.7
# CTranslate2 is built for CUDA 12, and ONNX Runtime for 13, so each has its own cuBLAS.
_CUBLAS_PACKAGE = "nvidia-cublas-cu12"
_CUBLAS_FILE = "cublas64_12.dll" if sys.platform == "win32" else "libcublas.so.12"

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recogniser:
    """It can be sent to another process, and loads the model only for what is not in the cache.

    `language` is Whisper's code, or None to detect it in each recording.
    """

    model: AsrModel
    language: str | None = None
    cache: bool = True

    @classmethod
    def of(
        cls,
        model: str | PathLike[str] | None = None,
        language: str | None = None,
        cache: bool = True,
    ) -> "Recogniser":
        """From the user's own spellings."""
        return cls(AsrModel.named(model), language_code(language), cache and not is_off())

    def transcribe(
        self, path: Path, device: Device = "cpu", threads: int | None = None
    ) -> RecognisedFile:
        cache, digest = Cache(self.cache), sha256_of(path)
        transcription = self._cached(cache, digest) or Transcription(self.language)
        if not transcription.is_complete:
            recording = with_speech(scan(path))
            whisper = self.load(device, threads)
            for _ in self._extend(transcription, recording, whisper):
                cache.put(self._key(digest, self.language), transcription)
        content = json.dumps({"segments": transcription.segments}).encode()
        return RecognisedFile.parse(Source(path, content, "utf-8"))

    def load(self, device: Device = "cpu", threads: int | None = None) -> _Whisper:
        """Download and convert the model if need be."""
        whisper = _load(self.model.fetch(), device, min(threads or usable_cores(), _MAX_THREADS))
        if self.language and not (
            self.language in whisper.supported_languages
            and whisper.hf_tokenizer.token_to_id(f"<|{self.language}|>")
        ):
            raise UsageError(f"{self.model.source} does not know {NAMES[self.language]}")
        return whisper

    def _cached(self, cache: Cache, digest: str) -> Transcription | None:
        """One whose language was detected serves too, if that is the language now given."""
        found = (cache.get(self._key(digest, language)) for language in (self.language, None))
        return next(
            (each for each in found if each and self.language in (None, each.language)), None
        )

    def _key(self, digest: str, language: str | None) -> str:
        parts = (digest, self.model.stamp, language, vars(RECOGNITION), vars(VAD))
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def _extend(
        self, done: Transcription, recording: Recording, whisper: _Whisper
    ) -> Iterator[None]:
        """Add to `done` the chunks that it lacks, and yield after each, so that it can be kept."""
        speech, name = recording.any_speech, str(recording.path)
        chunks = [chunk for chunk in chunks_of(speech) if chunk[0] >= done.frames]
        mix = replace(recording, tracks=(Track(MIX, speech),))
        total_s, past_s = round(sum(map(len, chunks)) * FRAME_S), 0.0
        with progress(f"transcribing {name}", "s") as advance:
            advance(0, total_s)
            for number, samples in mix.read([Segment(0, each) for each in chunks], SAMPLE_RATE_HZ):
                chunk = chunks[number]
                if done.language is None:
                    sample = framed(samples)[language_sample(speech[chunk])].ravel()
                    done.language = _detected(whisper, sample, name)
                speech_end_s = (
                    np.flatnonzero(speech[chunk]).max(initial=0) - VAD.margin_frames
                ) * FRAME_S
                for segment in _segments(whisper, samples, done.language):
                    done.segments.append(_as_json(segment, chunk))
                    # A window's segments all come at once, so the time left goes by windows.
                    heard_s = segment.seek / whisper.frames_per_second + _WINDOW_S
                    advance(min(round(past_s + heard_s), total_s), total_s)
                    if segment.end >= speech_end_s:
                        break  # or Whisper would spend a window on the silence, and invent words
                past_s += len(chunk) * FRAME_S
                done.frames, done.is_complete = int(chunk[-1]) + 1, chunk is chunks[-1]
                yield


def require_speech(path: Path) -> None:
    """Reads only as far as the first words, so it is worth doing before any download."""
    with_speech(scan(path, most_s=MIN_RECORDING_S))


@lru_cache(maxsize=1)
def _load(folder: Path, device: Device, threads: int) -> _Whisper:
    import ctranslate2
    from faster_whisper import WhisperModel

    class Whisper(WhisperModel):  # type: ignore[misc]
        def find_alignment(self, tokenizer: Any, tokens: Any, encoded: Any, frames: int) -> Any:
            """faster-whisper 1.2 decodes even a last window of 10 ms, and fails to align it."""
            if frames / self.frames_per_second < RECOGNITION.min_window_s:
                return [[] for _ in tokens]
            return super().find_alignment(tokenizer, tokens, encoded, frames)

    if device == "cuda":
        if not ctranslate2.get_cuda_device_count():
            raise WhoagainError(
                "cuda cannot be used: there is no NVIDIA GPU, or its driver is missing"
            )
        _load_cublas()
    ctranslate2.set_random_seed(0)  # a window that decodes badly is sampled again
    try:
        precision = "int8" if device == "cpu" else "auto"
        return Whisper(str(folder), device, compute_type=precision, cpu_threads=threads)
    except Exception as error:  # the libraries raise no narrower class
        raise WhoagainError(f"{folder}: the Whisper model cannot be loaded: {error}") from error


def _load_cublas() -> None:
    """CTranslate2 asks for it by name alone, which finds pip's copy only once that is loaded."""
    library = _CUBLAS_FILE
    with suppress(metadata.PackageNotFoundError):  # the system may have one
        files = metadata.files(_CUBLAS_PACKAGE) or []
        library = next((str(file.locate()) for file in files if file.name == library), library)
    try:
        ctypes.CDLL(library)
    except OSError as error:
        raise WhoagainError(
            f"Whisper needs cuBLAS 12 to run on the GPU: pip install {_CUBLAS_PACKAGE}"
        ) from error


def _detected(whisper: _Whisper, speech: Floats, name: str) -> str:
    if not whisper.model.is_multilingual:
        return "en"
    code, probability, _ = whisper.detect_language(speech)
    if probability < _SURE_LANGUAGE:
        _logger.warning("%s: the language may be %s; if not, give --language", name, NAMES[code])
    elif code != "en":
        _logger.info("%s: the language is %s", name, NAMES[code])
    return str(code)


def _segments(whisper: _Whisper, samples: Floats, language: str) -> Iterator[Any]:
    try:
        segments, _ = whisper.transcribe(
            samples,
            language,
            beam_size=RECOGNITION.beam_size,
            condition_on_previous_text=RECOGNITION.previous_text,
            word_timestamps=True,
        )
        yield from (segment for segment in segments if segment.words)
    except RuntimeError as error:  # such as a full GPU
        raise WhoagainError(f"speech recognition failed: {error}") from error


def _as_json(segment: Any, chunk: Integers) -> dict[str, Any]:
    words = [
        {"word": word.word, "start": start_s, "end": end_s}
        for word in segment.words
        for start_s, end_s in [true_times(chunk, word.start, word.end)]
    ]
    text = "".join(word.word for word in segment.words)
    return {"start": words[0]["start"], "end": words[-1]["end"], "text": text, "words": words}
