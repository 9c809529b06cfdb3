"""Turn verdicts on whole calls into one row for each row of the input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from whoagain.callers.legs import is_callback, is_transfer, joined
from whoagain.callers.recordings import Skipped
from whoagain.callers.result import LinkedCall

if TYPE_CHECKING:
    from whoagain.callers.verdicts import Verdict
    from whoagain.cluster.link import PairScores
    from whoagain.records import Call, Utterance


@dataclass(frozen=True)
class Voiced:
    speech_s: float
    channel: int | None
    agent: str | None = None
    turns: tuple[Utterance, ...] = ()


@dataclass(frozen=True)
class Linking:
    """`scores` compares the rows listed in `scored`, by their places in that list."""

    rows: tuple[LinkedCall, ...]
    voice_model: str
    scored: Sequence[int] = ()
    scores: PairScores | None = None


def caller_id(number: int) -> str:
    return f"caller-{number:04}"


def rows_of(
    calls: Sequence[Call],
    outcomes: Sequence[Voiced | Skipped],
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
    rows = [_row(call, outcome) for call, outcome in zip(calls, outcomes, strict=True)]
    latest: dict[int, tuple[int, Call]] = {}
    for own in legs:
        voiced = [row for row in own if isinstance(outcomes[row], Voiced)]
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


def _row(call: Call, outcome: Voiced | Skipped) -> LinkedCall:
    if isinstance(outcome, Skipped):
        return LinkedCall(call, note=outcome.note, failed=outcome.failed)
    return LinkedCall(
        call,
        speech_s=outcome.speech_s,
        channel=outcome.channel or None,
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
