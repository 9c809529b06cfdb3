"""Results for a notebook: as DataFrames, and as a table to look at."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from whoagain.errors import InputError, WhoagainError
from whoagain.formats.page import templates
from whoagain.formats.source import InMemory
from whoagain.formats.transcripts.file import TranscriptFile
from whoagain.records import Utterance

if TYPE_CHECKING:
    from pandas import DataFrame

_SHOWN_ROWS = 30
_HUES = (208, 20, 150, 305, 48, 255, 182, 345)  # as on a transcript's page
_MARK = "\ufdd0"  # no text holds it


def optional(module: str) -> ModuleType:
    """A library that only some results need, and that is not installed with this one."""
    try:
        return import_module(module)
    except ImportError as error:
        raise WhoagainError(f"this needs {module}: pip install {module}") from error


def data_frame(dtypes: Mapping[str, Any], rows: Iterable[Sequence[object]]) -> DataFrame:
    """A column has its type even where it is empty. None leaves the type to pandas."""
    frame = optional("pandas").DataFrame([*rows], columns=[*dtypes])
    return frame.astype({name: dtype for name, dtype in dtypes.items() if dtype})


def with_index_of(source: Path | None, frame: DataFrame) -> DataFrame:
    """If `source` was a DataFrame, so that a column can be copied into it."""
    if not isinstance(source, InMemory) or isinstance(source.table, list):
        return frame
    filled = source.table.replace("", None).dropna(how="all")  # an empty row is not read
    own = next((each for each in (source.table, filled) if len(each) == len(frame)), frame)
    return frame.set_axis(own.index)


@dataclass(frozen=True)
class GivenTable:
    """A DataFrame or a list of dicts that was labelled, to be handed back with speakers.

    heading: that of its speakers, which may be new
    places: for each of its rows, which utterance it became; an empty row became none
    """

    rows: Any
    heading: str
    places: Sequence[int | None]

    @classmethod
    def of(cls, file: TranscriptFile) -> GivenTable | None:
        """The reader sorts the rows, so it is asked to write each one's number as its speaker."""
        path = file.source.path
        if not isinstance(path, InMemory) or path.table is None:
            return None
        marks = (f"{_MARK}{number}" for number in count())
        marked = [
            replace(
                each, utterances=tuple(replace(u, speaker=next(marks)) for u in each.utterances)
            )
            for each in file.document.transcripts
        ]
        header, *rows = csv.reader(io.StringIO(str(file.render(marked)), newline=""))
        found = [
            next(((n, int(cell[1:])) for n, cell in enumerate(row) if cell[:1] == _MARK), None)
            for row in rows
        ]
        column = next(each[0] for each in found if each)
        if column >= len(header):  # a cell further down passed for the heading of the words
            raise InputError(path, 'no column is named "text"; name the one with `columns`')
        return cls(path.table, header[column], [each and each[1] for each in found])

    def to_pandas(self, labelled: Sequence[Utterance]) -> DataFrame:
        frame = optional("pandas").DataFrame(self.rows, copy=True)
        own = self._own(labelled)
        frame[self.heading] = [row.speaker for row in own]
        # A recogniser's own confidence is in the words.
        heading = "speaker_confidence" if "confidence" in frame.columns else "confidence"
        frame[heading] = [row.confidence for row in own]
        return frame.astype({heading: float})

    def to_dicts(self, labelled: Sequence[Utterance]) -> list[dict[Any, Any]]:
        dicts = self.rows if isinstance(self.rows, list) else self.rows.to_dict("records")
        pairs = zip(dicts, self._own(labelled), strict=True)
        return [row | {self.heading: own.speaker} for row, own in pairs]

    def _own(self, labelled: Sequence[Utterance]) -> list[Utterance]:
        return [Utterance("") if place is None else labelled[place] for place in self.places]


def notebook_table(
    counts: Mapping[str, int], headings: Sequence[str], rows: Sequence[Sequence[str]], coloured: str
) -> str:
    """The first rows as HTML, under `counts` by noun. Each value in `coloured` has a colour."""
    shown, column = rows[:_SHOWN_ROWS], headings.index(coloured)
    names = dict.fromkeys(row[column] for row in shown if row[column])
    return (
        templates("whoagain.formats")
        .get_template("notebook.html")
        .render(
            counts=counts,
            headings=headings,
            rows=shown,
            used=[place for place in range(len(headings)) if any(row[place] for row in shown)],
            coloured=column,
            hues={name: _HUES[number % len(_HUES)] for number, name in enumerate(names)},
            hidden=len(rows) - len(shown),
        )
    )
