"""Tell speech from a description of a sound."""

import re

from whoagain.records import Utterance

_DESCRIPTION = re.compile(r"\[[^\[\]]*\]|\([^()]*\)|\*[^*]*\*")


def is_spoken(text: str) -> bool:
    """False for `[door slams]`, `(laughter)` and rows with no word at all."""
    return any(character.isalnum() for character in _DESCRIPTION.sub("", text))


def spoken_row(
    text: str, speaker: str | None, start_s: float | None = None, end_s: float | None = None
) -> Utterance:
    """A row that is speech if it has words, or anything at all and a stated speaker."""
    spoken = is_spoken(text) or bool(speaker and text.strip())
    return Utterance(text.strip(), speaker, start_s, end_s, spoken=spoken)
