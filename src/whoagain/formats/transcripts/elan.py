"""ELAN's annotation format. A speaker is a tier's participant, or else its name.

pympi rewrites a file, and needs attributes that not every program gives. So new tiers are added to
the file's own text, and the old tiers stay, with all that depends on them.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, count
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

from whoagain.formats.source import Source
from whoagain.formats.tables import NOT_XML
from whoagain.formats.transcripts.document import (
    Document,
    Format,
    MalformedError,
    Parts,
    by_conversation,
)
from whoagain.formats.transcripts.syntax import (
    Edit,
    apply_edits,
    milliseconds,
    newline_of,
    one_line,
    spoken_row,
)
from whoagain.formats.transcripts.textgrid import NOT_WORDS, speaker_of_tier
from whoagain.formats.transcripts.times import seconds
from whoagain.formats.transcripts.words import stated
from whoagain.records import Transcript, Utterance

_NOT_SPEECH = re.compile(
    r"(?i)(?<![a-z])(?:gestures?|gaze|gloss\w*|translation|ft|events?|actions?|context|code\w*)\b"
)
_TEXT_BELOW = re.compile(r"(?i)(?:tx|text|orth\w*|transcription)\b")
_TIER_TAG = re.compile(r"""<TIER(?:\s+[\w:]+\s*=\s*(?:"[^"]*"|'[^']*'))*""")
_PARTICIPANT = re.compile(r"""\sPARTICIPANT\s*=\s*(?:"[^"]*"|'[^']*')|$""")
_LAST_ID = re.compile(r"""lastUsedAnnotationId["']\s*>\s*(\d+)""")


@dataclass(frozen=True)
class _Tier:
    """`number` counts all the tiers of the file."""

    number: int
    kind: str
    speaker: str | None
    rows: list[Utterance]


def _parse(source: Source) -> Document:
    if "<!ENTITY" in source.text:
        raise MalformedError("it declares entities, which no ELAN file does")
    try:
        root = ElementTree.fromstring(source.text.lstrip("\ufeff \t\r\n"))
        tiers = list(_speech_tiers(root))
    except (ElementTree.ParseError, ValueError, KeyError) as error:
        raise MalformedError(f"the ELAN file is cut off or damaged: {error}") from None
    named = [row for tier in tiers if tier.speaker for row in tier.rows]
    unnamed = next((tier for tier in tiers if not tier.speaker), None)
    left = _uncovered(unnamed.rows, named) if unnamed else []
    transcripts, _ = by_conversation([("", row) for row in (*named, *left)])

    def with_speakers(labelled: Sequence[Parts]) -> str:
        pairs = zip(transcripts[0].utterances, labelled, strict=True)
        parts = [(row.speaker, part) for row, own in pairs for part in own if part.speaker]
        changes = {(old, part.speaker or "") for old, part in parts if old}
        if len(dict(changes)) < len(changes):
            raise MalformedError("its tiers are its speakers; to change them, write a new file")
        edits = list(_renamed(source.text, tiers, dict(changes)))
        if unnamed and (new := [part for old, part in parts if not old]):
            edits += _added(source.text, root, new, unnamed.kind)
        return apply_edits(source.text, sorted(edits, key=lambda edit: edit.start))

    return Document(transcripts, with_speakers, loose_rows=True)


def _speech_tiers(root: ElementTree.Element) -> Iterator[_Tier]:
    """Those that depend on no other and have free text. Toolbox keeps that below a `ref` tier."""
    slots = root.iterfind("TIME_ORDER/TIME_SLOT")
    times = {slot.get("TIME_SLOT_ID"): seconds(slot.get("TIME_VALUE"), 1e-3) for slot in slots}
    kinds = root.iterfind("LINGUISTIC_TYPE[@CONTROLLED_VOCABULARY_REF]")
    coded = {kind.get("LINGUISTIC_TYPE_ID") for kind in kinds}
    below = {
        each.get("ANNOTATION_REF"): each.findtext("ANNOTATION_VALUE")
        for tier in root.iterfind("TIER[@PARENT_REF]")
        if tier.attrib["PARENT_REF"].partition("@")[0] == "ref"
        and _TEXT_BELOW.match(tier.get("TIER_ID", ""))
        for each in tier.iterfind("*/REF_ANNOTATION")
    }
    for number, tier in enumerate(root.iterfind("TIER")):
        name, kind = tier.get("TIER_ID", ""), tier.get("LINGUISTIC_TYPE_REF", "")
        is_other = NOT_WORDS.search(name.replace("_", " ")) or _NOT_SPEECH.search(name)
        if tier.get("PARENT_REF") or kind in coded or is_other:
            continue
        speaker = stated(tier.get("PARTICIPANT"))
        speaker = speaker or (None if name == "ref" else speaker_of_tier(name.rpartition("@")[2]))
        rows = [
            spoken_row(text, speaker, *(times[each.attrib[f"TIME_SLOT_REF{n}"]] for n in "12"))
            for each in tier.iterfind("*/ALIGNABLE_ANNOTATION")
            for own in [below.get(each.get("ANNOTATION_ID"), each.findtext("ANNOTATION_VALUE"))]
            if (text := one_line(own or ""))
        ]
        if rows:
            yield _Tier(number, kind, speaker, rows)


