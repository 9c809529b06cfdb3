"""Python objects as the files that they would be saved as, so that the same readers read them.

Dicts become JSON, and tables become CSV. No library is imported to recognise its objects: whoever
has one has imported it already.
"""

from __future__ import annotations

import csv
import io
import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import fields, is_dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from whoagain.audio.samples import Samples
from whoagain.errors import UsageError
from whoagain.formats.source import InMemory
from whoagain.formats.transcripts.recognised import has_recording_name
from whoagain.formats.transcripts.registry import is_transcript
from whoagain.records import Call, Transcript, Utterance
from whoagain.runtime.paths import located

_TRANSCRIPTS = "a path, a recogniser's result, a DataFrame, or a list of dicts or strings"
_DIARIZATIONS = "a path, a pyannote Annotation, a DiarizeResult, or a DataFrame of turns"
_CALLS = "a path, a DataFrame, or a list of paths, dicts or Calls"
_TURN_COLUMNS = ("speaker", "start", "end")


def as_path(given: object, argument: str) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise wrong_type(argument, "a path", given)
    return located(given)


def as_transcript(given: Any, is_table: bool) -> Path | Transcript:
    """`label`'s source. With `is_table`, a list of dicts has headings, not a recogniser's keys."""
    if isinstance(given, str | os.PathLike):
        return located(given)
    if isinstance(given, Transcript):
        return given
    if _is_frame(given):
        return _frame_as_csv(given)
    if isinstance(given, io.IOBase):
        return _open_file(given)
    if isinstance(given, Mapping) or hasattr(given, "model_dump"):
        return _as_json(given, "the dict")
    items = _listed(given, "source", _TRANSCRIPTS)
    if len(items) == 2 and hasattr(items[1], "language_probability"):  # faster-whisper's pair
        return _as_json({"segments": [*items[0]], "language": items[1].language}, "the segments")
    if _are_paths(items):
        raise UsageError(f"label takes one file, not a list such as [{str(items[0])!r}, ...]")
    if all(isinstance(item, str | Utterance) for item in items):
        return Transcript(tuple(Utterance(e) if isinstance(e, str) else e for e in items))
    if is_table and all(isinstance(item, Mapping) for item in items):
        return _dicts_as_csv(items)
    if all(map(_has_fields, items)):
        return _as_json(items, "the list")
    are_lines = isinstance(items[0], str | Utterance)
    number, odd = next(
        (number, item)
        for number, item in enumerate(items, 1)
        if not (isinstance(item, str | Utterance) if are_lines else _has_fields(item))
    )
    kinds = "a string or an Utterance" if are_lines else "a dict, or all must be strings"
    raise wrong_type(f"utterance {number}", kinds, odd)


def as_audio(given: Any, rate_hz: float | None) -> Path:
    if isinstance(given, str | os.PathLike):
        if rate_hz is not None:
            raise UsageError("sample_rate goes with samples; a file has its own")
        return located(given)
    if rate_hz is not None:
        return Samples.of(given, rate_hz)
    if isinstance(given, Mapping) and {"waveform", "sample_rate"} <= given.keys():  # pyannote's
        return Samples.of(given["waveform"], given["sample_rate"])
    if not (isinstance(given, tuple) and len(given) == 2):
        raise UsageError("give audio as a path, or as samples with their sample_rate")
    samples, rate = given[::-1] if isinstance(given[0], Real) else given  # SciPy's order
    return Samples.of(samples, rate)


def as_diarization(given: Any) -> Path:
    if isinstance(given, str | os.PathLike):
        return located(given)
    given = getattr(given, "speaker_diarization", given)  # what pyannote.audio 4 returns
    if hasattr(given, "itertracks"):
        turns = [(who, at.start, at.end) for at, _, who in given.itertracks(yield_label=True)]
    elif hasattr(given, "exclusive_turns"):
        turns = [(turn.speaker, turn.start_s, turn.end_s) for turn in given.turns]
    elif _is_frame(given):
        if missing := [each for each in _TURN_COLUMNS if each not in given.columns]:
            raise UsageError(f"the diarization's DataFrame has no column {missing[0]!r}")
        turns = _tidied(given[[*_TURN_COLUMNS]]).dropna().to_numpy(object).tolist()
    else:
        raise wrong_type("diarization", _DIARIZATIONS, given)
    rows = [_turn(*each) for each in sorted(turns, key=lambda turn: turn[1])]
    return _as_json({"utterances": rows}, "the diarization")


def as_calls(given: Any, argument: str = "source") -> str | os.PathLike[str] | list[Any]:
    """`link`'s source."""
    if isinstance(given, str | os.PathLike):
        return given
    if _is_frame(given):
        return _frame_as_csv(given)
    items = _listed([*given] if isinstance(given, Set) else given, argument, _CALLS)
    if items and all(isinstance(item, Mapping) for item in items):
        return _dicts_as_csv(items)
    for number, item in enumerate(items, 1):
        if not isinstance(item, str | os.PathLike | Call):
            raise wrong_type(f"call {number}", "a path or a Call", item)
    return items


