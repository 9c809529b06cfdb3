"""Find the people who are named in an English conversation, and how: "I'm Jane", "Thanks, Andy".

There is no tagger. A name is a run of capitalised words that the file never uses as a thing, or a
part of a name on the roster.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

Cue = Literal[
    "own_name",
    "this_is",
    "introduction",
    "later_guest",
    "handover",
    "thanks",
    "address",
    "talked_of",
]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TITLES = _words(
    "mr mrs ms mx miss dr doctor prof professor sir dame lord lady madame pastor reverend captain "
    "colonel major sergeant senator councillor judge aunt auntie uncle"
)
_SHORT_TITLES = _words("mr mrs ms mx dr prof")
_SAME_TITLES = {"doctor": "dr", "professor": "prof"}
_OFFICES = _words(
    "chair chairman chairwoman minister secretary commissioner president operator moderator "
    "mayor governor senator judge doctor professor nurse"
)
_OFFICE_RANKS = _words("deputy cabinet vice prime first madam")
# Words that are capitalised where a name could stand, and are nobody's.
_NO_NAMES = _words(
    """
    a an the and but or so if as at in on of to for from with by now then well oh ah um uh er hm
    yes yeah yep no nope not okay ok right sure good great fine sorry please thanks thank hi hello
    hey bye goodbye welcome dear dearest darling poor little old my our your his her their this
    that these it he she we you they who what when where why how which is are was do does did can
    could would should have has here there come go look listen see tell let ask just very morning
    sir madam mum mom mummy mommy mama mamma mother dad daddy papa father granny grandma grandpa
    son brother sister man guys dude girl boy honey baby everyone everybody members colleagues
    ladies gentlemen friends god lord jesus
    christ heaven heavens gosh bravo excellency majesty honour
    monday tuesday wednesday thursday friday saturday sunday january february march july august
    september october november december christmas easter english british scottish welsh irish
    american canadian australian french german spanish italian russian chinese japanese indian
    african european asian catholic jewish muslim black white
    """
)
_JOBS = _words("chief executive officer financial operating director manager head senior analyst")
_BODIES = _words(
    "committee council government university college school board company corporation group bank "
    "services service limited inc hotel hospital street road relations capital securities show "
    "partners"
)

_WORD = re.compile(r"(?:[OD]['\u2019])?[^\W\d_]+(?:-[^\W\d_]+)?")
_PARTICLES = _words("de van von der da di del al bin")
_CONTEXT_CHARACTERS = 120
_MAX_NAME_WORDS = 3

_GREETING = r"(?:hi|hello|hey|bye|goodbye|good[ -]?(?:morning|afternoon|evening|night|bye)|dear)"
_THANKS = r"(?:thanks|thank you)(?: (?:very|so) much| a lot| again| indeed)*(?: for that)?"
_OPENER = r"(?:and|but|so|now|well|oh|ah|okay|ok|yes|no|right|sorry|please)"


def _ending(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{pattern})\s*$", re.IGNORECASE)


_OWN_NAME = _ending(
    r"\b(?:my name(?: is|'s)|I'm|I am|you're (?:speaking|talking) (?:to|with))(?:,? (?:uh|um),?)?"
    r"|\bI'm your \w+,?"
)
_THIS_IS = _ending(rf"(?:^|[,.!?] |\b(?:{_GREETING}|and) )(?:this is|it's)")
_ON_THE_LINE = re.compile(r",? (?:speaking|here|calling)\s*(?:[,.!]|$|from\b)", re.IGNORECASE)
_INTRODUCTION = _ending(
    r"\b(?:to welcome|I welcome|we welcome|introduce|joined (?:today )?by|with (?:me|us)(?: \w+)? "
    r"(?:is|are)|joining (?:me|us)(?: \w+)? (?:is|are)|guest(?: \w+){0,2} is|I'm here with)"
    r"\b(?:(?!\b(?:to|on|about|from|the fact)\b)[^.?!]){0,70}"
)
_HANDOVER = _ending(
    r"\b(?:(?:turn|hand|pass)\b[^.?!]{0,25}\b(?:over|back) to\b[^.?!]{0,80}|over to(?: you,?)?"
    r"|questions?\b[^.?!]{0,80}\bfrom(?: the line of)?"
    r"|(?:'ll|let's|can (?:I|we)|going to)(?: now| just)? "
    r"(?:go|come|move|turn)(?: on| back| now)* to"
    r"|bring in|hear from|go ahead,?)"
)
_THANKED = _ending(rf"\b{_THANKS},?")
_GREETED = _ending(rf"\b{_GREETING},?")
_CLAUSE_OPENS = _ending(rf"^|[,.?!:;\u2014\u2026]|^{_OPENER}")
_CLAUSE_ENDS = re.compile(r"\s*(?:[,.?!:;\u2014\u2026]|$)")
_SENTENCE_OPENS = _ending(r"(?:^|[.?!:\u2014\u2026])[\s\"'\u201c\u2018(-]*")
_THING = _ending(r"\b(?:the|an?|in|at|across|near)")
_AFFILIATION = _ending(r"\b(?:of|with|at)|(?<!and )(?<!then )\bfrom")  # "Bob Ford from Acme"
_POSSESSIVE = re.compile(r"'s\b")
_APPOSITION = re.compile(r"(?: [A-Z]{2,3})?, (?:who is )?(?:the |our )?((?:\w+ ?){1,3})")


@dataclass(frozen=True)
class Name:
    """`words` and `title` are without case and accents. An office is such as "Minister"."""

    shown: str
    words: tuple[str, ...]
    title: str = ""
    is_office: bool = False

    @classmethod
    def of(cls, shown: str) -> "Name":
        surname, comma, first = shown.partition(",")
        words = [*map(_folded, _WORD.findall(f"{first} {surname}" if comma else shown))]
        title = words.pop(0) if len(words) > 1 and words[0] in _TITLES else ""
        return cls(shown, tuple(words), _SAME_TITLES.get(title, title))

    @property
    def key(self) -> tuple[str, ...]:
        return (self.title, *self.words)

    def fits(self, whole: "Name") -> int:
        """How well it serves as a short form of `whole`: 0 is not at all, and 3 is exactly."""
        has_other_title = self.title and whole.title not in ("", self.title)
        if has_other_title or not set() < set(self.words) <= set(whole.words):
            return 0
        if self.key == whole.key:
            return 3
        if self.title != whole.title and len(whole.words) == 1:
            return int(not whole.title.startswith(("mrs", "miss", "lady")))
        is_usual = whole.words[-1 if self.title else 0] in self.words  # Dr Rao, but Priya
        return 1 + is_usual


@dataclass(frozen=True)
class Mention:
    """`apposition` is what follows the name after a comma, such as "minister for health"."""

    name: Name
    row: int
    cue: Cue
    apposition: str = ""


def find_people(texts: Sequence[str], roster: Sequence[str] = ()) -> dict[Name, list[Mention]]:
    """Each person's mentions, under their fullest name. With a `roster`, nobody else is found."""
    listed = [name for name in map(Name.of, roster) if name.words]
    mentions = [*_Finder([text.replace("\u2019", "'") for text in texts], listed).mentions()]
    direct = [each for each in mentions if each.cue != "talked_of" and not each.name.is_office]
    forms = {each.name.key: each.name for each in reversed(direct)}
    wholes = listed or _fullest([*forms.values()])
    people: dict[Name, list[Mention]] = defaultdict(list)
    resolved: dict[tuple[str, ...], Name | None] = {}
    for mention in mentions:
        name = mention.name
        if name.key not in resolved:
            resolved[name.key] = (
                _holder(name, direct, wholes) or name
                if name.is_office
                else _whole(name, wholes) or (None if listed else forms.get(name.key))
            )
        if person := resolved[name.key]:
            people[person].append(mention)
    return people


