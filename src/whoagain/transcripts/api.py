"""`whoagain.label` and its result."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from os import PathLike
from pathlib import Path

from whoagain.errors import UsageError
from whoagain.formats.files import TextFile, refuse_to_overwrite, write_text
from whoagain.formats.transcripts import (
    TranscriptFile,
    convert,
    format_named,
    format_of,
    read_transcripts,
)
from whoagain.formats.transcripts.document import Format
from whoagain.formats.transcripts.plain import PLAIN
from whoagain.records import Transcript, Utterance
from whoagain.signals.words.model import TextModel
from whoagain.transcripts.labeller import Labeller, Method
from whoagain.transcripts.speaker_range import SpeakerRange

_PLAIN_VALUES = "the transcript"


@dataclass(frozen=True)
class LabelResult:
    """The input's conversations, row for row, with speakers."""

    transcripts: tuple[Transcript, ...]
    _file: TranscriptFile | None = field(default=None, repr=False, compare=False)

    @property
    def utterances(self) -> tuple[Utterance, ...]:
        """Every row of every conversation."""
        return tuple(row for transcript in self.transcripts for row in transcript.utterances)

    def render(self, to: str | None = None) -> str:
        """The result as text: in the input's format, or as `srt`, `vtt`, `txt` or `jsonl`."""
        return self._render(format_named(to) if to else None).text

    def save(self, path: str | PathLike[str], to: str | None = None) -> None:
        """Write the result in the format that `to` or the extension names, or else the input's."""
        target = Path(path)
        refuse_to_overwrite([Path(self._file.source)] if self._file else [], [target])
        write_text(target, self._render(format_named(to) if to else format_of(target)))

    def _render(self, to: Format | None) -> TextFile:
        if self._file is None:
            return convert(self.transcripts, to or PLAIN, _PLAIN_VALUES)
        return self._file.render(self.transcripts, to)


def label(
    source: str | PathLike[str] | Transcript | Iterable[str | Utterance],
    *,
    speakers: int | tuple[int, int] | str | None = None,
    model: str | PathLike[str] | None = None,
    method: Method = "default",
    relabel: bool = False,
    encoding: str | None = None,
) -> LabelResult:
    """Say who said each line.

    Args:
        source: A transcript file, or the utterances of one conversation in order.
        speakers: An exact count, or the fewest and the most. Estimated if left out.
        model: A folder made by `whoagain train`, in place of the model in the package.
        method: `"paper"` decodes by spectral clustering, as the text paper does.
        relabel: Replace the speakers that the source names. Otherwise they are kept.
        encoding: The file's encoding. Detected if left out.

    Raises:
        InputError: A file cannot be used, or cannot have that many speakers.
        UsageError: An argument makes no sense.
    """
    allowed = SpeakerRange.of(speakers)
    labeller = Labeller(
        _shipped_model() if model is None else TextModel(Path(model)), method, relabel
    )
    if isinstance(source, str | PathLike):
        file = read_transcripts(Path(source), encoding)
        return LabelResult(labeller.label(file.document.transcripts, allowed, file.source), file)
    transcript = source if isinstance(source, Transcript) else Transcript(tuple(map(_row, source)))
    return LabelResult(labeller.label([transcript], allowed, _PLAIN_VALUES))


def _row(value: object) -> Utterance:
    if isinstance(value, str):
        return Utterance(value)
    if isinstance(value, Utterance):
        return value
    raise UsageError(f"an utterance must be a string or an Utterance, not {type(value).__name__}")


@cache
def _shipped_model() -> TextModel:
    return TextModel()
