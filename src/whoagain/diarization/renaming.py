"""Give speakers the names that the user asks for, however the user spells their labels."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from whoagain.diarization.labels import renamed
from whoagain.errors import UsageError
from whoagain.records import Transcript

_MAX_LISTED = 8

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Renaming:
    """From labels, as they were typed, to new names."""

    names: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]]) -> "Renaming":
        names: dict[str, str] = {}
        by_key: dict[str, str] = {}
        for old, new in pairs:
            if not (isinstance(old, str) and isinstance(new, str) and new.strip()):
                raise UsageError(f"renaming needs a label and a name, not {old!r}: {new!r}")
            names[old] = new = " ".join(new.split())
            if by_key.setdefault(_key(old), new) != new:
                raise UsageError(f"{old} is given two names, {by_key[_key(old)]} and {new}")
        return cls(names)

    def applied(
        self,
        transcripts: Sequence[Transcript],
        source: str,
        stored: Mapping[str, str] | None = None,
    ) -> tuple[Transcript, ...]:
        """`stored` has a store's names for the labels. The user may mean a speaker by either."""
        labels = (label for transcript in transcripts for label in transcript.speakers)
        shown = {label: (stored or {}).get(label, label) for label in labels}
        chosen: dict[str, str] = {}
        for old, new in self.names.items():
            exact = [label for label, name in shown.items() if old in (label, name)]
            alike = [
                label for label, name in shown.items() if _key(old) in map(_key, (label, name))
            ]
            chosen |= dict.fromkeys(exact or alike, new)
            if not alike:
                listed = [*shown.values()][:_MAX_LISTED] + ["..."] * (len(shown) > _MAX_LISTED)
                message = "%s: nobody is called %s, so nobody became %s; its speakers are %s"
                _logger.warning(message, source, old, new, ", ".join(listed))
        return renamed(transcripts, {**(stored or {}), **chosen})


def _key(label: str) -> str:
    """RTTM and STM write `Speaker 1` as `Speaker_1`."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", label).casefold())
