"""The public functions. Each imports the store or the audio stages only if it needs them."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta, tzinfo
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from whoagain.baselines.settings import PaperSettings
from whoagain.diarization.confidence import is_unreliable
from whoagain.diarization.labeller import Labeller, Method, Scope
from whoagain.diarization.labels import SpeakerRange, renamed
from whoagain.diarization.renaming import Renaming
from whoagain.diarization.result import PLAIN_VALUES, LabelResult
from whoagain.errors import InputError, UsageError
from whoagain.formats.calls import TableOptions
from whoagain.formats.directions import with_directions
from whoagain.formats.frames import GivenTable
from whoagain.formats.objects import (
    InMemory,
    as_calls,
    as_diarization,
    as_path,
    as_transcript,
    wrong_type,
)
from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import Document
from whoagain.formats.transcripts.file import TranscriptFile
from whoagain.formats.transcripts.recognised import is_recording
from whoagain.formats.zones import zone_named
from whoagain.linking.calls import Archive, CallSource, is_table_name, open_archive, open_sources
from whoagain.linking.options import DEFAULT_FALSE_LINK_RATE, LinkOptions, Mono, channel_number
from whoagain.linking.result import Linking, LinkResult
from whoagain.records import Call, Progress, Transcript
from whoagain.runtime.onnx import Device, require_cuda
from whoagain.runtime.paths import located
from whoagain.text.model import load_model

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from pandas import DataFrame
    from pyannote.core import Annotation

    from whoagain.diarization.turns import DiarizeResult
    from whoagain.reporting.result import Report
    from whoagain.store.identification import Identification
    from whoagain.store.public import CallerStore

    _Audio = str | PathLike[str] | ArrayLike | tuple[ArrayLike, float] | Mapping[str, Any]


_logger = logging.getLogger(__name__)

_Paths = str | PathLike[str] | Iterable[str | PathLike[str]]

_UNRELIABLE = (
    "%s: words alone do not tell these speakers apart well, so the labels may be no better than "
    'giving every line to one; pass audio or known, or ask for the scope "scene" or "turn"'
)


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
    _require_dicts(names=names, known=known, columns=columns)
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
    recording = None if audio is None else _audio_path(audio, sample_rate)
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
        file = TranscriptFile.parse(Source.read(given, _encoding(given, encoding), columns))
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
    path = _audio_path(source, sample_rate)
    return finder.of_folder(path) if path.is_dir() else finder.of_recording(path)


def _audio_path(source: Any, rate_hz: float | None) -> Path:
    from whoagain.audio.samples import Samples

    if isinstance(source, str | PathLike):
        if rate_hz is not None:
            raise UsageError("sample_rate goes with samples; a file has its own")
        return located(source)
    if rate_hz is not None:
        return Samples.of(source, rate_hz)
    if isinstance(source, Mapping) and {"waveform", "sample_rate"} <= source.keys():  # pyannote's
        return Samples.of(source["waveform"], source["sample_rate"])
    if not (isinstance(source, tuple) and len(source) == 2):
        raise UsageError("give audio as a path, or as samples with their sample_rate")
    samples, rate = source[::-1] if isinstance(source[0], Real) else source  # SciPy's order
    return Samples.of(samples, rate)


def _encoding(source: object, stated: str | None) -> str | None:
    return source.encoding or stated if isinstance(source, InMemory) else stated


def _require_dicts(**arguments: object) -> None:
    for name, value in arguments.items():
        if value and not hasattr(value, "items"):
            raise wrong_type(name, "a dict", value)


def _location(store: str | PathLike[str]) -> str | PathLike[str]:
    if not isinstance(store, str | PathLike):
        raise wrong_type("store", "a path or a URL", store)
    return store


def link(
    source: "CallSource | DataFrame | Iterable[Mapping[str, Any]]",
    *,
    store: str | PathLike[str] | None = None,
    voice_model: str | PathLike[str] | None = None,
    false_link_rate: float = DEFAULT_FALSE_LINK_RATE,
    channel: int | Literal["left", "right", "mix", "auto"] = "auto",
    mono: Mono = "auto",
    agents: _Paths = (),
    ignore: _Paths = (),
    voice_only: bool = False,
    method: Literal["default", "paper"] = "default",
    turn_folders: bool = False,
    columns: Mapping[str, str] | None = None,
    keep: str | Iterable[str] = (),
    recordings: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    timezone: str | tzinfo | None = None,
    encoding: str | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    scheduler: str | None = None,
    device: Device = "cpu",
) -> LinkResult:
    """Group calls by the caller's voice. A recording that cannot be read stops nothing.

    Args:
        source: A folder of recordings, a call table, or the recordings themselves. A DataFrame or
            a list of dicts is a call table whose paths start from the working directory.
        store: A SQLite file or a PostgreSQL URL, made if need be. The calls are remembered there
            and linked with the earlier ones, and their callers' ids last.
        voice_model: An ONNX file, or `"builtin"`. Left out, it is `WHOAGAIN_VOICE_MODEL` if
            that is set, or else the store's, or else CAM++ from Hugging Face.
        false_link_rate: The share of new callers who may be taken for somebody else.
        channel: The caller's, by name or counted from 1.
        mono: Whether mono recordings hold caller and agent `"mixed"`, or the `"caller"` alone.
        agents: Recordings of one agent each, or folders of them. Agents are also found unaided.
        ignore: Recordings of sounds to leave out wherever they are played.
        voice_only: Take no evidence from numbers, times, outcomes and words.
        method: `"paper"` is the repeat-caller paper's, as a baseline.
        turn_folders: In a folder, each folder of recordings is one call.
        columns: The table's heading for a role, as in `{"number": "ANI"}`.
        keep: Columns of the table to carry to the result and the store, such as `"queue"`.
        recordings: For a table without paths, a pattern such as `"monitor/*{uniqueid}*"`.
        date_order: For a table whose dates could be read both ways.
        timezone: The zone of the times that name none, such as `"UTC"` or `"Europe/Berlin"`.
        encoding: The table's encoding. Detected if left out.
        jobs: How many calls to work on at once. Left out, one for each core.
        progress: Called with the number of calls done, and their total.
        scheduler: The address of a Dask scheduler, whose workers then embed the calls.
        device: `"cuda"` runs the voice model on an NVIDIA GPU.

    Raises:
        InputError: The folder, the table, the model or the store cannot be used.
        UsageError: An argument makes no sense.
        WhoagainError: The scheduler or the device cannot be used.
    """
    if method not in ("default", "paper"):
        raise UsageError(f"the method is default or paper, not {method!r}")
    paper = PaperSettings() if method == "paper" else None
    options = LinkOptions(
        voice_model,
        false_link_rate,
        channel_number(channel),
        _paths(ignore),
        voice_only,
        paper,
        jobs,
        mono,
        _paths(agents),
        scheduler,
        device,
    )
    _require_dicts(columns=columns)
    calls, zone = as_calls(source), zone_named(timezone)
    table = TableOptions(_encoding(calls, encoding), date_order, columns or {}, recordings, zone)
    table = replace(table, keep=(keep,) if isinstance(keep, str) else tuple(keep))
    location = None if store is None else _location(store)
    return link_archive(open_archive(calls, table, turn_folders), options, progress, location)


def identify(
    audio: "CallSource | DataFrame",
    *,
    store: str | PathLike[str],
    voice_model: str | PathLike[str] | None = None,
    false_link_rate: float | None = None,
    channel: int | str = "auto",
    mono: Mono = "auto",
    agents: _Paths = (),
    ignore: _Paths = (),
    columns: Mapping[str, str] | None = None,
    progress: Progress | None = None,
) -> "Identification | list[Identification]":
    """Say whether a recording's caller is `known` to a store, `new`, or `unsure`.

    A call table, a DataFrame, or a list of recordings, folders and tables gives a list, with an
    answer for each call. A folder that is not in a list is the turns of one call.

    The recording is not stored. The arguments are those of `link`, and the voice model and the
    false-link rate are the store's own if left out.

    Raises:
        InputError: The recording, the model or the store cannot be used.
        UsageError: An argument makes no sense.
    """
    from whoagain.store.store import Store  # SQLAlchemy is slow to import

    options = LinkOptions(
        voice_model,
        DEFAULT_FALSE_LINK_RATE if false_link_rate is None else false_link_rate,
        channel_number(channel),
        _paths(ignore),
        mono=mono,
        agents=_paths(agents),
    )
    _require_dicts(columns=columns)
    given = as_calls(audio, "audio")
    table = TableOptions(_encoding(given, None), columns=columns or {})
    with Store(_location(store)) as opened:
        if not isinstance(given, list) and not is_table_name(path := located(given)):
            if path.is_dir():
                _logger.warning(
                    "%s is read as one call; for an answer each, put it in a list", path
                )
            (call,) = with_directions([Call(path.stem, path)])
            return opened.identify_call(call, options, false_link_rate)
        if isinstance(given, list) and not any(isinstance(each, Call) for each in given):
            archives = open_sources([*map(located, given)], table)
        else:
            archives = [open_archive(given, table)]
        calls = [call for archive in archives for call in archive.calls]
        return opened.identify_calls(calls, options, false_link_rate, progress)


def report(
    source: "str | PathLike[str] | LinkResult | DataFrame | None" = None,
    *,
    store: str | PathLike[str] | None = None,
    within: str | timedelta = "7d",
    by: str | Iterable[str] = (),
    start: str | date | None = None,
    end: str | date | None = None,
    every: Literal["week", "month"] | None = None,
    exclude: str | Iterable[str] = (),
    columns: Mapping[str, str] | None = None,
    timezone: str | tzinfo | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    encoding: str | None = None,
) -> "Report":
    """Count the calls that were followed by another from the same caller.

    Args:
        source: What `link` answered, or its table as a file or a DataFrame.
        store: A SQLite file or a PostgreSQL URL, in place of the `source`.
        within: How soon a call counts as a call-back, such as `"24h"`.
        by: Columns to give each rate by, such as `"queue"`. `link` carries them with `keep`.
        start: The first month, day or time, such as `"2025-03"`.
        end: The last one. A call-back after it still counts.
        every: The step of the trends. Left out, it is the month, from three months on.
        exclude: Callers to leave out, such as a test line.
        columns: The heading for a role, as in `{"account": "Contract"}`.
        timezone: That of the days and months, and of the times that name none.
        date_order: For dates that could be read both ways.
        encoding: The table's encoding. Detected if left out.

    Raises:
        InputError: The table or the store cannot be used, or lacks a column.
        UsageError: An argument makes no sense.
    """
    from whoagain.reporting.options import ReportOptions  # slow to import
    from whoagain.reporting.result import store_report, table_report

    if (source is None) == (store is None):
        raise UsageError("give either what `link` answered, or a store")
    _require_dicts(columns=columns)
    options = ReportOptions.of(
        within, by, start, end, every, exclude, timezone, columns, date_order
    )
    if store is not None:
        from whoagain.store.store import Store

        with Store(_location(store)) as opened:
            return store_report(opened, options)
    if isinstance(source, LinkResult):
        source = InMemory.of("callers.csv", "the linked calls", source.render())
    if isinstance(table := as_calls(source), list):
        raise wrong_type("source", "a path, a LinkResult or a DataFrame", source)
    path = table if isinstance(table, InMemory) else located(table)
    return table_report(Source.read(path, _encoding(path, encoding)), options)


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
    with Store(_location(store), create=True) as opened:
        namer = Namer(opened, voice_model)
        enrolment = enrol(result.utterances, path, namer.model)
        (names,) = namer.names([enrolment])
    return replace(result, transcripts=renamed(result.transcripts, names))


def open_store(store: str | PathLike[str]) -> "CallerStore":
    """Open a store, to list, name, correct, export and forget its callers. Use it in a `with`.

    Args:
        store: A SQLite file or a PostgreSQL URL, as `link` made it.

    Raises:
        InputError: There is no such store, or it cannot be used.
    """
    from whoagain.store.public import CallerStore  # SQLAlchemy is slow to import
    from whoagain.store.store import Store

    return CallerStore(Store(_location(store)))


def _paths(given: _Paths) -> tuple[Path, ...]:
    return tuple(map(Path, [given] if isinstance(given, str | PathLike) else given))


def link_archive(
    archive: Archive,
    options: LinkOptions,
    progress: Progress | None,
    store: str | PathLike[str] | None = None,
    readmit: bool = False,
) -> LinkResult:
    if options.device == "cuda" and options.scheduler is None:
        require_cuda()  # before a store is made
    if store is None:
        linking = run_method(archive.calls, options, progress)
        return LinkResult(linking.rows, linking.voice_model, archive)
    if options.paper:
        raise UsageError("the paper's method makes no voiceprints, so it cannot use a store")
    from whoagain.store.store import Store  # SQLAlchemy is slow to import

    with Store(store, create=True) as opened:
        linking = opened.link(archive.calls, options, progress, readmit)
    archive = replace(archive, store=opened.database.file)
    return LinkResult(linking.rows, linking.voice_model, archive, linking.number_ids)


def run_method(calls: Sequence[Call], options: LinkOptions, progress: Progress | None) -> Linking:
    if options.paper:
        from whoagain.linking.baseline import link_as_the_paper

        return link_as_the_paper(calls, options, options.paper, progress)
    from whoagain.linking.pipeline import link_calls

    return link_calls(calls, options, progress)
