"""How many speakers the user allows."""

import re
from dataclasses import dataclass

from whoagain.errors import UsageError

MAX_SPEAKERS = 1000

_RANGE = re.compile(r"\s*(\d{1,9})\s*(?:(?:-|\u2013|\.\.|to)\s*(\d{1,9})\s*)?")


@dataclass(frozen=True)
class SpeakerRange:
    fewest: int = 1
    most: int = MAX_SPEAKERS

    def __post_init__(self) -> None:
        if not (1 <= self.fewest <= MAX_SPEAKERS and 1 <= self.most <= MAX_SPEAKERS):
            raise UsageError(f"the number of speakers must be from 1 to {MAX_SPEAKERS}")
        if self.fewest > self.most:
            raise UsageError(f"the range of speakers {self.fewest}-{self.most} runs backwards")

    @classmethod
    def of(cls, speakers: int | tuple[int, int] | str | None) -> "SpeakerRange":
        """From `3`, `(2, 4)`, `"3"` or `"2-4"`; None allows any number."""
        if speakers is None:
            return cls()
        text = "-".join(map(str, speakers)) if isinstance(speakers, tuple | list) else str(speakers)
        if match := _RANGE.fullmatch(text):
            return cls(int(match[1]), int(match[2] or match[1]))
        raise UsageError(
            f"speakers must be a count such as 2 or a range such as 2-4, not {speakers!r}"
        )
