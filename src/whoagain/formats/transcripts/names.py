"""Speakers named in the text itself: `Jane: `, `MAN:`, `[SPEAKER_00]: `, `(speaker 0) `."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from whoagain.formats.transcripts.lines import one_line
from whoagain.records import Utterance

_PREFIX = re.compile(
    r"""(?: \[(?P<bracketed>[^\[\]]{1,60})\]:
          | [\[(](?P<numbered>(?i:speaker)[ _]?\d+)[\])]
          | (?P<bare>[^\W\d_][\w.'\u2019 -]{0,50}(?:\([\w/ ]{1,20}\))?):(?=\s|$)
        )[ \t]*""",
    re.VERBOSE,
)
_NUMBERED = re.compile(r"speaker[ _]?\w+", re.IGNORECASE)
_MAX_NAME_WORDS = 4


@dataclass(frozen=True, slots=True)
class Prefix:
    """A name that opens a line, and takes up its first `length` characters."""

    name: str
    length: int


def find_names(lines: Sequence[str]) -> list[Prefix | None]:
    """The name that opens each line.

    `Note:` looks just like `Jane:`, so a bare word counts only if the rest of the file backs it:
    it recurs, it is in capitals, or most lines open that way.
    """
    matches = [_candidate(line) for line in lines]
    uses = Counter(match["bare"] for match in matches if match)
    usual = uses.total() >= max(2, len(lines) / 2)

    def accept(match: re.Match[str]) -> Prefix | None:
        bare = match["bare"]
        if bare and not (usual or uses[bare] > 1 or bare.isupper() or _NUMBERED.fullmatch(bare)):
            return None
        return Prefix((bare or match["bracketed"] or match["numbered"]).strip(), match.end())

    return [accept(match) if match else None for match in matches]


def _candidate(line: str) -> re.Match[str] | None:
    match = _PREFIX.match(line)
    if match and match["bare"]:
        words = match["bare"].split()
        # A clause before a colon ("He told me: ...") starts in capitals and ends without.
        is_clause = (
            len(words) > 1 and words[-1][0].islower() and not _NUMBERED.fullmatch(match["bare"])
        )
        if len(words) > _MAX_NAME_WORDS or is_clause:
            return None
    return match


def name_prefix(speaker: str | None) -> str:
    """In brackets, if the bare name would not be read back as one."""
    if speaker is None:
        return ""
    name = one_line(speaker).replace("[", "(").replace("]", ")")
    match = _candidate(f"{name}: ")
    return f"{name}: " if match and match["bare"] == name else f"[{name[:60]}]: "


def named_line(utterance: Utterance) -> str:
    return name_prefix(utterance.speaker) + one_line(utterance.text)
