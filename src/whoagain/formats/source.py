"""A user's file in memory, decoded and parsed only as far as a reader asks."""

import json
import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any, Self
from zipfile import ZipFile

from whoagain.errors import InputError
from whoagain.runtime.files import MAX_TEXT_BYTES, STRAY_BYTE, TextFile, decode_text, read_bytes
from whoagain.runtime.paths import LocalPath

_OPENS_AS_JSON = re.compile(r'[\ufeff\s]*(\[\s*)?\{\s*["}]')
_SPACE = re.compile(r"[\ufeff\s]*")
_MARKS = ",;\t|<"  # what parts cells and values, or opens a tag
_COUNTED_CHARACTERS = 2**20
_MAX_STRAY_SHARE = 0.02  # of the bytes; with more, it is another encoding

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Limits:
    """Memory follows what a file holds more than its size, so that is counted before it is parsed.

    `lines` are of text or of a sheet, and JSON may have twice as many objects and lists. `values`
    are words, cells, JSON values or tags. `sentences` and `characters` are those of a conversation.
    """

    unpacked_bytes: int = MAX_TEXT_BYTES
    lines: int = 2_000_000
    values: int = 40_000_000
    sentences: int = 1_000_000
    characters: int = 50_000_000
    advice: str = "split it into smaller files"


class InMemory(LocalPath):
    """A path to bytes that are on no disk. Its name tells the format, and messages use `title`.

    `encoding` is None for bytes that the user's own file gave.
    `table` is the DataFrame or the list of dicts that the bytes were made of, if they are CSV.
    """

    title: str
    encoding: str | None
    table: Any
    _given: str | bytes

    @classmethod
    def of(cls, name: str, title: str, content: str | bytes, table: Any = None) -> Self:
        made = cls(name)
        made.title, made.table, made._given = title, table, content
        made.encoding = "utf-8" if isinstance(content, str) else None
        return made

    def __str__(self) -> str:
        return self.title

    def __reduce__(self) -> tuple[Any, ...]:
        return InMemory.of, (self.name, self.title, self._given, self.table)

    @property
    def parent(self) -> Any:
        """A table's relative paths start from the working directory."""
        return Path()

    def open(self, *_: Any, **__: Any) -> Any:
        given = self._given
        return BytesIO(given.encode(errors="replace") if isinstance(given, str) else given)

    def is_dir(self) -> bool:
        return False


@dataclass(frozen=True)
class Source:
    """`columns` maps a role, such as `text`, to the heading that a table has for it."""

    path: Path
    content: bytes = field(repr=False)
    encoding: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    may_cut_characters: bool = False

    @classmethod
    def read(
        cls, path: Path, encoding: str | None = None, columns: Mapping[str, str] | None = None
    ) -> "Source":
        if isinstance(path, InMemory):
            encoding = path.encoding or encoding
        return cls(path, read_bytes(path), encoding, columns or {})

    @property
    def is_zip(self) -> bool:
        return self.content.startswith(b"PK\x03\x04")

    def archive(self) -> ZipFile:
        archive, most = ZipFile(BytesIO(self.content)), self.limits.unpacked_bytes
        if sum(part.file_size for part in archive.infolist()) > most:
            raise InputError(self.path, f"it unpacks to over {most >> 20} MiB")
        return archive

    @cached_property
    def decoded(self) -> TextFile:
        file = self._with_cut_characters() or decode_text(self.content, self.path, self.encoding)
        text, limits = file.text, self.limits
        if _OPENS_AS_JSON.match(text):
            self.check(text.count("{") + text.count("["), 2 * limits.lines, "objects and lists")
        else:
            self.check(
                text.count("\n") + text.count("\r") - text.count("\r\n"), limits.lines, "lines"
            )
        self.check(max(map(text.count, _MARKS)), limits.values, "values")
        if len(text) > limits.values:
            starts = range(0, len(text), _COUNTED_CHARACTERS)
            words = sum(len(text[at : at + _COUNTED_CHARACTERS].split()) for at in starts)
            self.check(words, limits.values, "words")
        return file

    def _with_cut_characters(self) -> TextFile | None:
        """A recogniser may cut a character in two, in what is UTF-8 all the same."""
        is_json = _OPENS_AS_JSON.match(self.content[:1000].decode(errors="replace"))
        is_utf_8 = re.fullmatch(r"(?i)utf[-_]?8", self.encoding) if self.encoding else is_json
        if not (self.may_cut_characters and is_utf_8):
            return None
        file = decode_text(self.content, self.path, "utf-8", "surrogateescape")
        stray = sum(1 for _ in STRAY_BYTE.finditer(file.text))
        if stray > max(len(self.content) * _MAX_STRAY_SHARE, 3):
            return None
        if first := STRAY_BYTE.search(file.text):
            _logger.warning(
                "%s: %d byte(s) from line %d on are not UTF-8, and are kept as they are; if the "
                "file has another encoding, give --encoding",
                *(self.path, stray, file.text.count("\n", 0, first.start()) + 1),
            )
        return file

    def check(self, count: int, most: int, what: str) -> None:
        if count > most:
            raise InputError(self.path, f"it has over {most:,} {what}; {self.limits.advice}")

    @property
    def text(self) -> str:
        return self.decoded.text

    @cached_property
    def json_values(self) -> list[tuple[int, Any]]:
        """Each top-level value with the line that it starts on; none if the text is not JSON."""
        return list(self._json_values()) if _OPENS_AS_JSON.match(self.text) else []

    @property
    def json(self) -> Any:
        """The file's one JSON value, or None."""
        return self.json_values[0][1] if len(self.json_values) == 1 else None

    def _json_values(self) -> Iterator[tuple[int, Any]]:
        text, decoder = self.text, json.JSONDecoder()
        line_number, counted, position = 1, 0, 0
        while (space := _SPACE.match(text, position)) and space.end() < len(text):
            line_number += text.count("\n", counted, space.end())
            counted = space.end()
            try:
                value, position = decoder.raw_decode(text, counted)
            except RecursionError:
                raise InputError(self.path, "the JSON is nested too deeply") from None
            except ValueError as error:
                line_number = getattr(error, "lineno", line_number)
                cause = f"line {line_number}: the JSON is cut off or invalid"
                raise InputError(self.path, cause) from None
            yield line_number, value
