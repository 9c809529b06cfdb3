"""Tell speech from a description of a sound."""

import re

_DESCRIPTION = re.compile(r"\[[^\[\]]*\]|\([^()]*\)")


def is_spoken(text: str) -> bool:
    """False for `[door slams]`, `(laughter)` and rows with no word at all."""
    return any(character.isalnum() for character in _DESCRIPTION.sub("", text))
