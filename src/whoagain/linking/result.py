"""What `link` answers: one row for each row of the input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from whoagain.errors import UsageError
from whoagain.formats.calls import shown_path
from whoagain.formats.frames import data_frame, notebook_table, with_index_of
from whoagain.formats.tables import render_csv
from whoagain.formats.transcripts.nist import render_rttm
from whoagain.linking.calls import Archive, is_callback, is_transfer, joined
from whoagain.linking.columns import COLUMNS, kept_columns, own_cells
from whoagain.records import Call, Skipped, Transcript, Utterance
from whoagain.runtime.files import TextFile, refuse_to_overwrite, write_text
from whoagain.runtime.paths import local

if TYPE_CHECKING:
    from pandas import DataFrame

    from whoagain.clustering.linkage import PairScores
    from whoagain.linking.roles import Roles
    from whoagain.linking.verdicts import Verdict


_DTYPES = {"probability": float, "speech_s": float, "channel": "Int64", "success": "boolean"}
_SHOWN_COLUMNS = 5  # in a notebook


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
    `name` is the caller's in a store. `watch` is why they or `maybe_caller` are on its watch list.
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
    name: str | None = None
    watch: str | None = None


@dataclass(frozen=True)
class LinkResult:
    """One row a call, in the order of the input. It holds no voiceprints."""

    calls: tuple[LinkedCall, ...]
    voice_model: str
    _archive: Archive = field(repr=False, compare=False)
    _stored_numbers: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)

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
        return render_csv(self._header, map(self._cells, self.calls))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the result as CSV."""
        check_csv_name(Path(path))
        self._write(path, self.render())

    def save_roles(self, path: str | PathLike[str]) -> None:
        """Write as RTTM when the caller and the agent speak, in the calls that have both."""
        self._write(path, render_rttm([Transcript(row.turns, row.call.id) for row in self.calls]))

    def to_pandas(self) -> DataFrame:
        """The columns of the CSV, with numbers and times as such. A DataFrame's index is kept."""
        rows = (
            {name: cell or None for name, cell in zip(self._header, self._cells(row), strict=True)}
            | {"time": row.call.time, "success": row.call.success, "channel": row.channel}
            for row in self.calls
        )
        frame = data_frame(dict.fromkeys(self._header) | _DTYPES, ([*row.values()] for row in rows))
        return with_index_of(self._archive.table, frame)

    def _repr_html_(self) -> str:
        counts = {"call": len(self.calls), "caller": len(self.callers)}
        rows = [self._cells(row)[:_SHOWN_COLUMNS] for row in self.calls]
        return notebook_table(counts, COLUMNS[:_SHOWN_COLUMNS], rows, "caller")

    def _write(self, path: str | PathLike[str], text: str) -> None:
        target = local(path)
        refuse_to_overwrite(self._archive.files, [target])
        write_text(target, TextFile(text))

    @cached_property
    def _kept(self) -> dict[str, str]:
        return kept_columns(self.calls)

    @cached_property
    def _header(self) -> tuple[str, ...]:
        return (*COLUMNS, *self._kept.values())

    @cached_property
    def _number_ids(self) -> Mapping[str, str]:
        """They show which calls share a phone number, and not what it is."""
        numbers = dict.fromkeys(row.call.number for row in self.calls if row.call.number)
        return self._stored_numbers or {each: f"number-{n:04}" for n, each in enumerate(numbers, 1)}

    def _cells(self, row: LinkedCall) -> tuple[str, ...]:
        call, own = row.call, own_cells(row)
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
            own["agent"],
            self._number_ids.get(call.number or "", ""),
            row.name or "",
            row.watch or "",
            *(own.get(key, "") for key in self._kept),
        )


def check_csv_name(path: Path) -> None:
    if path.suffix.lower() in (".xlsx", ".xls", ".json", ".jsonl", ".tsv"):
        raise UsageError(f"the result is CSV, so it cannot be saved as {path}")


def as_sum(weights: Mapping[str, float]) -> str:
    rounded = {name: round(weight, 1) for name, weight in weights.items()}
    terms = " ".join(f"{name} {weight:+z.1f}" for name, weight in rounded.items())
    return terms and f"{terms} = {sum(rounded.values()):+z.1f}"


@dataclass(frozen=True)
class Linking:
    """`scores` compares the rows listed in `scored`, by their places in that list.

    `number_ids` are a store's lasting stand-ins for the phone numbers.
    """

    rows: tuple[LinkedCall, ...]
    voice_model: str
    scored: Sequence[int] = ()
    scores: PairScores | None = None
    number_ids: Mapping[str, str] = field(default_factory=dict)


def caller_id(number: int) -> str:
    return f"caller-{number:04}"


def rows_of(
    unlinked: Sequence[LinkedCall],
    legs: Sequence[Sequence[int]],
    verdicts: Mapping[int, Verdict],
    names: Mapping[int, str] | None = None,
) -> tuple[LinkedCall, ...]:
    """`legs` has the rows of each whole call, in order of time. One of them may have a verdict.

    Without `names`, the groups are numbered in the order of the rows.
    """
    if names is None:
        groups = dict.fromkeys(each.group for _, each in sorted(verdicts.items()))
        names = {group: caller_id(number) for number, group in enumerate(groups, 1)}
    rows, calls = list(unlinked), [row.call for row in unlinked]
    latest: dict[int, tuple[int, Call]] = {}
    for own in legs:
        voiced = [row for row in own if rows[row].speech_s is not None]
        head = (voiced or own)[0]
        if verdict := next((verdicts[row] for row in own if row in verdicts), None):
            for row in voiced:
                rows[row] = _judged(rows[row], verdict, names)
            whole = joined([calls[row] for row in own])
            earlier_head, earlier = latest.get(verdict.group, (head, None))
            if earlier and is_transfer(earlier, whole):
                head, whole = earlier_head, joined([earlier, whole])
            elif earlier and is_callback(earlier, whole):
                rows[head] = replace(rows[head], callback_of=calls[earlier_head].id)
            latest[verdict.group] = head, whole
        for row in set(own) - {head}:
            note = rows[row].note or "the same call as another row"
            rows[row] = replace(rows[row], leg_of=calls[head].id, note=note)
    return tuple(rows)


def unlinked_row(call: Call, outcome: Roles | Skipped) -> LinkedCall:
    if isinstance(outcome, Skipped):
        return LinkedCall(call, note=outcome.note, failed=outcome.failed)
    return LinkedCall(
        call,
        speech_s=outcome.caller.speech_s,
        channel=outcome.caller.channel or None,
        agent=outcome.agent,
        turns=outcome.turns,
    )


def _judged(row: LinkedCall, verdict: Verdict, names: Mapping[int, str]) -> LinkedCall:
    return replace(
        row,
        caller=names[verdict.group],
        probability=None if verdict.probability is None else round(verdict.probability, 3),
        maybe_caller=None if verdict.maybe is None else names[verdict.maybe],
        note="" if verdict.maybe is None else "unsure",
        evidence=verdict.weights,
    )
