"""What the text formats share: lines that know their place, times, names and sound descriptions."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from unicodedata import normalize

from whoagain.records import Utterance

_LINE = re.compile(r"\ufeff?([^\r\n]*)(?:\r{0,8}\n|\r|$)")
_NEWLINE = re.compile(r"\r\n|\n|\r")
_HEAD_CHARACTERS = 16_384


_CLOCK = re.compile(r"(?:\d{1,6}:){0,2}-?\d{1,12}(?:\.\d*)?(?:[eE][-+]?\d\d?)?|\.\d+")
_GROUPING = re.compile(r"[ ']|[.,](?=.*[.,])")
_BLANKS = ("", "na", "n/a", "nan", "none", "null")
_MAX_SECONDS = 1e12


_PREFIX = re.compile(
    r"""(?: \[(?P<bracketed>[^\[\]]{1,60})\]:
          | [\[(](?P<numbered>(?i:speaker)[ _]?\d+)[\])]
          | (?P<bare>[^\W\d_][\w.'\u2019 -]{0,50}(?:\([\w/ ]{1,20}\))?):(?=\s|$)
        )[ \t]*""",
    re.VERBOSE,
)
_NUMBERED = re.compile(r"speaker[ _]?\w+", re.IGNORECASE)
_MAX_NAME_WORDS = 4


_DESCRIPTION = re.compile(r"\[[^\[\]]*\]|\([^()]*\)|\*[^*]*\*")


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


def seconds(value: object, unit_s: float = 1.0) -> float | None:
    """From a number, `1,5` or `0:01:02.500`. None for a blank; ValueError for anything else."""
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return None
    text = _GROUPING.sub("", normalize("NFKC", str(value)[:50]).strip()).replace(",", ".")
    if text.casefold() in _BLANKS:
        return None
    if not _CLOCK.fullmatch(text):
        raise ValueError(f"{str(value)[:30]!r} is not a time")
    parts = reversed(text.split(":"))
    total = sum(float(part) * 60.0**power for power, part in enumerate(parts))
    if abs(total) > _MAX_SECONDS:
        raise ValueError(f"{text} is too large for a time")
    return round(total * (1.0 if ":" in text else unit_s), 6)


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


def is_spoken(text: str) -> bool:
    """False for `[door slams]`, `(laughter)` and rows with no word at all."""
    return any(character.isalnum() for character in _DESCRIPTION.sub("", text))


def spoken_row(
    text: str, speaker: str | None, start_s: float | None = None, end_s: float | None = None
) -> Utterance:
    """A row that is speech if it has words, or anything at all and a stated speaker."""
    spoken = is_spoken(text) or bool(speaker and text.strip())
    return Utterance(text.strip(), speaker, start_s, end_s, spoken=spoken)
