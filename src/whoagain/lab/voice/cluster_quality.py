"""The repeat-caller paper's Table 1 and Figure 1: how many people a cluster holds, by its size."""

from __future__ import annotations

import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from whoagain.lab.metrics import markdown_table, speakers_in_groups
from whoagain.lab.voice.evaluation import LARGE_GROUP
from whoagain.runtime.files import write_bytes

if TYPE_CHECKING:
    from whoagain.records import Integers

_BANDS = {"3 or 4": (LARGE_GROUP, 4), "5 to 9": (5, 9), "10 or more": (10, np.inf)}


def write_cluster_quality(
    folder: Path, name: str, methods: Mapping[str, tuple[Integers, Integers]]
) -> Path:
    """`methods` has the true and the predicted labels under each method's name."""
    figure = Figure(figsize=(6, 3.2), layout="constrained")
    axes = figure.subplots()
    rows = []
    for method, (true, predicted) in methods.items():
        sizes, people = np.bincount(predicted), speakers_in_groups(true, predicted)
        for band, (least, most) in _BANDS.items():
            within = people[(sizes >= least) & (sizes <= most)]
            share = f"{np.mean(within == 1):.0%}" if len(within) else ""
            rows.append(
                {"Method": method, "Calls": band, "Clusters": str(len(within)), "One person": share}
            )
        shown = np.unique(sizes[sizes >= LARGE_GROUP])
        axes.plot(shown, [people[sizes == size].mean() for size in shown], "o-", label=method)
    axes.set(xlabel="Calls in the cluster", ylabel="People in it, on average")
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    write_bytes(folder / f"{name}-clusters.png", picture.getvalue())
    page = folder / f"{name}-clusters.md"
    write_bytes(page, markdown_table(rows).encode())
    return page
