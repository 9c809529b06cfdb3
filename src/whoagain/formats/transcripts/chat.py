"""CHAT, the format of CHILDES and TalkBank. A speaker is the code that opens a main line.

PyLangAcq can change no speaker, and joins continued lines when it writes. So main lines are located
here and left where they are.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from unicodedata import normalize

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import Document, Format, MalformedError, Parts
from whoagain.formats.transcripts.syntax import Edit, apply_edits, newline_of, one_line, spoken_row
from whoagain.records import Transcript, Utterance

_OPENING = re.compile(r"[\ufeff\s]*@(?:UTF8|Begin|PID|Font|Window|Languages|Participants)\b")
_CONTINUED = r"[^\r\n]*(?:\r?\n[\t ][^\r\n]*)*"
_MAIN_LINE = re.compile(rf"(?m)^\*(?P<code>[^\s:]*):(?P<words>{_CONTINUED})")
_PARTICIPANTS = re.compile(rf"(?m)^@Participants:(?P<list>{_CONTINUED})")
_ID = re.compile(r"(?m)^@ID:\s*(?P<before>[^|\r\n]*\|[^|\r\n]*\|)(?P<code>[^|\r\n]*)[^\r\n]*")
_BULLET = re.compile(r"[\x15\u2022](?:%\w+:\"[^\"]*\"_)?(\d{1,12})_(\d{1,12})-?[\x15\u2022]")
_CODE = re.compile(r"[A-Za-z0-9_-]{1,7}")
_NOBODY = ("", "UNK", "XXX")

# In order. What is not said goes, and what marks a word that is said goes from the word.
_PLAIN_SPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\x15[^\x15]*\x15|\[[^\[\]]*\]|\([\d:.]+\)", " "),  # bullets, codes, pauses
        (r"(?<!\S)\+(?:\.\.\.|//?\.)", "..."),
        (r"(?<!\S)\+\S*?([.?!])?(?!\S)", r"\1"),  # the other linkers and terminators
        (r"[<>()\u2308-\u230b\u2191\u2193\u2197-\u2198\u21d7-\u21d8\u2021\u201e\u2248\u224b]", ""),
        (r"(?<!\S)(?:&[=*{}]\S*|0\S*)", " "),  # events, and words left unsaid
        (r"(?<!\S)&[-+~]?|@[\w:$&+-]*|(?<=\w):+", ""),  # fillers, special forms, drawls
        (r"(?<=\w)[_+](?=\w)", " "),
        (r"(?<!\s)\s+(?=[.?!,;])", ""),
    )
]


def _parse(source: Source) -> Document:
    text = source.text
    lines = list(_MAIN_LINE.finditer(text))
    if not lines:
        raise MalformedError("it has no main line, such as *PAR:")
    rows = tuple(map(_row, lines))

    def with_speakers(labelled: Sequence[Parts]) -> str:
        pairs = zip(lines, labelled, strict=True)
        names = [parts[0].speaker or line["code"] for line, parts in pairs]
        codes = _codes(names, {line["code"] for line in lines})
        changes = {(line["code"], name) for line, name in zip(lines, names, strict=True)}
        edits = [
            *_declarations(text, changes, codes),
            *(Edit(*line.span("code"), codes[n]) for line, n in zip(lines, names, strict=True)),
        ]
        return apply_edits(text, sorted(edits, key=lambda edit: edit.start))

    return Document((Transcript(rows),), with_speakers, speaker_name="SP{}".format)


def _row(line: re.Match[str]) -> Utterance:
    words = _BULLET.sub(" ", line["words"])
    for pattern, replacement in _PLAIN_SPELLINGS:
        words = pattern.sub(replacement, words)
    times = [int(ms) / 1000 for bullet in _BULLET.findall(line["words"]) for ms in bullet]
    speaker = None if line["code"] in _NOBODY else line["code"]
    said = one_line(words) if any(map(str.isalnum, words)) else ""
    return spoken_row(said, speaker, min(times, default=None), max(times, default=None))


def _codes(names: list[str], own: set[str]) -> dict[str, str]:
    """A name that cannot be a code gets one from its first letters."""
    codes = {name: name for name in names if name in own or _CODE.fullmatch(name)}
    for name in dict.fromkeys(name for name in names if name not in codes):
        stem = "".join(re.findall("[A-Z0-9]", normalize("NFKD", name).upper()))[:3] or "SP"
        choices = (f"{stem}{number if number > 1 else ''}" for number in count(1))
        codes[name] = next(code for code in choices if code not in {*codes.values(), *own})
    return codes


def _declarations(
    text: str, changes: set[tuple[str, str]], codes: dict[str, str]
) -> Iterator[Edit]:
    """Whoever only changes name keeps their role, and a new speaker is declared.

    `changes` pairs each old code with its new names.
    """
    if not (header := _PARTICIPANTS.search(text)):
        return
    declared = {match[1]: match for match in re.finditer(r"(?:^|,)\s*([^\s,]+)", header["list"])}
    olds, news = [old for old, _ in changes], [name for _, name in changes]
    renamed = {
        old: name
        for old, name in changes
        if olds.count(old) == news.count(name) == 1 and old in declared.keys() - _NOBODY
        if codes[name] not in declared
    }
    for old, name in renamed.items():
        start, end = (header.start("list") + edge for edge in declared[old].span(1))
        has_name = len(text[end : header.end()].partition(",")[0].split()) > 1
        yield Edit(start, end, codes[name] if has_name else _entry(name, codes[name]))
    ids = list(_ID.finditer(text))
    for line in ids:
        if line["code"] in renamed:
            yield Edit(*line.span("code"), codes[renamed[line["code"]]])
    known = {*declared, *(codes[name] for name in renamed.values()), *olds}
    for name, code in codes.items():
        if code not in known:
            yield Edit(header.end(), header.end(), f", {_entry(name, code)} Participant")
            for last in ids[-1:]:
                line_text = f"{newline_of(text)}@ID:\t{last['before']}{code}|||||Participant|||"
                yield Edit(last.end(), last.end(), line_text)


def _entry(name: str, code: str) -> str:
    return code if name == code else f"{code} {'_'.join(name.replace(',', ' ').split())}"


CHAT = Format("CHAT", (".cha",), lambda source: bool(_OPENING.match(source.text)), _parse)
