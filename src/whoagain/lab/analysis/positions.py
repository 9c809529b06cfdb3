"""Figure 2: how the error of a pair's score grows with the distance between its utterances."""

from __future__ import annotations

from collections.abc import Sequence
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from whoagain.lab.scored import Scored

if TYPE_CHECKING:
    from whoagain.records import Floats


def errors_by_position(scored: Sequence[Scored]) -> Floats:
    """(utterances, utterances): the mean absolute gap between a pair's score and the truth."""
    gaps = [
        np.abs(each.scores.windows[0].same - (each.truth[:, None] == each.truth)) for each in scored
    ]
    errors: Floats = np.mean(gaps, axis=0)
    return errors


def heatmap(errors: Floats, title: str) -> bytes:
    """A PNG. The diagonal is left blank, since an utterance is never scored against itself."""
    size = len(errors)
    shown = np.where(np.eye(size, dtype=bool), np.nan, errors)
    figure = Figure((5.6, 4.6), dpi=110, layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(shown, cmap="Blues", extent=(0.5, size + 0.5, size + 0.5, 0.5))
    dark = 0.4 * np.nanmin(shown) + 0.6 * np.nanmax(shown)
    for row, column in np.argwhere(~np.isnan(shown)):
        colour = "white" if shown[row, column] > dark else "black"
        text = f"{shown[row, column]:.2f}".removeprefix("0")
        axes.text(column + 1, row + 1, text, color=colour, ha="center", va="center", size=8)
    ticks = range(1, size + 1)
    axes.set(xticks=ticks, yticks=ticks, xlabel="Utterance", ylabel="Utterance")
    axes.set_title(title, parse_math=False)
    figure.colorbar(image, label="Mean error of the pair score")
    file = BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()
