"""A temporary file that has no name on disk, as a path that every stage reads like any other.

The system frees it however the process ends, so a kill leaves no audio behind. It is never opened
a second time, which Windows would refuse.
"""

import io
import os
from pathlib import Path
from threading import Lock
from typing import IO, TYPE_CHECKING, Any, Self
from uuid import uuid4

from whoagain.runtime.paths import LocalPath

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class Unnamed(LocalPath):
    """It can be read for as long as its file is open."""

    _file: IO[bytes]
    _lock: Lock

    @classmethod
    def of(cls, file: IO[bytes], suffix: str) -> Self:
        """Its folder does not exist, so nothing is ever found beside it."""
        made = cls(Path(f"/whoagain-{uuid4().hex}", f"audio{suffix}").absolute())
        made._file, made._lock = file, Lock()
        return made

    @property
    def parent(self) -> Any:
        return Path(self).parent

    def with_name(self, name: str) -> Any:
        return Path(self).with_name(name)

    def with_suffix(self, suffix: str) -> Any:
        return Path(self).with_suffix(suffix)

    def open(self, *_: Any, **__: Any) -> Any:
        return io.BufferedReader(_Reader(self))

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        with self._lock:
            number = self._file.fileno()  # which moves a small upload from memory to the disk
            self._file.flush()
            return os.fstat(number)

    def exists(self, *, follow_symlinks: bool = True) -> bool:
        return True

    def is_dir(self) -> bool:
        return False

    def is_file(self) -> bool:
        return True

    def read_at(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


class _Reader(io.RawIOBase):
    """Each has a position of its own, since the tracks of one file are read side by side."""

    def __init__(self, path: Unnamed) -> None:
        self.name = path.name  # FFmpeg takes the suffix as a hint
        self._path = path
        self._size = path.stat().st_size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max((0, self._position, self._size)[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if self._position >= self._size:
            return 0
        view = memoryview(buffer)
        content = self._path.read_at(self._position, len(view))
        view[: len(content)] = content
        self._position += len(content)
        return len(content)
