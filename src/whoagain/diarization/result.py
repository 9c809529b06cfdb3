"""What `whoagain.label` returns."""

import json
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any

from whoagain.diarization.confidence import worth_checking
from whoagain.diarization.suggestions import Suggestion, suggest
from whoagain.errors import UsageError
from whoagain.formats.frames import GivenTable, data_frame, notebook_table
from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import Document, all_rows
from whoagain.formats.transcripts.file import TranscriptFile, convert, write_output
from whoagain.formats.transcripts.plain import PLAIN
from whoagain.formats.transcripts.registry import format_of, output_format
from whoagain.formats.transcripts.syntax import short_clock
from whoagain.records import Transcript, Utterance
from whoagain.runtime.paths import local

if TYPE_CHECKING:
    from pandas import DataFrame

PLAIN_VALUES = "the transcript"

_DTYPES = {
    **{"conversation": None, "start": float, "end": float, "speaker": None},
    **{"confidence": float, "text": None, "change_probability": float},
}


@dataclass(frozen=True)
class LabelResult:
    """The input's conversations with speakers, row for row.

    A cue or a recogniser's segment in which the speaker changes comes back as several rows.
    """

    transcripts: tuple[Transcript, ...]
    _stated: Document = field(repr=False, compare=False)
    _file: TranscriptFile | None = field(default=None, repr=False, compare=False)
    _table: GivenTable | None = field(default=None, repr=False, compare=False)
    _roster: tuple[str, ...] = field(default=(), repr=False, compare=False)

    @property
    def utterances(self) -> tuple[Utterance, ...]:
        """Every row of every conversation."""
        return tuple(all_rows(self.transcripts))

    @property
    def estimated(self) -> tuple[Utterance, ...]:
        """The rows whose speakers were estimated, and not stated."""
        pairs = zip(self._stated.rows, self._stated.parts(self.transcripts), strict=True)
        return tuple(
            part for row, parts in pairs if row.speaker is None for part in parts if part.spoken
        )

    @property
    def suggestions(self) -> tuple[Suggestion, ...]:
        """Names and roles from the words, for the speakers who have only a label."""
        return tuple(one for each in self.transcripts for one in suggest(each, self._roster))

    def to_check(self, most: int) -> dict[int, Utterance]:
        """The rows whose true speakers would repair the most, by their number for `known`."""
        pairs = zip(self._stated.rows, self._stated.parts(self.transcripts), strict=True)
        spoken = [
            (number, part, row.speaker is None and len(parts) == 1)
            for number, (row, parts) in enumerate(pairs, 1)
            for part in parts
            if part.spoken
        ]
        can_be_named = [index for index, (*_, is_open) in enumerate(spoken) if is_open]
        chosen = worth_checking([part for _, part, _ in spoken], can_be_named, most)
        return dict(spoken[index][:2] for index in sorted(chosen))

    def render(self, to: str | None = None) -> str:
        """The result as text, in the input's format or in the one that `to` names."""
        chosen = output_format(to) if to else None
        if self._file:
            output = self._file.render(self.transcripts, chosen)
        else:
            output = convert(self.transcripts, chosen or PLAIN, PLAIN_VALUES)
        if not isinstance(output, str):
            raise UsageError(f"{to or 'the result'} is not text, so it can only be saved to a path")
        return output

    def save(self, path: str | PathLike[str], to: str | None = None) -> None:
        """Write the result in the format that `to` or the extension names, or else the input's."""
        target, chosen = local(path), output_format(to) if to else None
        if self._file:
            self._file.save(self.transcripts, target, chosen)
        else:
            chosen = chosen or format_of(target) or PLAIN
            write_output(target, convert(self.transcripts, chosen, PLAIN_VALUES))

    def to_dict(self) -> Any:
        """The dict or the list of dicts that came in, with speakers. Or else Whisper's dict.

        A JSON file gives its own value, and a DataFrame a dict for each row.
        """
        if self._table:
            return self._table.to_dicts(self.utterances)
        file = self._file
        is_own = file and file.document.with_speakers and not file.source.is_zip
        if not (file and is_own and file.source.json_values):
            return json.loads(self.render("whisper"))
        labelled = Source(file.source.path, self.render().encode(errors="replace"), "utf-8")
        values = [value for _, value in labelled.json_values]
        # Our own format answers a list of conversations with a line for each.
        is_whole = isinstance(values[0], list) == isinstance(file.source.json, list)
        return values[0] if is_whole and len(values) == 1 else values

    def to_pandas(self) -> "DataFrame":
        """A row for each utterance. A DataFrame that came in keeps its index, order and columns."""
        if self._table:
            return self._table.to_pandas(self.utterances)
        rows = (
            (each.id, u.start_s, u.end_s, u.speaker, u.confidence, u.text, u.change_probability)
            for each in self.transcripts
            for u in each.utterances
        )
        return data_frame(_DTYPES, rows)

    def _repr_html_(self) -> str:
        is_many = len(self.transcripts) > 1
        rows = [
            (
                *(each.id * is_many, short_clock(row.start_s), row.speaker or ""),
                *("" if row.confidence is None else f"{row.confidence:.0%}", row.text),
            )
            for each in self.transcripts
            for row in each.utterances
        ]
        counts = {"utterance": len(rows)} | (
            {"conversation": len(self.transcripts)}
            if is_many
            else {"speaker": len(self.transcripts[0].speakers)}
        )
        headings = ("conversation", "start", "speaker", "confidence", "text")
        return notebook_table(counts, headings, rows, "speaker")
