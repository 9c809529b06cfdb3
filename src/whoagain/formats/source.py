"""A user's file in memory, decoded and parsed only as far as a reader asks."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from whoagain.errors import InputError
from whoagain.runtime.files import TextFile, decode_text, read_bytes

_OPENS_AS_JSON = re.compile(r'[\ufeff\s]*(\[\s*)?\{\s*["}]')
_SPACE = re.compile(r"[\ufeff\s]*")


@dataclass(frozen=True)
class Source:
    """`columns` maps a role, such as `text`, to the heading that a table has for it."""

    path: Path
    content: bytes = field(repr=False)
    encoding: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(
        cls, path: Path, encoding: str | None = None, columns: Mapping[str, str] | None = None
    ) -> "Source":
        return cls(path, read_bytes(path), encoding, columns or {})

    @property
    def is_zip(self) -> bool:
        return self.content.startswith(b"PK\x03\x04")

    @cached_property
    def decoded(self) -> TextFile:
        return decode_text(self.content, self.path, self.encoding)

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
