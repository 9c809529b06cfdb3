"""Measure linking against a call table's column of true speakers."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from whoagain.callers.api import LinkedCall
from whoagain.errors import InputError
from whoagain.formats.calls import calls_in_table
from whoagain.lab.metrics import numbered, pair_counts
from whoagain.records import Call

_SPEAKER_COLUMNS = ("speaker", "speakerid", "truespeaker")
_SPLIT_NAMES = {"train": ("train",), "valid": ("valid", "dev"), "test": ("test", "eval")}
_LARGE_GROUP = 3


def known_calls(table: Path, split: str) -> list[tuple[Call, str]]:
    """Each call of `split` with its true speaker; every call if the table has no splits."""
    known = []
    for call, row in calls_in_table(table):
        speaker = next((row.cells[key] for key in _SPEAKER_COLUMNS if key in row.cells), "")
        if speaker and row.cells.get("split", split).casefold() in _SPLIT_NAMES[split]:
            known.append((call, speaker))
    if not known:
        raise InputError(table, f'no call of the {split} split has a true "speaker"')
    return known


def link_figures(rows: Sequence[LinkedCall], speakers: Sequence[str]) -> dict[str, float | None]:
    """A skipped call counts as a caller of its own, so skipping costs recall."""
    callers = [row.caller or index for index, row in enumerate(rows)]
    pairs = pair_counts(numbered(speakers), numbered(callers))
    groups = defaultdict(list)
    for caller, speaker in zip(callers, speakers, strict=True):
        groups[caller].append(speaker)
    pure = [len(set(group)) == 1 for group in groups.values() if len(group) >= _LARGE_GROUP]
    return {
        "calls": len(rows),
        "skipped": sum(row.caller is None for row in rows),
        "f1": pairs.f1,
        "precision": pairs.precision,
        "recall": pairs.recall,
        "pure_groups": sum(pure) / len(pure) if pure else None,
    }