def require_dicts(**arguments: object) -> None:
    for name, value in arguments.items():
        if value and not hasattr(value, "items"):
            raise wrong_type(name, "a dict", value)


def as_location(store: str | os.PathLike[str]) -> str | os.PathLike[str]:
    if not isinstance(store, str | os.PathLike):
        raise wrong_type("store", "a path or a URL", store)
    return store


def wrong_type(what: str, expected: str, given: object) -> UsageError:
    kind = type(given)
    library = kind.__module__.partition(".")[0]
    name = kind.__name__ if library in ("builtins", "whoagain") else f"{library}.{kind.__name__}"
    return UsageError(f"{what} must be {expected}, not {name}")


def _is_frame(given: object) -> bool:
    return isinstance(given, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def _has_fields(item: object) -> bool:
    is_foreign_record = is_dataclass(item) and not isinstance(item, type | Utterance | Transcript)
    return isinstance(item, Mapping) or is_foreign_record or hasattr(item, "model_dump")


def _listed(given: Any, what: str, expected: str) -> list[Any]:
    """Some things can be iterated over, but give their keys, bytes, columns or samples."""
    is_numbers = getattr(getattr(given, "dtype", None), "kind", "O") in "fiub"
    if (
        not isinstance(given, Iterable)
        or isinstance(given, Mapping | set | frozenset | bytes | bytearray)
        or len(getattr(given, "shape", [0])) != 1
        or is_numbers
    ):
        raise wrong_type(what, expected, given)
    return [*given]


def _are_paths(items: Sequence[object]) -> bool:
    """A line of speech may end in a file's name too, but then has blanks and is no file."""

    def is_path(item: object) -> bool:
        if not isinstance(item, str):
            return isinstance(item, os.PathLike)
        path = Path(item)
        is_named = is_transcript(path) or has_recording_name(path)
        return is_named and (len(item.split()) == 1 or os.path.lexists(item))

    return bool(items) and all(map(is_path, items))


def _open_file(file: Any) -> InMemory:
    name = getattr(file, "name", None)
    title = name if isinstance(name, str) else "the open file"
    return InMemory.of(Path(title).name.removesuffix(".gz"), title, file.read())


def _turn(speaker: object, start_s: Any, end_s: Any) -> dict[str, object]:
    """With the rounding of RTTM, which has milliseconds and a duration."""
    try:
        first_s, duration_s = round(float(start_s), 3), round(float(end_s) - float(start_s), 3)
    except (TypeError, ValueError):
        raise UsageError(f"a turn's times must be seconds, not {start_s!r}, {end_s!r}") from None
    return {"text": "", "speaker": str(speaker), "start": first_s, "end": first_s + duration_s}


def _as_json(value: Any, title: str) -> InMemory:
    try:
        text = json.dumps(value, default=_plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"{title} cannot be read as JSON: {error}") from None
    return InMemory.of("transcript.json", title, text)


def _plain(value: Any) -> Any:
    """What JSON has for a value that it does not know."""
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if hasattr(value, "model_dump"):  # pydantic, as in the hosted recognisers' clients
        return value.model_dump()
    if hasattr(value, "tolist"):  # NumPy and PyTorch
        return value.tolist()
    if hasattr(value, "total_seconds"):
        return value.total_seconds()
    if isinstance(value, Mapping):
        return dict(value)
    return [*value] if isinstance(value, Iterable) else str(value)


def _frame_as_csv(frame: Any) -> InMemory:
    if frame.columns.nlevels > 1:
        raise UsageError("the DataFrame's headings have several levels; flatten them")
    # An index with a name, such as `call_id`, is a column like the others.
    levels = [name for name in frame.index.names if name and name not in frame.columns]
    shown = _tidied(frame.reset_index(levels) if levels else frame)
    text = shown.to_csv(index=False, quoting=csv.QUOTE_ALL)
    return InMemory.of("table.csv", "the DataFrame", text, frame.copy())


def _tidied(frame: Any) -> Any:
    """With durations in seconds, and without the `.0` that a gap gives a column of integers."""
    tidy = frame.convert_dtypes()
    for place, dtype in enumerate(tidy.dtypes):
        if dtype.kind == "m":
            tidy.isetitem(place, tidy.iloc[:, place].dt.total_seconds())
    return tidy


def _dicts_as_csv(rows: Sequence[Mapping[Any, Any]]) -> InMemory:
    text = io.StringIO()
    headings = dict.fromkeys(key for row in rows for key in row)
    writer = csv.DictWriter(text, headings, quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows(rows)
    return InMemory.of("table.csv", "the list", text.getvalue(), [*map(dict, rows)])
