"""Measure linking against a call table's column of true speakers."""

import io
import logging
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from whoagain.arrays import Integers
from whoagain.errors import InputError
from whoagain.formats.calls import calls_in_table
from whoagain.lab import metrics
from whoagain.lab.metrics import (
    calibration_error,
    markdown_table,
    numbered,
    pair_counts,
    speakers_in_groups,
)
from whoagain.linking.result import LinkedCall, Linking
from whoagain.records import Call
from whoagain.runtime.files import write_bytes

Figures = dict[str, float | None]

LARGE_GROUP = 3

_SPEAKER_COLUMNS = ("speaker", "speakerid", "truespeaker")
_SPLIT_NAMES = {"train": ("train",), "valid": ("valid", "dev"), "test": ("test", "eval")}
_SCORED_CALLS = 3000


_BANDS = {"3 or 4": (LARGE_GROUP, 4), "5 to 9": (5, 9), "10 or more": (10, np.inf)}

_logger = logging.getLogger(__name__)


def known_calls(table: Path, split: str) -> list[tuple[Call, str]]:
    """Each call of `split` with its true speaker; every call for "all", or without splits."""
    known = []
    for call, row in calls_in_table(table):
        speaker = next((row.cells[key] for key in _SPEAKER_COLUMNS if key in row.cells), "")
        own = row.cells.get("split", split).casefold()
        if speaker and (split == "all" or own in _SPLIT_NAMES[split]):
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


def write_cluster_quality(
    folder: Path, name: str, methods: Mapping[str, tuple[Integers, Integers]]
) -> Path:
    """`methods` has the true and the predicted labels under each method's name."""
    rows, curves = [], {}
    for method, (true, predicted) in methods.items():
        sizes, people = np.bincount(predicted), speakers_in_groups(true, predicted)
        for band, (least, most) in _BANDS.items():
            within = people[(sizes >= least) & (sizes <= most)]
            share = f"{np.mean(within == 1):.0%}" if len(within) else ""
            rows.append(
                {"Method": method, "Calls": band, "Clusters": str(len(within)), "One person": share}
            )
        shown = np.unique(sizes[sizes >= LARGE_GROUP]).tolist()
        curves[method] = {size: float(people[sizes == size].mean()) for size in shown}
    page = folder / f"{name}-clusters.md"
    write_bytes(page, markdown_table(rows).encode())
    if find_spec("matplotlib"):
        write_bytes(page.with_suffix(".png"), _plot(curves))
    else:
        _logger.warning("the table has no plot beside it; for that, pip install matplotlib")
    return page


def _plot(curves: Mapping[str, Mapping[int, float]]) -> bytes:
    """A PNG of the mean number of people in a cluster, by method and the cluster's size."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(6, 3.2), layout="constrained")
    axes = figure.subplots()
    for method, curve in curves.items():
        axes.plot([*curve], [*curve.values()], "o-", label=method)
    axes.set(xlabel="Calls in the cluster", ylabel="People in it, on average")
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()
