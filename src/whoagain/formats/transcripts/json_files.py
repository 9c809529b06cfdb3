"""What the JSON formats share."""

import json
import math
import re
from typing import Any

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import MalformedError

Json = dict[str, Any]

_INDENT = re.compile(r"[\ufeff\s]*[\[{]\r?\n([ \t]*)")
_NOBODY = {"", "?", "<na>", "n/a", "unknown", "none", "null", "nan"}


def first_with(value: Any, key: str) -> bool:
    """Whether `value` is an object with `key`, or a list that opens with one."""
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, dict) and key in first


def objects(value: Any, what: str) -> list[Json]:
    """A list of objects, where null means none."""
    if value is not None and not (isinstance(value, list) and all(type(e) is dict for e in value)):
        raise MalformedError(f'"{what}" must be a list of objects')
    return value or []


def string(parent: Json, *keys: str) -> str:
    """The value of the first of `keys` that is there."""
    value = next((parent[key] for key in keys if key in parent), None)
    if not isinstance(value, str):
        raise MalformedError(f'an entry has no "{keys[0]}" string')
    return value


def stated(value: Any) -> str | None:
    """0 is a name. Null, a blank, "unknown" and a data frame's NaN are not."""
    if isinstance(value, float) and math.isnan(value):
        return None
    name = str(value).strip()
    return None if name.casefold() in _NOBODY else name


def copy_of(source: Source) -> Any:
    return json.loads(source.text.strip("\ufeff \t\r\n"))


def dumped_like(source: Source, value: Any) -> str:
    """`value` in the style of the source, or the source itself if nothing has changed."""
    text = source.text
    if json.dumps(value) == json.dumps(source.json):
        return text
    indent = _INDENT.match(text)
    dumped = json.dumps(
        value,
        indent=indent[1] if indent else None,
        separators=None if indent or '": ' in text else (",", ":"),
        ensure_ascii=text.isascii(),
    )
    if indent and "\r" in indent[0]:
        dumped = dumped.replace("\n", "\r\n")
    return "\ufeff" * text.startswith("\ufeff") + dumped + text[len(text.rstrip()) :]


def dumped(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent) + "\n"
