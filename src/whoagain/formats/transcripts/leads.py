"""The time and the name that lead a line of a text export, or that stand on a line of their own.

No program's layout is named here. `About 10:30` looks just like `Dana 10:30`, so each line is read
in every way that it could be, and a reading counts if the rest of the file has the same shape.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from whoagain.formats.transcripts.syntax import Line, find_names
from whoagain.formats.transcripts.times import seconds

_DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:,? |T)"
_CLOCK = (
    r"\d{1,3}(?:(?:[:;]\d\d?){2,3}|:\d\d)(?:[.,]\d{1,9}|-\d(?![\d:]))?(?:\s?(?i:[ap]\.?m\b\.?))?"
)
_IN_UNITS = (
    r"(?:\d\d? ?h(?:ours?)? ?)?(?:\d{1,3} ?m(?:in(?:ute)?s?)? ?)?"
    r"\d{1,6}(?:\.\d{1,9})? ?s(?:ec(?:ond)?s?)?\b"
)
_TIME = rf"{_CLOCK}|{_IN_UNITS}|\d{{1,6}}\.\d{{1,9}}"
_STAMP = (
    rf"(?P<open>[\[(<#@]{{0,2}}) ?(?:{_DATE})?(?P<start>{_TIME})"
    rf"(?:(?:[\])]? ?(?:-{{1,2}}>?|[\u2013\u2014\u2192]) ?[\[(]?|[,\t])(?P<end>{_TIME}))?"
    r"(?: ?[\])>#]{1,2}|(?=[\s:|]|$))"
)
_AFTER_STAMP = r"(?P<after>:?\s*(?:[-\u2013\u2014|\u2022]\s+)?)"
_TIME_FIRST = re.compile(rf"\s*(?:#+ )?{_STAMP}{_AFTER_STAMP}")
_NAME_FIRST = re.compile(
    r"\s*+(?:#+ )?(?P<bracket>\[)?(?P<name>[^\s:\[\]][^\t:\[\]]{0,59}?)(?(bracket)\])"
    rf"(?P<between>[:,]?\s{{1,20}}(?:[-\u2013\u2014|\u2022\u00b7]\s{{1,4}})?|(?=[\[(])){_STAMP}{_AFTER_STAMP}"
)
# A name with no colon, set off from the words as in a table or a chat log.
_COLUMN = re.compile(
    r"(?P<bracket>[\[<])?(?P<name>[^\s:\[\]<>][^\t:\[\]<>]{0,59}?)"
    r"(?(bracket)[\]>]\s+|(?:\t|\s\s| [-\u2013\u2014|] )\s*)(?=\S)"
)
_ALONE = re.compile(r"(?:#+ )?\[?(?P<name>[^\s:\[\]][^\t:\[\]]{0,59}?)\]?\s*")
_NUMBERED = re.compile(r"(?i)(?:speaker|spk)[ _]?\w{1,3}")
_NO_NAME = re.compile(
    r"(?i)yes|yeah|yep|no|nope|ok|okay|right|sure|so|well|oh|ah|u[hm]+|m+h?m+|h+m+|(?:uh|mm)-\w+"
    r"|hi|hello|bye|thanks|good|great|exactly|really|duration|length|date|time|\(.*\)"
)
_ENDS_AS_SPEECH = re.compile(r"(?:[?!,;\u2026\u3001\u3002\uff01\uff0c\uff1f\"-]|(?<!\b[A-Z])\.)$")
_MAX_NAME_WORDS = 6
_MOST = 0.6

INLINE_STAMP = re.compile(rf"\[({_CLOCK})\]|[(#](?=\d+:\d+:)({_CLOCK})[)#]")


@dataclass(frozen=True, slots=True)
class Name:
    """It stands from `start` to `end` in the file. A prefix takes in its colon and blanks."""

    text: str
    start: int
    end: int
    is_prefix: bool = False


@dataclass(frozen=True, slots=True)
class Lead:
    """What comes before the words of a line. Those start at `words_at` in the file."""

    line: Line
    words_at: int
    start: str | None = None
    end: str | None = None
    name: Name | None = None

    @property
    def words(self) -> str:
        return self.line.text[self.words_at - self.line.start :].rstrip()

    @property
    def is_bare_time(self) -> bool:
        return bool(self.start and not self.name and not self.words)

    def named(self, match: re.Match[str]) -> "Lead":
        """`match` is of the words."""
        start, end = (self.words_at + edge for edge in match.span("name"))
        name = Name(match["name"], start, end)
        return replace(self, name=name, words_at=self.words_at + match.end())


def find_leads(lines: Sequence[Line]) -> list[Lead]:
    """One for each line, none of which may be blank."""
    leads = _with_times(lines)
    for names in (_lone_names, _column_names):
        for index, match in names(leads).items():
            leads[index] = leads[index].named(match)
    return _with_prefixes(leads)


def is_name(text: str) -> bool:
    """Not a clause, which starts in capitals and ends without, nor a usual reply."""
    words = re.sub(r" \(.*\)$", "", text).split()
    if _NUMBERED.fullmatch(text):
        return True
    return (
        0 < len(words) <= _MAX_NAME_WORDS
        and text[0].isalpha()
        and not _ENDS_AS_SPEECH.search(text)
        and not (words[0][0].islower() or words[-1][0].islower())
        and not _NO_NAME.fullmatch(text)
    )


def _with_times(lines: Sequence[Line]) -> list[Lead]:
    leads = [Lead(line, line.end - len(line.text.lstrip())) for line in lines]
    shapes: dict[tuple[object, ...], dict[int, re.Match[str]]] = defaultdict(dict)
    for index, line in enumerate(lines):
        match = _TIME_FIRST.match(line.text) or _NAME_FIRST.match(line.text)
        if match and _is_time(match):
            between = re.sub(r"\s\s+|\t", "  ", match.groupdict().get("between", "none"))
            shapes[between, _is_clear(match), match.end() == len(line.text)][index] = match
    for matches in shapes.values():
        for index, match in _backed(matches, lines).items():
            start = lines[index].start
            name = None
            if match.re is _NAME_FIRST:
                name = Name(match["name"], start + match.start("name"), start + match.end("name"))
            # A dash after a bracket opens the words.
            end = match.end() if not match["open"] or name else _after_blanks(match)
            leads[index] = Lead(lines[index], start + end, match["start"], match["end"], name)
    return leads


def _after_blanks(match: re.Match[str]) -> int:
    return match.end() - len(match["after"].lstrip(":").lstrip())


def _is_time(match: re.Match[str]) -> bool:
    """A bare decimal is one only in brackets or in a range."""
    try:
        seconds(match["start"]), seconds(match["end"])
    except ValueError:
        return False
    return bool(match["open"] or match["end"] or not match["start"].replace(".", "").isdigit())


def _is_clear(match: re.Match[str]) -> bool:
    """Whether nobody would write a time so in a sentence. `(0.5)` and `[2 s]` may be pauses."""
    if not (match["end"] or re.search("[:;]", match["start"])):
        return False
    around = match.groupdict().get("between", "") + match["after"] * (match.end() < match.endpos)
    is_timecode = len(re.findall("[:;]", match["start"])) > 1
    return bool(match["open"] or is_timecode or re.search(r"\s\s|\t", around))


def _backed(matches: dict[int, re.Match[str]], lines: Sequence[Line]) -> dict[int, re.Match[str]]:
    """Of the lines of one shape, those that are led by a time."""
    first = next(iter(matches.values()))
    has_name, has_words = first.re is _NAME_FIRST, first.end() < first.endpos
    likely = {n: match for n, match in matches.items() if not has_name or is_name(match["name"])}
    has_colon = ":" in first["after"] + first.groupdict().get("between", "")
    share = len(likely) / len(lines)
    if _is_clear(first):
        # Some programs put a time after every so many words, and so at times after the first.
        is_inline = has_name and has_words and not has_colon and share < 0.3
        uses = Counter(match["name"] for match in matches.values()) if has_name else Counter()
        recurring = sum(count for count in uses.values() if count > 1)
        is_usual = max(len(likely), recurring * (not has_words)) >= _MOST * len(matches)
        return matches if is_usual and not is_inline else {}
    times = [seconds(match["start"]) or 0 for match in likely.values()]
    rising = sum(earlier <= later for earlier, later in pairwise(times))
    least = 0.4 if has_words or has_colon else 0.1
    if not rising or rising < _MOST * (len(times) - 1) or share < least:
        return {}
    # The line under a heading is its words, even if those are `10:30`.
    kept: dict[int, re.Match[str]] = {}
    for index, match in likely.items():
        is_next = index - 1 in kept and lines[index].number == lines[index - 1].number + 1
        if has_words or not is_next:
            kept[index] = match
    return kept


def _lone_names(leads: list[Lead]) -> dict[int, re.Match[str]]:
    """Names with no words and no colon: after a time, above or below one, or between turns."""
    alone = {
        index: match
        for index, lead in enumerate(leads[:-1])
        if not lead.name and len(lead.words) < 70 and (match := _ALONE.fullmatch(lead.words))
    }
    uses = Counter(match["name"] for match in alone.values())
    timed = [index for index, lead in enumerate(leads) if lead.start and not lead.name]
    bare = [index for index in timed if leads[index].is_bare_time]

    def may_be_name(text: str) -> bool:
        """In a name's place, one such as `ann's phone` is known by coming again."""
        is_speech = _ENDS_AS_SPEECH.search(text) or _NO_NAME.fullmatch(text)
        return is_name(text) or (uses[text] > 1 and not is_speech)

    def precedes_words(index: int) -> bool:
        return index in alone and not leads[index + 1].start

    for places, found in (
        (timed, [index for index in timed if precedes_words(index)]),
        (bare, [n + 1 for n in bare if precedes_words(n + 1) and not leads[n + 1].start]),
        (bare, [n - 1 for n in bare if n - 1 in alone and not leads[n - 1].start]),
    ):
        likely = [index for index in found if may_be_name(alone[index]["name"])]
        is_usual = likely and len(likely) >= _MOST * len(places) and likely[0] <= places[0] + 1
        if is_usual and _are_people(alone[index]["name"] for index in likely):
            return {index: alone[index] for index in likely}
    likely = [n for n, match in alone.items() if is_name(match["name"]) and not leads[n].start]
    recurring = [index for index in likely if uses[alone[index]["name"]] > 1]
    adjacent = sum(later == earlier + 1 for earlier, later in pairwise(recurring))
    if timed or len(recurring) < max(len(leads) / 5, 2) or adjacent > len(recurring) / 10:
        return {}
    if len({alone[index]["name"] for index in likely}) < 2:
        return {}
    usual = set(recurring)
    once = (n for n in likely if n > recurring[0] and not usual & {n - 1, n + 1})
    return {index: alone[index] for index in (*recurring, *once)}


def _column_names(leads: list[Lead]) -> dict[int, re.Match[str]]:
    worded = [index for index, lead in enumerate(leads) if lead.words]
    found = {
        index: match
        for index in worded
        if not leads[index].name and (match := _COLUMN.match(leads[index].words))
        if match["bracket"] == "<" or is_name(match["name"])
    }
    is_usual = len(found) >= max(_MOST * len(worded), 2)
    return found if is_usual and _are_people(match["name"] for match in found.values()) else {}


def _are_people(names: Iterable[str]) -> bool:
    """In a script without capitals any short line looks like a name, so there they must recur."""
    uses = Counter(names)
    recur = len(uses) <= uses.total() * _MOST
    return recur or (len(uses) < 5 and all(name[0].isupper() for name in uses))


def _with_prefixes(leads: list[Lead]) -> list[Lead]:
    """Where names head the turns, `Word:` in a turn is a name only if it heads one too."""
    headings = {lead.name.text for lead in leads if lead.name}
    worded = [index for index, lead in enumerate(leads) if lead.words and not lead.name]
    for index, prefix in zip(worded, find_names([leads[n].words for n in worded]), strict=True):
        if prefix and (not headings or prefix.name in headings or _NUMBERED.fullmatch(prefix.name)):
            lead = leads[index]
            name = Name(prefix.name, lead.words_at, lead.words_at + prefix.length, is_prefix=True)
            leads[index] = replace(lead, name=name, words_at=name.end)
    return leads
