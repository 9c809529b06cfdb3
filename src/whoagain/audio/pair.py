"""Two files as the left and the right channel of one recording."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Self

from whoagain.runtime.paths import LocalPath


class Pair(LocalPath):
    """A path that every stage reads like a stereo file. Messages call it by its left file."""

    files: tuple[Path, Path]

    @classmethod
    def of(cls, left: Path, right: Path) -> Self:
        made = cls(left)
        made.files = left, right
        return made

    def absolute(self) -> Self:
        return self.of(*(file.absolute() for file in self.files))

    def is_dir(self) -> bool:
        return False

    def __reduce__(self) -> tuple[Any, ...]:
        return Pair.of, self.files
