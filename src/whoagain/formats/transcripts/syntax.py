"""What the text formats share: lines that know their place, times, names and sound descriptions."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from whoagain.records import Utterance

_LINE = re.compile(r"\ufeff?([^\r\n]*)(?:\r{0,8}\n|\r|$)")
_NEWLINE = re.compile(r"\r\n|\n|\r")
_HEAD_CHARACTERS = 16_384


# The ranges have the accents and vowel signs that are no letters to a regular expression.
_PREFIX = re.compile(
    r"""(?: \[(?P<bracketed>[^\[\]]{1,60})\]:
          | [\[(](?P<numbered>(?i:speaker)[ _]?(?:\d+|\?))[\])]
          | (?P<bare>[^\W\d_][\w.,@'\u2019\u0300-\u036f\u064b-\u065f\u0900-\u0eff -]{0,50}
                (?:\([\w/ ]{1,20}\))?)(?::(?=\s|$)|\uff1a)
        )[ \t]*""",
    re.VERBOSE,
)
_NUMBERED = re.compile(r"speaker[ _]?\w+", re.IGNORECASE)
_IS_WEAK = re.compile("[,\uff1a]")
_MAX_NAME_WORDS = 4


_DESCRIPTION = re.compile(r"\[[^\[\]]*\]|\([^()]*\)|(?<!\*)\*[^*]+\*(?!\*)")
_MASKED = re.compile(r"\*\*\*[.?!]")  # with no stop, it may be a rule between scenes


@dataclass(frozen=True, slots=True)
class Line:
    number: int
    start: int
    text: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass(frozen=True, slots=True)
class Edit:
    """Put `text` in place of the characters from `start` to `end`."""

    start: int
    end: int
    text: str


def split_lines(text: str) -> list[Line]:
    # str.splitlines also breaks at characters that may stand inside a line, such as U+2028.
    matches = (match for match in _LINE.finditer(text) if match[0])
    return [Line(number, match.start(1), match[1]) for number, match in enumerate(matches, 1)]


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """The edits must be in order and must not overlap."""
    pieces, position = [], 0
    for edit in edits:
        pieces += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join([*pieces, text[position:]])


def one_line(text: str) -> str:
    return " ".join(text.split())


def first_lines(text: str) -> list[Line]:
    """Enough whole lines to tell a format by."""
    head = text.lstrip()[:_HEAD_CHARACTERS]
    lines = split_lines(head)
    return lines[:-1] if len(head) == _HEAD_CHARACTERS else lines


def newline_of(text: str) -> str:
    found = _NEWLINE.search(text)
    return found[0] if found else "\n"


def clock(time_s: float | None, decimal_mark: str = ".") -> str:
    whole, ms = divmod(milliseconds(max(time_s or 0, 0)), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{decimal_mark}{ms:03}"


def short_clock(time_s: float | None) -> str:
    """`1:02` or `1:02:03`, for people to read."""
    if time_s is None:
        return ""
    minutes, second = divmod(int(max(time_s, 0)), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{second:02}"
        if minutes >= 60
        else f"{minutes}:{second:02}"
    )


def milliseconds(time_s: float | None) -> int:
    return round((time_s or 0) * 1000)


@dataclass(frozen=True, slots=True)
class Prefix:
    """A name that opens a line, and takes up its first `length` characters."""

    name: str
    length: int


def find_names(lines: Sequence[str]) -> list[Prefix | None]:
    """The name that opens each line.

    `Note:` looks just like `Jane:`, so a bare word counts only if the rest of the file backs it:
    it recurs, it is in capitals, or most lines open that way. With a comma or a Chinese colon,
    which also opens a quotation, only the last will do.
    """
    matches = [_candidate(line) for line in lines]
    uses = Counter(match["bare"] for match in matches if match)
    usual = uses.total() >= max(2, len(lines) / 2)

    def accept(match: re.Match[str]) -> Prefix | None:
        bare = match["bare"]
        is_backed = not bare or uses[bare] > 1 or bare.isupper() or _NUMBERED.fullmatch(bare)
        if not (usual or (is_backed and not _IS_WEAK.search(match[0] * bool(bare)))):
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
    is_bare = match and match["bare"] == name and "," not in name
    return f"{name}: " if is_bare else f"[{name[:60]}]: "


def named_line(utterance: Utterance) -> str:
    return name_prefix(utterance.speaker) + one_line(utterance.text)


def is_spoken(text: str) -> bool:
    """False for `[door slams]`, `(laughter)` and rows with no word at all. `***` is a word."""
    said = _DESCRIPTION.sub("", text)
    return any(character.isalnum() for character in said) or bool(_MASKED.search(said))


def spoken_row(
    text: str, speaker: str | None, start_s: float | None = None, end_s: float | None = None
) -> Utterance:
    """A row that is speech if it has words, or anything at all and a stated speaker."""
    spoken = is_spoken(text) or bool(speaker and text.strip())
    return Utterance(text.strip(), speaker, start_s, end_s, spoken=spoken)
