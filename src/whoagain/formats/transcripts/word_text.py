"""A Word document as a text export. Names go into its own runs, so its formatting is kept.

A paragraph is a line, and so is a table's row, with tabs between its cells.
"""

import zipfile
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import accumulate
from typing import Any

from whoagain.errors import InputError
from whoagain.formats.source import Source
from whoagain.formats.tables import NOT_XML
from whoagain.formats.transcripts.document import Document, MalformedError, Parts
from whoagain.formats.transcripts.exports import Export
from whoagain.formats.transcripts.syntax import Edit, apply_edits

NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
_W = f"{{{NAMESPACE}}}"
_SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_HIDDEN = ("pPr", "del", "moveFrom", "drawing", "pict", "object", "AlternateContent", "rt")
# The last two are those of the table of speakers that `docx.py` writes.
_NO_SPEECH_STYLES = ("title", "subtitle", "toc", "table text", "note")

Piece = tuple[str, Any]
"""Some text, and the `w:t` element that holds it, if one does."""


def is_word_document(source: Source) -> bool:
    with suppress(zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        names = zipfile.ZipFile(BytesIO(source.content)).namelist() if source.is_zip else []
        return any(name.startswith("word/document") for name in names)
    return False


def parse(source: Source) -> Document:
    body = _Body(source)
    export = Export.read(source, body.text, body.headings)

    def with_speakers(labelled: Sequence[Parts]) -> bytes:
        edits = [*export.edits(labelled)]
        return _Body(source).saved_with(edits) if edits else source.content

    return Document((export.transcript,), with_speakers, export.loose_rows)


class _Body:
    """`headings` has the offsets in `text` of the paragraphs that are styled as such."""

    def __init__(self, source: Source) -> None:
        import docx

        try:
            archive = source.archive()
            parts = (name for name in archive.namelist() if name.endswith(".xml"))
            tags = sum(archive.read(name).count(b"<") for name in parts)
            source.check(tags, source.limits.values, "values")
            self._document: Any = docx.Document(BytesIO(source.content))
            styles = self._document.styles
            self._styles = {style.style_id: (style.name or "").lower() for style in styles}
            root = self._document.element.body
        except (InputError, MemoryError):
            raise
        except Exception as error:  # zip, zlib, XML and python-docx each have their own
            raise MalformedError("not a Word document, or damaged") from error
        self._pieces: list[Piece] = []
        firsts = []
        for block in _blocks(root):
            if self._style(block).startswith("heading"):
                firsts.append(len(self._pieces))
            self._pieces += [*self._line(block), ("\n\n", None)]
        self._starts = [0, *accumulate(len(text) for text, _ in self._pieces)]
        self.text = "".join(text for text, _ in self._pieces)
        self.headings = {self._starts[first] for first in firsts}
        source.check(self.text.count("\n") // 2, source.limits.lines, "paragraphs")

    def saved_with(self, edits: Iterable[Edit]) -> bytes:
        """New text goes where the old began, and so takes its formatting."""
        by_piece: dict[int, list[Edit]] = defaultdict(list)
        for edit in edits:
            index, text = bisect_right(self._starts, edit.start) - 1, edit.text
            while index < len(self._pieces) and (text or self._starts[index] < edit.end):
                start, (own, element) = self._starts[index], self._pieces[index]
                if element is not None:
                    span = (min(max(at - start, 0), len(own)) for at in (edit.start, edit.end))
                    by_piece[index].append(Edit(next(span), next(span), text))
                    text = ""
                index += 1
        for index, own_edits in by_piece.items():
            old, element = self._pieces[index]
            _set_text(element, NOT_XML.sub("\ufffd", apply_edits(old, own_edits)))
        self._document.save(file := BytesIO())
        return file.getvalue()

    def _style(self, block: Any) -> str:
        style = block.find(f"{_W}pPr/{_W}pStyle")
        return "" if style is None else self._styles.get(style.get(f"{_W}val"), "")

    def _line(self, parent: Any) -> Iterator[Piece]:
        if self._style(parent).startswith(_NO_SPEECH_STYLES):
            return
        for child in parent.iterchildren("{*}*"):
            tag = child.tag.rpartition("}")[2]
            if child.tag == f"{_W}t":
                yield (child.text or "").replace("\n", " "), child
            elif tag in _SIGNS:
                yield _SIGNS[tag], None
            elif tag not in _HIDDEN:
                if (before := child.getprevious()) is not None and before.tag == child.tag:
                    yield {"tc": "\t", "p": " "}.get(tag, ""), None
                yield from self._line(child)


def _blocks(parent: Any) -> Iterator[Any]:
    """Paragraphs, and the rows of tables. A table of one column only frames its paragraphs."""
    for child in parent.iterchildren(f"{_W}*"):
        if child.tag == f"{_W}p" or len(child.findall(f"{_W}tc")) > 1:
            yield child
        else:
            yield from _blocks(child)


def _set_text(element: Any, text: str) -> None:
    first, *later = text.split("\n")
    element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
    element.text = first
    for line in reversed(later):
        element.addnext(new := element.makeelement(element.tag, element.attrib))
        element.addnext(element.makeelement(f"{_W}br"))
        new.text = line
