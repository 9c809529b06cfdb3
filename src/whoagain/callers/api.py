"""`whoagain.link` and its result."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from whoagain.callers.grouping import group_voices
from whoagain.callers.voiceprints import Skipped, voiceprints
from whoagain.errors import InputError, UsageError
from whoagain.formats.audio import AUDIO_SUFFIXES
from whoagain.formats.calls import calls_in_folder, calls_in_table, calls_of_files, shown_path
from whoagain.formats.files import TextFile, refuse_to_overwrite, write_text
from whoagain.formats.tables import render_csv
from whoagain.records import Call, Voiceprint
from whoagain.signals.voice.encoders import load_voice_model

Source = str | PathLike[str] | Iterable[str | PathLike[str] | Call]

_COLUMNS = ("call_id", "path", "caller", "probability", "note", "speech_s")


@dataclass(frozen=True)
class LinkedCall:
    """A call and its caller.

    `probability` is the chance that the call belongs with the caller's other calls, or that it
    matches nobody if there are none. Without a `caller`, `note` says why, and `failed` says
    whether that is because the recording could not be read.
    """

    call: Call
    caller: str | None = None
    probability: float | None = None
    speech_s: float | None = None
    note: str = ""
    failed: bool = False


@dataclass(frozen=True)
class Archive:
    """The calls of a source. Their paths are shown from `folder`."""

    calls: tuple[Call, ...]
    folder: Path = Path()
    table: Path | None = None

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.table, *(call.path for call in self.calls)) if path]


@dataclass(frozen=True)
class LinkResult:
    """One row a call, in the order of the input. It holds no voiceprints."""

    calls: tuple[LinkedCall, ...]
    voice_model: str
    _archive: Archive = field(repr=False, compare=False)

    @property
    def callers(self) -> dict[str, tuple[Call, ...]]:
        """Each caller's calls."""
        grouped: dict[str, list[Call]] = {}
        for row in self.calls:
            if row.caller is not None:
                grouped.setdefault(row.caller, []).append(row.call)
        return {caller: tuple(calls) for caller, calls in grouped.items()}

    def render(self) -> str:
        """The result as CSV."""
        return render_csv(_COLUMNS, map(self._cells, self.calls))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the result as CSV."""
        refuse_to_overwrite(self._archive.files, [Path(path)])
        write_text(Path(path), TextFile(self.render()))

    def _cells(self, row: LinkedCall) -> tuple[str, ...]:
        return (
            row.call.id,
            shown_path(row.call.path, self._archive.folder) if row.call.path else "",
            row.caller or "",
            "" if row.probability is None else f"{row.probability:.3f}",
            row.note,
            "" if row.speech_s is None else f"{row.speech_s:.1f}",
        )


def link(
    source: Source,
    *,
    voice_model: str | PathLike[str] | None = None,
    jobs: int | None = None,
    encoding: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> LinkResult:
    """Group calls by the caller's voice. A recording that cannot be read stops nothing.

    Args:
        source: A folder of recordings, a call table, or the recordings themselves.
        voice_model: An ONNX file, or `"builtin"`. Left out, it is `WHOAGAIN_VOICE_MODEL` if
            that is set, or else CAM++ from Hugging Face.
        jobs: How many calls to work on at once. Left out, one for each core.
        encoding: The table's encoding. Detected if left out.
        progress: Called with the number of calls done, and their total.

    Raises:
        InputError: The folder, the table or the model cannot be used.
        UsageError: An argument makes no sense.
    """
    return link_archive(open_archive(source, encoding), voice_model, jobs, progress)


def open_archive(source: Source, encoding: str | None = None) -> Archive:
    if not isinstance(source, str | PathLike):
        items = list(source)
        listed = iter(calls_of_files([Path(item) for item in items if not isinstance(item, Call)]))
        return Archive(tuple(item if isinstance(item, Call) else next(listed) for item in items))
    path = Path(source)
    if path.is_dir():
        return Archive(tuple(calls_in_folder(path)), path)
    if path.suffix.lower() in AUDIO_SUFFIXES and path.exists():
        raise InputError(path, "this is one recording; give the folder that holds the calls")
    return Archive(tuple(call for call, _ in calls_in_table(path, encoding)), path.parent, path)


def link_archive(
    archive: Archive,
    voice_model: str | PathLike[str] | None,
    jobs: int | None,
    progress: Callable[[int, int], None] | None,
) -> LinkResult:
    if jobs is not None and jobs < 1:
        raise UsageError("jobs must be at least 1")
    model = load_voice_model(voice_model)
    outcomes = []
    for outcome in voiceprints(archive.calls, model.encoder, jobs):
        outcomes.append(outcome)
        if progress:
            progress(len(outcomes), len(archive.calls))

    prints = [outcome for outcome in outcomes if isinstance(outcome, Voiceprint)]
    answers = zip(*group_voices(prints, model.calibration), strict=True) if prints else zip()
    names: dict[int, str] = {}
    rows = []
    for call, outcome in zip(archive.calls, outcomes, strict=True):
        if isinstance(outcome, Skipped):
            rows.append(LinkedCall(call, note=outcome.note, failed=outcome.failed))
        else:
            group, probability = next(answers)
            caller = names.setdefault(group, f"caller-{len(names) + 1:04}")
            rows.append(LinkedCall(call, caller, round(float(probability), 3), outcome.speech_s))
    return LinkResult(tuple(rows), model.name, archive)
