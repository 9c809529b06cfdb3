"""Measure linking against a call table's column of true speakers."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from whoagain.errors import InputError
from whoagain.formats.calls import calls_in_table
from whoagain.lab import metrics
from whoagain.lab.metrics import calibration_error, numbered, pair_counts

if TYPE_CHECKING:
    from whoagain.linking.result import LinkedCall, Linking
    from whoagain.records import Call, Integers

Figures = dict[str, float | None]

LARGE_GROUP = 3

_SPEAKER_COLUMNS = ("speaker", "speakerid", "truespeaker")
_SPLIT_NAMES = {"train": ("train",), "valid": ("valid", "dev"), "test": ("test", "eval")}
_SCORED_CALLS = 3000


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


def labels(rows: Sequence[LinkedCall], speakers: Sequence[str]) -> tuple[Integers, Integers]:
    """True and predicted. A skipped call is a caller of its own, so skipping costs recall."""
    return numbered(speakers), numbered(row.caller or index for index, row in enumerate(rows))


def link_figures(rows: Sequence[LinkedCall], speakers: Sequence[str]) -> Figures:
    true, predicted = labels(rows, speakers)
    pairs = pair_counts(true, predicted)
    precision, recall = metrics.b_cubed(true, predicted)
    people = metrics.speakers_in_groups(true, predicted)[np.bincount(predicted) >= LARGE_GROUP]
    stated = np.array([np.nan if row.probability is None else row.probability for row in rows])
    judged, right = ~np.isnan(stated), metrics.is_well_placed(true, predicted)
    return {
        "calls": len(rows),
        "skipped": sum(row.caller is None for row in rows),
        "unsure": sum(row.maybe_caller is not None for row in rows),
        "f1": pairs.f1,
        "precision": pairs.precision,
        "recall": pairs.recall,
        "b_cubed_precision": precision,
        "b_cubed_recall": recall,
        "pure_groups": float(np.mean(people == 1)) if len(people) else None,
        "false_link_rate": metrics.false_links(true, predicted) / (int(true.max()) + 1),
        "calibration_error": calibration_error(stated[judged], right[judged])
        if judged.any()
        else None,
    }


def pair_figures(linking: Linking, speakers: Sequence[str], calibrated: bool) -> Figures:
    """Of the scores before any clustering. Only log likelihood ratios are `calibrated`."""
    if not linking.scores:
        return {}
    places = np.arange(0, len(linking.scored), len(linking.scored) // _SCORED_CALLS + 1)
    true = numbered(speakers[linking.scored[place]] for place in places.tolist())
    pairs = np.triu_indices(len(places), 1)
    values, same = linking.scores(places, places)[pairs], (true[:, None] == true)[pairs]
    return {
        "equal_error_rate": metrics.equal_error_rate(values, same),
        "cllr": metrics.log_ratio_cost(values, same) if calibrated else None,
    }
