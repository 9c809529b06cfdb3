"""Who said each line: `label`, `diarize` and `name_speakers`."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from whoagain.diarization.confidence import is_unreliable
from whoagain.diarization.labeller import Labeller, Method, Scope
from whoagain.diarization.labels import SpeakerRange, renamed
from whoagain.diarization.renaming import Renaming
from whoagain.diarization.result import PLAIN_VALUES, LabelResult
from whoagain.errors import InputError, UsageError
from whoagain.formats.frames import GivenTable
from whoagain.formats.objects import (
    as_audio,
    as_diarization,
    as_location,
    as_path,
    as_transcript,
    require_dicts,
    wrong_type,
)
from whoagain.formats.source import InMemory, Source
from whoagain.formats.transcripts.document import Document
from whoagain.formats.transcripts.file import TranscriptFile
from whoagain.formats.transcripts.recognised import is_recording
from whoagain.records import Transcript
from whoagain.runtime.onnx import Device
from whoagain.text.model import load_model

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from pandas import DataFrame
    from pyannote.core import Annotation

    from whoagain.diarization.turns import DiarizeResult

    _Audio = str | PathLike[str] | ArrayLike | tuple[ArrayLike, float] | Mapping[str, Any]

_UNRELIABLE = (
    "%s: words alone do not tell these speakers apart well, so the labels may be no better than "
    'giving every line to one; pass audio or known, or ask for the scope "scene" or "turn"'
)

_logger = logging.getLogger(__name__)


def label(
    source: "str | PathLike[str] | Transcript | DataFrame | Mapping[str, Any] | Iterable[Any]",
    *,
    speakers: int | tuple[int, int] | str | None = None,
    names: Mapping[str, str] | None = None,
    apply_names: bool = False,
    roster: Iterable[str] = (),
    language: str | None = None,
    asr_model: str | PathLike[str] | None = None,
    cache: bool = True,
    audio: "_Audio | None" = None,
    sample_rate: float | None = None,
    diarization: "str | PathLike[str] | Annotation | DiarizeResult | DataFrame | None" = None,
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
        source: The path or URL of a transcript, or of audio or video, which is transcribed first.
            Or what a recogniser returned, a list of dicts or a DataFrame, each read as its file
            would be. Or the strings or `Utterance`s of one conversation, which stay row for row.
        speakers: An exact count, or the fewest and the most. Estimated if left out.
        names: New names for speakers, such as `{"Speaker 1": "Jane"}`, in any letter case.
        apply_names: Use the names and roles that the words suggest, for speakers who have none.
        roster: The names of the people present. No other name is then suggested.
        language: A recording's language, such as `"fr"` or `"French"`. Detected if left out.
        asr_model: The Whisper model for a recording: a size, a Hugging Face name or a folder.
            Left out, it is `WHOAGAIN_ASR_MODEL` if that is set, or else `"small"`.
        cache: Keep a recording's transcription for two weeks, and use one that was kept.
        audio: A transcript's recording: a path, samples, or `(samples, rate)`. The source must
            have times.
        sample_rate: That of the samples, in hertz.
        diarization: Another system's answer, which the words then repair: an RTTM file, a pyannote
            `Annotation`, a `DiarizeResult`, or a DataFrame with `start`, `end` and `speaker`.
        voice_model: What embeds the `audio`, as in `link`.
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
        WhoagainError: The device cannot be used, or Whisper cannot be downloaded.
    """
    require_dicts(names=names, known=known, columns=columns)
    labeller = Labeller(
        load_model(model, device),
        SpeakerRange.of(speakers),
        known=known or {},
        relabel=relabel,
        scope=scope,
        timing=timing,
        method=method,
    )
    renaming = Renaming.of((names or {}).items(), roster, apply_names)
    if apply_names and scope != "file":
        raise UsageError("names hold through a file, so apply_names needs the scope file")
    if audio is None and sample_rate is not None:
        raise UsageError("sample_rate goes with audio")
    recording = None if audio is None else as_audio(audio, sample_rate)
    turns = None if diarization is None else as_diarization(diarization)
    given = as_transcript(source, is_table=bool(columns))
    path = given if isinstance(given, Path) else None
    recogniser = side_inputs = None
    if path and not isinstance(path, InMemory) and is_recording(path):
        from whoagain.asr.recogniser import Recogniser, require_speech  # slow to import

        if audio is not None:
            raise UsageError(f"audio goes with a transcript, and {path} is a recording")
        recogniser, recording = Recogniser.of(asr_model, language, cache), path
        require_speech(path)
    if recording or turns:
        from whoagain.diarization.side_inputs import SideInputs  # slow to import
        from whoagain.embedding.models import load_voice_model

        voices = load_voice_model(voice_model, device) if recording else None
        side_inputs = SideInputs(recording, turns, voices)
    if isinstance(given, Transcript):
        result = labeller.label(Document((given,)), PLAIN_VALUES, side_inputs=side_inputs)
    elif recogniser:
        result = labeller.label_file(recogniser.transcribe(given, device), side_inputs=side_inputs)
    else:
        file = TranscriptFile.parse(Source.read(given, encoding, columns))
        table = GivenTable.of(file)
        result = replace(labeller.label_file(file, side_inputs=side_inputs), _table=table)
    if scope == "file" and not side_inputs and is_unreliable(result.estimated):
        _logger.warning(_UNRELIABLE, path or PLAIN_VALUES)
    named = renaming.applied(result.transcripts, str(path or PLAIN_VALUES))
    return replace(result, transcripts=named, _roster=renaming.roster)


