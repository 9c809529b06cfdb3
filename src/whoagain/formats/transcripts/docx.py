"""A Word document to hand in: a title, a table of the speakers, and a paragraph for each turn.

A turn opens with `Name:`, and times are `[hh:mm:ss]`, which is what programs for qualitative
analysis look for. All formatting is in named styles. `word_text.py` reads documents.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from io import BytesIO
from itertools import groupby
from typing import Any
from unicodedata import bidirectional

from whoagain.formats.tables import NOT_XML
from whoagain.formats.transcripts.document import Format
from whoagain.formats.transcripts.plain import DOUBTFUL_CONFIDENCE, is_doubtful, passages, turns
from whoagain.formats.transcripts.spacing import split_words
from whoagain.formats.transcripts.syntax import clock, one_line
from whoagain.formats.transcripts.word_text import NAMESPACE, is_word_document, parse
from whoagain.records import Transcript, Utterance

Run = tuple[str, str | None]
"""Some text, and the name of its character style."""

_MAX_TITLE = 255  # in a document's properties

_TURN = '<w:spacing w:after="120"/><w:ind w:left="1800" w:hanging="1800"/>'
# Name: type, paragraph properties, run properties. Lengths are twentieths of a point.
_STYLES = {
    "Turn": ("paragraph", _TURN, ""),
    "No Speaker": ("paragraph", _TURN, "<w:i/><w:iCs/>"),
    "Table Text": ("paragraph", '<w:spacing w:before="40" w:after="40"/>', ""),
    "Note": ("paragraph", '<w:spacing w:before="160"/>', '<w:sz w:val="18"/>'),
    "Speaker": ("character", "", "<w:b/><w:bCs/>"),
    "Timestamp": ("character", "", '<w:color w:val="666666"/><w:sz w:val="18"/>'),
    "Doubtful": ("character", "", '<w:shd w:val="clear" w:color="auto" w:fill="FFF0A8"/>'),
}


def _write(transcripts: Sequence[Transcript]) -> bytes:
    title = transcripts[0].id if len(transcripts) == 1 else "Conversations"
    file = _WordFile(one_line(title) or "Transcript")
    for number, transcript in enumerate(transcripts, 1):
        if len(transcripts) > 1:
            name = one_line(transcript.id) or f"Conversation {number}"
            file.add_paragraph("Heading 1", [(name, None)])
        merged = [*turns(transcript)]
        if transcript.speakers:
            file.add_table([*_speaker_table(merged)])
            file.add_paragraph("Note", _note(transcript.utterances))
        for rows in merged:
            name = one_line(rows[0].speaker or "")
            lead: list[Run] = [(f"{name}:", "Speaker")] if name else []
            file.add_paragraph("Turn" if name else "No Speaker", [*lead, *_turn_runs(rows)])
    return file.saved()


def _turn_runs(rows: Sequence[Utterance]) -> Iterator[Run]:
    gap = "\t"
    for passage in passages(rows):
        if (start_s := passage[0].start_s) is not None:
            yield from ((gap, None), (f"[{clock(start_s).partition('.')[0]}]", "Timestamp"))
            gap = " "
        for row in passage:
            style = "Doubtful" if is_doubtful(row) else None
            for index, word in enumerate(row.text.split() or [""]):  # each has its own direction
                yield from ((gap, style if index else None), (word, style))
                gap = " "


def _speaker_table(merged: Sequence[Sequence[Utterance]]) -> Iterator[list[str]]:
    """Shares are of the talk time, or of the words if some rows have no start or no end."""
    own: dict[str, list[Utterance]] = defaultdict(list)
    taken = Counter(rows[0].speaker for rows in merged)
    for rows in merged:
        if rows[0].speaker:
            own[rows[0].speaker] += rows
    timed = all(None not in (row.start_s, row.end_s) for rows in own.values() for row in rows)
    words = {name: sum(len(split_words(row.text)) for row in rows) for name, rows in own.items()}
    sizes = {name: _talk_s(rows) if timed else words[name] for name, rows in own.items()}
    total = sum(sizes.values()) or 1
    yield ["Speaker", "Talk time" if timed else "Words", "Share", "Turns"]
    for name, size in sizes.items():
        amount = _duration(size) if timed else f"{size:,}"
        yield [one_line(name), amount, f"{size / total:.0%}", f"{taken[name]:,}"]


def _talk_s(rows: Sequence[Utterance]) -> float:
    """Time in which rows overlap counts once."""
    total_s = reached_s = 0.0
    for start_s, end_s in sorted((row.start_s or 0.0, row.end_s or 0.0) for row in rows):
        total_s += max(end_s - max(start_s, reached_s), 0)
        reached_s = max(reached_s, end_s)
    return total_s


def _duration(length_s: float) -> str:
    """With no colon, so that an importer takes it for neither a time nor a name."""
    minutes, second = divmod(round(length_s), 60)
    return f"{minutes} min {second} s" if minutes else f"{second} s"


def _note(rows: Sequence[Utterance]) -> list[Run]:
    if not (doubtful := sum(map(is_doubtful, rows))):
        return []
    count = f"({doubtful:,} of {len(rows):,})"
    return [
        ("Speaker labels are estimates. ", None),
        ("Highlighted", "Doubtful"),
        (f" lines {count} have a confidence under {DOUBTFUL_CONFIDENCE:.0%}.", None),
    ]


def _is_right_to_left(text: str) -> bool | None:
    """By most of its letters. None if it has none."""
    kinds = Counter(map(bidirectional, text))
    leftward = kinds["R"] + kinds["AL"]
    return leftward > kinds["L"] if leftward or kinds["L"] else None


class _WordFile:
    """python-docx searches the whole document to add a block or to name a style, which takes
    quadratic time. So blocks are put before the last element, and styles are set by their ids."""

    def __init__(self, title: str) -> None:
        import docx

        self._document: Any = docx.Document()
        self._end = self._document.element.body.sectPr
        self._add_styles()
        self._ids = {style.name: style.style_id for style in self._document.styles}
        self._describe(title)
        self._number_pages()
        self.add_paragraph("Title", [(title, None)])

    def add_paragraph(self, style: str, runs: Sequence[Run]) -> None:
        self._end.addprevious(paragraph := self._end.makeelement(_qualified("p")))
        self._fill(paragraph, style, runs)

    def add_table(self, rows: Sequence[Sequence[str]]) -> None:
        from docx.oxml.table import CT_Tbl
        from docx.shared import Inches

        table: Any = CT_Tbl.new_tbl(len(rows), len(rows[0]), Inches(6))
        table.tblStyle_val = self._ids["Light List Accent 1"]
        self._end.addprevious(table)
        for row, texts in zip(table.tr_lst, rows, strict=True):
            for cell, text in zip(row.tc_lst, texts, strict=True):
                self._fill(cell.p_lst[0], "Table Text", [(text, None)])

    def saved(self) -> bytes:
        self._document.save(file := BytesIO())
        return file.getvalue()

    def _fill(self, paragraph: Any, style: str, runs: Sequence[Run]) -> None:
        """Word finds no direction by itself: the paragraph and each run must state theirs."""
        paragraph.style = self._ids[style]
        said = "".join(text for text, kind in runs if kind != "Speaker")
        if is_leftward := bool(_is_right_to_left(said)):
            paragraph.pPr.append(paragraph.makeelement(_qualified("bidi")))
        directed, current = [], is_leftward
        for text, kind in runs:
            own = None if text.isspace() else _is_right_to_left(text)
            current = current if own is None else own
            directed.append((text, kind, current))
        for (kind, leftward), alike in groupby(directed, key=lambda each: each[1:]):
            run = paragraph.add_r()
            run.text = NOT_XML.sub("\ufffd", "".join(text for text, *_ in alike))
            if kind:
                run.style = self._ids[kind]
            if leftward:
                run.get_or_add_rPr().get_or_add_rtl()

    def _add_styles(self) -> None:
        for name, (kind, paragraph, run) in _STYLES.items():
            base = '<w:basedOn w:val="Normal"/>' if kind == "paragraph" else ""
            layout = f"<w:pPr>{paragraph}</w:pPr>" if paragraph else ""
            self._document.styles.element.append(
                _element(
                    "style",
                    f'w:type="{kind}" w:customStyle="1" w:styleId="{name.replace(" ", "")}"',
                    f'<w:name w:val="{name}"/>{base}<w:qFormat/>{layout}<w:rPr>{run}</w:rPr>',
                )
            )

    def _describe(self, title: str) -> None:
        """The template has its own author, dates and thumbnail, and is for Word 2010."""
        package = self._document.part.package
        for key, relation in list(package.rels.items()):
            if relation.reltype.endswith(("/thumbnail", "/extended-properties")):
                del package.rels[key]
        about = self._document.core_properties
        about.author = about.last_modified_by = about.comments = ""
        about.created = about.modified = datetime.now(UTC)
        about.title = NOT_XML.sub("\ufffd", title)[:_MAX_TITLE]
        for mode in self._document.settings.element.xpath("//*[@w:name='compatibilityMode']"):
            mode.set(_qualified("val"), "15")

    def _number_pages(self) -> None:
        footer = self._document.sections[0].footer.paragraphs[0]
        footer.style.paragraph_format.alignment = 1  # centred
        footer._p.append(_element("fldSimple", 'w:instr="PAGE"', "<w:r><w:t>1</w:t></w:r>"))


def _qualified(name: str) -> str:
    return f"{{{NAMESPACE}}}{name}"


def _element(tag: str, attributes: str, content: str) -> Any:
    """Only for this file's own markup, never for a user's text."""
    from docx.oxml.parser import parse_xml

    return parse_xml(f'<w:{tag} xmlns:w="{NAMESPACE}" {attributes}>{content}</w:{tag}>')


DOCX = Format("docx", (".docx",), is_word_document, parse, _write, holds_many=True)
