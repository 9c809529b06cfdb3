"""Transcriptions that are kept for a while, so that a second run costs no second transcription.

They hold people's words, so they are their owner's alone, and they expire.
"""

import json
import logging
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from time import time
from typing import Any

from cachetools.func import ttl_cache
from platformdirs import user_cache_path

from whoagain.errors import InputError
from whoagain.runtime.files import naming_failures, write_bytes

VARIABLE = "WHOAGAIN_CACHE"
KEPT_DAYS = 14

_SUFFIX = ".transcription"
_OFF = ("off", "no", "none", "false", "0")
_SWEEP_INTERVAL_S = 3600

_logger = logging.getLogger(__name__)


@dataclass
class Transcription:
    """`segments` are as in Whisper's JSON, and cover the recording's first `frames` VAD frames."""

    language: str | None
    segments: list[dict[str, Any]] = field(default_factory=list)
    frames: int = 0
    is_complete: bool = False


class Cache:
    def __init__(self, enabled: bool = True) -> None:
        self._folder = folder() if enabled and not is_off() else None
        _sweep(folder())

    def get(self, key: str) -> Transcription | None:
        if not self._folder:
            return None
        try:
            path = self._folder / f"{key}{_SUFFIX}"
            return None if _has_expired(path) else Transcription(**json.loads(path.read_bytes()))
        except (OSError, TypeError, ValueError):
            return None

    def put(self, key: str, transcription: Transcription) -> None:
        if not self._folder:
            return
        content = json.dumps(asdict(transcription)).encode()
        try:
            with naming_failures(self._folder):
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
            write_bytes(self._folder / f"{key}{_SUFFIX}", content, private=True)
        except InputError as error:
            _logger.warning("the transcription cannot be cached: %s", error)
            self._folder = None


def is_off() -> bool:
    return os.environ.get(VARIABLE, "").strip().lower() in _OFF


def folder() -> Path:
    chosen = None if is_off() else os.environ.get(VARIABLE)
    return Path(chosen).expanduser() if chosen else user_cache_path("whoagain", appauthor=False)


def clear() -> int:
    """Erase every transcription, and say how many there were. Other files are left alone."""
    with naming_failures(folder()):
        paths = list(folder().glob(f"*{_SUFFIX}"))
        for path in paths:
            path.unlink(missing_ok=True)
    return len(paths)


@ttl_cache(ttl=_SWEEP_INTERVAL_S)
def _sweep(folder: Path) -> None:
    with suppress(OSError):
        for path in filter(_has_expired, folder.glob(f"*{_SUFFIX}")):
            path.unlink(missing_ok=True)


def _has_expired(path: Path) -> bool:
    return time() - path.stat().st_mtime > KEPT_DAYS * 24 * 3600