def diarize(
    source: "_Audio",
    *,
    sample_rate: float | None = None,
    speakers: int | tuple[int, int] | str | None = None,
    voice_model: str | PathLike[str] | None = None,
    device: Device = "cpu",
) -> "DiarizeResult | dict[Path, DiarizeResult]":
    """Say who spoke when, from the audio alone.

    A folder gives a result for each recording in it, by path. One that cannot be used is logged
    and left out.

    Args:
        source: The path or URL of audio or video, a folder, samples, or `(samples, rate)`.
        sample_rate: That of the samples, in hertz.
        speakers: An exact count, or the fewest and the most. Estimated if left out.
        voice_model: As in `link`.
        device: `"cuda"` runs the models on an NVIDIA GPU.

    Raises:
        InputError: The recording or a model cannot be used, or there is no speech.
        UsageError: An argument makes no sense.
    """
    from whoagain.diarization.turns import TurnFinder  # slow to import

    finder = TurnFinder(SpeakerRange.of(speakers), voice_model, device)
    path = as_audio(source, sample_rate)
    return finder.of_folder(path) if path.is_dir() else finder.of_recording(path)


def name_speakers(
    result: LabelResult,
    *,
    audio: str | PathLike[str],
    store: str | PathLike[str],
    voice_model: str | PathLike[str] | None = None,
) -> LabelResult:
    """Give each speaker the name or the id that their voice has in a store, which remembers them.

    Args:
        result: What `label` answered, for one conversation with times. Real names in it are kept.
        audio: The conversation's recording.
        store: A SQLite file or a PostgreSQL URL, made if need be.
        voice_model: As in `link`. Left out, it is the store's own.

    Raises:
        InputError: The recording, the model or the store cannot be used.
    """
    from whoagain.store.enrolment import enrol
    from whoagain.store.naming import Namer
    from whoagain.store.store import Store

    if not isinstance(result, LabelResult):
        raise wrong_type("result", "what label returned", result)
    path = as_path(audio, "audio")
    if len(result.transcripts) > 1:
        raise InputError(audio, f"it cannot hold all {len(result.transcripts)} conversations")
    with Store(as_location(store), create=True) as opened:
        namer = Namer(opened, voice_model)
        enrolment = enrol(result.utterances, path, namer.model)
        (names,) = namer.names([enrolment])
    return replace(result, transcripts=renamed(result.transcripts, names))