def _uncovered(rows: list[Utterance], named: list[Utterance]) -> list[Utterance]:
    """The rows that have not been copied to speakers' tiers: no named row lies inside them."""
    spans = sorted((row.start_s or 0, row.end_s or 0) for row in named)
    earliest_ends = [*accumulate((end_s for _, end_s in reversed(spans)), min)][::-1]

    def is_covered(row: Utterance) -> bool:
        first = bisect_left(spans, (row.start_s or 0, 0))
        return first < len(spans) and earliest_ends[first] <= (row.end_s or 0)

    return [row for row in rows if not is_covered(row)]


def _renamed(text: str, tiers: list[_Tier], names: dict[str, str]) -> Iterator[Edit]:
    """A tier keeps its id, by which others refer to it."""
    tags = list(_TIER_TAG.finditer(text))
    for tier in tiers:
        if tier.speaker and names.get(tier.speaker, tier.speaker) != tier.speaker:
            old = _PARTICIPANT.search(text, *tags[tier.number].span())
            assert old
            yield Edit(*old.span(), f" PARTICIPANT={_attribute(names[tier.speaker])}")


def _added(text: str, root: ElementTree.Element, rows: list[Utterance], kind: str) -> list[Edit]:
    """A tier for each speaker of `rows`, with time slots of its own."""
    slot_ids, ids = _unused(text, "TIME_SLOT_ID"), _unused(text, "ANNOTATION_ID")
    taken = {tier.get("TIER_ID") for tier in root.iterfind("TIER")}
    slots, lines = [], []
    for speaker in Transcript(tuple(rows)).speakers:
        choices = (speaker if number == 1 else f"{speaker} ({number})" for number in count(1))
        name = _attribute(next(each for each in choices if each not in taken))
        about = f"LINGUISTIC_TYPE_REF={quoteattr(kind)} PARTICIPANT={_attribute(speaker)}"
        lines.append(f"<TIER {about} TIER_ID={name}>")
        for row in (row for row in rows if row.speaker == speaker):
            refs = ""
            for number, time_s in enumerate((row.start_s, row.end_s), 1):
                value = "" if time_s is None else f' TIME_VALUE="{milliseconds(time_s)}"'
                slots.append(f'<TIME_SLOT TIME_SLOT_ID="ts{(slot := next(slot_ids))}"{value}/>')
                refs += f' TIME_SLOT_REF{number}="ts{slot}"'
            lines += [
                "    <ANNOTATION>",
                f'        <ALIGNABLE_ANNOTATION ANNOTATION_ID="a{next(ids)}"{refs}>',
                f"            <ANNOTATION_VALUE>{escape(row.text)}</ANNOTATION_VALUE>",
                "        </ALIGNABLE_ANNOTATION>",
                "    </ANNOTATION>",
            ]
        lines.append("</TIER>")
    newline, last_id = newline_of(text), str(next(ids) - 1)
    after_slots = len(text[: text.index("</TIME_ORDER")].rstrip())
    after_tiers = text.index(">", text.rindex("</TIER")) + 1
    return [
        *(Edit(*last.span(1), last_id) for last in _LAST_ID.finditer(text)),
        Edit(after_slots, after_slots, "".join(f"{newline}        {slot}" for slot in slots)),
        Edit(after_tiers, after_tiers, "".join(f"{newline}    {line}" for line in lines)),
    ]


def _unused(text: str, key: str) -> Iterator[int]:
    used = re.findall(rf"""{key}\s*=\s*["']\D{{0,20}}(\d{{1,12}})""", text)
    return count(max(map(int, used), default=0) + 1)


def _attribute(name: str) -> str:
    return quoteattr(NOT_XML.sub("\ufffd", name))


ELAN = Format(
    "ELAN",
    (".eaf",),
    lambda source: bool(re.match(r"[\ufeff\s]*<(?s:.{0,1000})ANNOTATION_DOCUMENT", source.text)),
    _parse,
)