def _holder(office: Name, mentions: Sequence[Mention], wholes: Sequence[Name]) -> Name | None:
    """The "Minister" is whoever was introduced as that, if just one was."""
    title = " ".join(office.words)
    holders = {_whole(each.name, wholes) for each in mentions if each.apposition.startswith(title)}
    return holders.pop() if len(holders) == 1 else None


def _fullest(names: Sequence[Name]) -> list[Name]:
    by_word = defaultdict(list)
    for name in names:
        for word in name.words:
            by_word[word].append(name)
    return [
        name
        for name in names
        if not any(
            len(other.words) > len(name.words) and name.fits(other)
            for other in by_word[name.words[0]]
        )
    ]


def _whole(name: Name, wholes: Sequence[Name]) -> Name | None:
    """None if it could be either of two."""
    fits = {whole: fit for whole in wholes if (fit := name.fits(whole))}
    best = [whole for whole, fit in fits.items() if fit == max(fits.values())]
    return best[0] if len(best) == 1 else None


def _folded(word: str) -> str:
    if word.isascii():
        return word.lower()
    letters = unicodedata.normalize("NFKD", word.casefold().replace("\u2019", "'"))
    return "".join(each for each in letters if not unicodedata.combining(each))


class _Finder:
    def __init__(self, texts: Sequence[str], roster: Sequence[Name]) -> None:
        self.texts = texts
        self.listed = {word for name in roster for word in name.words}
        self.lower, self.capital = Counter[str](), Counter[str]()
        for text in texts:
            for match in _WORD.finditer(text):
                if match[0].islower():
                    self.lower[_folded(match[0])] += 1
                elif not _SENTENCE_OPENS.search(text[max(match.start() - 4, 0) : match.start()]):
                    self.capital[_folded(match[0])] += 1
        # Some recognisers and subtitles have one case only, and then just the roster tells a name.
        self.has_case = any(not (text.islower() or text.isupper()) for text in texts if text)

    def mentions(self) -> Iterator[Mention]:
        found, things = [], Counter[tuple[str, ...]]()
        for row, text in enumerate(self.texts):
            earlier: Mention | None = None
            last_end = None
            for start, end, name in self._names(text):
                before = text[max(start - _CONTEXT_CHARACTERS, 0) : start]
                after = text[end : end + _CONTEXT_CHARACTERS]
                things[name.key] += bool(_THING.search(before[-12:]))
                apposition = _APPOSITION.match(after)
                mention = Mention(name, row, _cue(before, after))
                if (
                    earlier
                    and earlier.cue in ("introduction", "later_guest")
                    and not name.is_office
                ):
                    mention = replace(mention, cue="later_guest")
                elif earlier and (name.is_office or _AFFILIATION.search(before)):
                    mention = replace(mention, cue="talked_of")
                elif last_end and mention.cue == "address" and text[last_end:start] == ", ":
                    is_again = name.key == found[-1].name.key if found else False
                    mention = replace(mention, cue="address" if is_again else "talked_of")
                last_end = end
                if name.is_office and mention.cue in ("introduction", "this_is"):
                    continue
                found.append(
                    replace(mention, apposition=apposition[1].lower() if apposition else "")
                )
                if mention.cue != "talked_of" and not name.is_office:
                    earlier = mention
        uses = Counter(each.name.key for each in found)
        for each in found:
            is_thing = 3 * things[each.name.key] >= uses[each.name.key]
            if not is_thing or each.name.is_office or self.listed:
                yield each

    def _names(self, text: str) -> Iterator[tuple[int, int, Name]]:
        run: list[re.Match[str]] = []
        for match in (*_WORD.finditer(text), None):
            if run and match and _are_joined(run[-1], match) and self._is_part(match, True):
                run.append(match)
                continue
            if run:
                yield from self._name(text, run)
            run = [match] if match and self._is_part(match, False) else []

    def _is_part(self, match: re.Match[str], is_inside: bool) -> bool:
        word, folded = match[0], _folded(match[0])
        if not self.has_case:
            return folded in self.listed or folded in _TITLES
        if word.islower() or word.isupper():
            return is_inside and word in _PARTICLES
        if folded in self.listed or folded in _TITLES or folded in _OFFICES | _OFFICE_RANKS:
            return True
        opens = _SENTENCE_OPENS.search(match.string[max(match.start() - 4, 0) : match.start()])
        is_ordinary = opens and not is_inside and self.capital[folded] <= self.lower[folded]
        return not (is_ordinary or (folded in _NO_NAMES and not is_inside))

    def _name(self, text: str, run: list[re.Match[str]]) -> Iterator[tuple[int, int, Name]]:
        words = [_folded(match[0]) for match in run]
        if words[-1] in _OFFICES and set(words[:-1]) <= _OFFICE_RANKS | _TITLES:
            own = tuple(word for word in words if word not in ("mr", "madam"))
            yield run[0].start(), run[-1].end(), Name(" ".join(own).title(), own, is_office=True)
            return
        # "Chief Executive Brett Ponton"
        jobs = (n for n, word in enumerate(words, 1) if word in (_JOBS | _OFFICES) - _TITLES)
        run = run[max(jobs, default=0) :]
        while run and run[-1][0] in _PARTICLES:
            run.pop()
        if not run or _BODIES.intersection(words) - self.listed:
            return
        start, end = run[0].start(), run[-1].end()
        name = Name.of(text[start:end])
        is_word = len(name.key) == 2 and not name.title and name.words[0] not in self.listed
        if is_word and (name.words[0] in _TITLES | _OFFICE_RANKS or self._is_common(name.words[0])):
            return
        if len(name.words) <= _MAX_NAME_WORDS:
            yield start, end, name

    def _is_common(self, word: str) -> bool:
        return self.lower[word] > 2 * self.capital[word]


def _are_joined(first: re.Match[str], second: re.Match[str]) -> bool:
    between = first.string[first.end() : second.start()]
    return between == " " or (between == ". " and first[0].lower() in _SHORT_TITLES)


def _cue(before: str, after: str) -> Cue:
    if _POSSESSIVE.match(after):
        return "talked_of"
    opens = bool(_CLAUSE_OPENS.search(before))
    if _OWN_NAME.search(before) or (
        _ON_THE_LINE.match(after) and (opens or _THIS_IS.search(before))
    ):
        return "own_name"
    if _THIS_IS.search(before):
        return "this_is"
    if _THANKED.search(before):
        return "thanks"
    if _HANDOVER.search(before):
        return "handover"
    if _INTRODUCTION.search(before):
        return "introduction"
    if (opens or _GREETED.search(before)) and _CLAUSE_ENDS.match(after):
        return "address"
    return "talked_of"
