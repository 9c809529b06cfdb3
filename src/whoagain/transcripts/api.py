"""`whoagain.label`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike

from whoagain.errors import UsageError
from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import Document
from whoagain.formats.transcripts.file import TranscriptFile
from whoagain.formats.urls import located
from whoagain.records import Transcript, Utterance
from whoagain.signals.runtime import Device
from whoagain.signals.words.model import load_model
from whoagain.transcripts.aids import Aids
from whoagain.transcripts.labeller import Labeller, Method, Scope
from whoagain.transcripts.result import PLAIN_VALUES, LabelResult
from whoagain.transcripts.speaker_range import SpeakerRange


def label(
    source: str | PathLike[str] | Transcript | Iterable[str | Utterance],
    *,
    speakers: int | tuple[int, int] | str | None = None,
    audio: str | PathLike[str] | None = None,
    diarization: str | PathLike[str] | None = None,
    voice_model: str | PathLike[str] | None = None,
    known: Mapping[int, str] | None = None,
    relabel: bool = False,
    scope: Scope = "file",
    timing: bool = True,
    model: str | PathLike[str] | None = None,
    method: Method = "default",
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    device: Device = "cpu",
) -> LabelResult:
    """Say who said each line.

    Args:
        source: A transcript's path or URL, or the utterances of one conversation in order.
        speakers: An exact count, or the fewest and the most. Estimated if left out.
        audio: The conversation's recording, as audio or video. The source must have times.
        diarization: An RTTM file with another system's answer, which the words then repair.
        voice_model: What hears the `audio`, as in `link`.
        known: The true speakers of some rows, numbered from 1. Their names spread to the rest.
        relabel: Replace the speakers that the source names. Otherwise they are kept.
        scope: How far a name holds: through the `"file"`, a short `"scene"` or one `"turn"`.
        timing: Use the gaps between rows as evidence, where rows have times.
        model: A folder made by `whoagain train`, in place of the model in the package.
        method: `"paper"` decodes by spectral clustering, as the text paper does.
        encoding: The file's encoding. Detected if left out.
        columns: A table's heading for a role, such as `{"text": "Said"}`.
        device: `"cuda"` runs the models on an NVIDIA GPU.

    Raises:
        InputError: A file cannot be used, or cannot have that many speakers.
        UsageError: An argument makes no sense.
        WhoagainError: The device cannot be used.
    """
    labeller = Labeller(
        load_model(model, device),
        SpeakerRange.of(speakers),
        known=known or {},
        relabel=relabel,
        scope=scope,
        timing=timing,
        method=method,
    )
    aids = Aids(*(None if path is None else located(path) for path in (audio, diarization)))
    if audio is not None:
        from whoagain.signals.voice.encoders import load_voice_model  # slow to import

        aids = replace(aids, voice_model=load_voice_model(voice_model, device))
    if isinstance(source, str | PathLike):
        file = TranscriptFile.parse(Source.read(located(source), encoding, columns))
        return labeller.label_file(file, aids=aids)
    transcript = source if isinstance(source, Transcript) else Transcript(tuple(map(_row, source)))
    return labeller.label(Document((transcript,)), PLAIN_VALUES, aids=aids)


def _row(value: object) -> Utterance:
    if isinstance(value, str):
        return Utterance(value)
    if isinstance(value, Utterance):
        return value
    raise UsageError(f"an utterance must be a string or an Utterance, not {type(value).__name__}")
