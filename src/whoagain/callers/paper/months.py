"""Split an archive into months, and join the months' clusters again (3.1)."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from whoagain.callers.paper.likelihood import (
    Voice,
    above_background,
    log_table,
    mutual_deviations,
    voice_of,
)
from whoagain.callers.paper.linkage import clusters_of
from whoagain.callers.paper.mixture import thinned
from whoagain.errors import UsageError

if TYPE_CHECKING:
    from whoagain.callers.paper.sessions import Session
    from whoagain.callers.paper.settings import PaperSettings
    from whoagain.records import Call, Floats

MAX_CALLS_A_MONTH = 3000
MIN_MEMBERS = 3

_TRAINING_FRAMES = 10_000


def month_of(call: Call) -> str:
    return f"{call.time:%Y-%m}" if call.time else ""


def by_month(calls: Sequence[Call], places: Iterable[int]) -> dict[str, list[int]]:
    months = defaultdict(list)
    for place in places:
        months[month_of(calls[place])].append(place)
    return dict(months)


def check_months(calls: Sequence[Call]) -> None:
    """It needs no audio, so it can refuse before any is decoded."""
    for month, places in by_month(calls, range(len(calls))).items():
        if len(places) > MAX_CALLS_A_MONTH:
            which = f"are in {month}" if month else "have no time, and so count as one month"
            raise UsageError(
                "the paper's method scores every pair of calls, and takes at most "
                f"{MAX_CALLS_A_MONTH:,} a month: {len(places):,} {which}"
            )


def cluster_voice(
    members: Sequence[int],
    sessions: Sequence[Session],
    voices: Mapping[int, Voice],
    background: Floats,
    canonical: float | None,
) -> Voice:
    """Trained on all members, or on the share of them whose models best explain the cluster."""
    if canonical is not None:
        explained = log_table([voices[member] for member in members]).mean(axis=0)
        best = np.argsort(-explained, kind="stable")[: math.ceil(canonical * len(members))]
        members = [members[place] for place in best]
    each = math.ceil(_TRAINING_FRAMES / len(members))
    return voice_of(np.vstack([thinned(sessions[m].cepstra, each) for m in members]), background)


def across_months(
    clusters: Sequence[Sequence[int]],
    voices: Sequence[Voice],
    calls: Sequence[Call],
    settings: PaperSettings,
) -> list[list[int]]:
    """Clusters are linked as calls are, each with a threshold from all the other clusters."""
    scores = mutual_deviations(above_background(voices))
    months = np.array([month_of(calls[cluster[0]]) for cluster in clusters])
    scores[months[:, None] == months] = -np.inf  # their own month has already told them apart
    return [
        [member for place in joined for member in clusters[place]]
        for joined in clusters_of(scores, settings.linkage)
    ]
