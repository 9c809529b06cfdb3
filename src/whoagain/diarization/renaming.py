"""Give speakers the user's names, a store's or, on request, those that the words suggest."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from whoagain.diarization.labels import renamed
from whoagain.diarization.suggestions import are_too_unsure, suggest
from whoagain.errors import UsageError
from whoagain.records import Transcript

_MAX_LISTED = 8

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Renaming:
    """`names` go from labels, as they were typed, to new names. `roster` has the people present.

    With `by_words`, the other speakers take the names or the roles that are suggested for them.
    """

    names: Mapping[str, str] = field(default_factory=dict)
    roster: tuple[str, ...] = ()
    by_words: bool = False

    @classmethod
    def of(
        cls, pairs: Iterable[tuple[str, str]], roster: Iterable[str] = (), by_words: bool = False
    ) -> "Renaming":
        if isinstance(roster, str) or not isinstance(roster, Iterable):
            raise UsageError(f"the roster must be a list of names, not {type(roster).__name__}")
        people: dict[str, str] = {}
        for person in roster:
            if not (isinstance(person, str) and person.strip()):
                raise UsageError(f"the roster must be a list of names, and {person!r} is none")
            people.setdefault(_key(person), " ".join(person.split()))
        names: dict[str, str] = {}
        by_key: dict[str, str] = {}
        for old, new in pairs:
            if not (isinstance(old, str) and isinstance(new, str) and new.strip()):
                raise UsageError(f"renaming needs a label and a name, not {old!r}: {new!r}")
            names[old] = new = " ".join(new.split())
            if by_key.setdefault(_key(old), new) != new:
                raise UsageError(f"{old} is given two names, {by_key[_key(old)]} and {new}")
        return cls(names, tuple(people.values()), by_words)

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
        given = {**(stored or {}), **chosen}
        named = renamed(transcripts, given)
        if not self.by_words:
            return named
        kept = {*given.values()}
        return tuple(self._by_words(each, source, kept) for each in named)

    def _by_words(self, transcript: Transcript, source: str, kept: set[str]) -> Transcript:
        """A speaker's name comes before their role."""
        names: dict[str, str] = {}
        for each in suggest(transcript, self.roster):
            if each.speaker not in names and each.speaker not in kept:
                names[each.speaker] = each.name
                _logger.info("%s: %s", source, each)
        if not names:
            is_unsure = are_too_unsure(transcript.utterances)
            cause = "its labels are too unsure for names" if is_unsure else "no label gets a name"
            _logger.info("%s: %s", source, cause)
        return renamed([transcript], names)[0]


def _key(label: str) -> str:
    """RTTM and STM write `Speaker 1` as `Speaker_1`."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", label).casefold())
