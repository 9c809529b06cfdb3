"""What `link` answers."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from os import PathLike
from pathlib import Path

from whoagain.callers.archive import Archive
from whoagain.errors import UsageError
from whoagain.formats.calls import shown_path
from whoagain.formats.files import TextFile, refuse_to_overwrite, write_text
from whoagain.formats.tables import render_csv
from whoagain.formats.transcripts.rttm import render_rttm
from whoagain.formats.urls import local
from whoagain.records import Call, Transcript, Utterance

_COLUMNS = (
    *("call_id", "path", "caller", "probability", "note", "speech_s", "channel"),
    *("maybe_caller", "callback_of", "leg_of", "time", "success", "evidence", "agent"),
)


@dataclass(frozen=True)
class LinkedCall:
    """A call and its caller.

    `probability` is the chance that the call belongs with the caller's other calls, or that it
    matches nobody if there are none. Without a `caller`, `note` says why, and `failed` says
    whether that is because the recording could not be read.

    `channel` is the one that was taken for the caller's, if not all were mixed.
    `maybe_caller` marks an unsure call: it has a caller of its own, but may be this one's.
    `callback_of` is the id of the same caller's call that ended just before.
    `leg_of` is the id of another row that is the same call, so that this one is no repeat.
    `evidence` has the weights that add up to the log odds of the link, or of `maybe_caller`.
    `agent` names the other party, if the recording holds one.
    `turns` then say when each of the two speaks, with `"caller"` or `"agent"` as the speaker.
    """

    call: Call
    caller: str | None = None
    probability: float | None = None
    speech_s: float | None = None
    note: str = ""
    failed: bool = False
    _: KW_ONLY
    channel: int | None = None
    maybe_caller: str | None = None
    callback_of: str | None = None
    leg_of: str | None = None
    evidence: Mapping[str, float] = field(default_factory=dict, hash=False)
    agent: str | None = None
    turns: tuple[Utterance, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class LinkResult:
    """One row a call, in the order of the input. It holds no voiceprints."""

    calls: tuple[LinkedCall, ...]
    voice_model: str
    _archive: Archive = field(repr=False, compare=False)

    @property
    def callers(self) -> dict[str, tuple[Call, ...]]:
        """Each caller's calls. A call with several legs is there once."""
        grouped: dict[str, list[Call]] = {}
        for row in self.calls:
            if row.caller is not None and row.leg_of is None:
                grouped.setdefault(row.caller, []).append(row.call)
        return {caller: tuple(calls) for caller, calls in grouped.items()}

    def render(self) -> str:
        """The result as CSV."""
        return render_csv(_COLUMNS, map(self._cells, self.calls))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the result as CSV."""
        check_csv_name(Path(path))
        self._write(path, self.render())

    def save_roles(self, path: str | PathLike[str]) -> None:
        """Write as RTTM when the caller and the agent speak, in the calls that have both."""
        self._write(path, render_rttm([Transcript(row.turns, row.call.id) for row in self.calls]))

    def _write(self, path: str | PathLike[str], text: str) -> None:
        target = local(path)
        refuse_to_overwrite(self._archive.files, [target])
        write_text(target, TextFile(text))

    def _cells(self, row: LinkedCall) -> tuple[str, ...]:
        call = row.call
        return (
            call.id,
            shown_path(call.path, self._archive.folder) if call.path else "",
            row.caller or "",
            "" if row.probability is None else f"{row.probability:.3f}",
            row.note,
            "" if row.speech_s is None else f"{row.speech_s:.1f}",
            str(row.channel or ""),
            row.maybe_caller or "",
            row.callback_of or "",
            row.leg_of or "",
            call.time.isoformat() if call.time else "",
            {True: "yes", False: "no", None: ""}[call.success],
            as_sum(row.evidence),
            row.agent or "",
        )


def check_csv_name(path: Path) -> None:
    if path.suffix.lower() in (".xlsx", ".xls", ".json", ".jsonl", ".tsv"):
        raise UsageError(f"the result is CSV, so it cannot be saved as {path}")


def as_sum(weights: Mapping[str, float]) -> str:
    rounded = {name: round(weight, 1) for name, weight in weights.items()}
    terms = " ".join(f"{name} {weight:+z.1f}" for name, weight in rounded.items())
    return terms and f"{terms} = {sum(rounded.values()):+z.1f}"
