"""Choose the background cluster, which the paper's authors picked by ear (2.2.3)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from whoagain.callers.paper.mixture import thinned

if TYPE_CHECKING:
    from whoagain.callers.paper.sessions import Session
    from whoagain.records import Floats

BACKGROUND_CALLS = 10
_ORDINARY_SHARE = 0.75
_FRAMES = 3000


def background_frames(sessions: Sequence[Session]) -> Floats:
    each = max(1, _FRAMES // len(sessions))
    return np.vstack([thinned(session.cepstra, each) for session in sessions])


def varied_and_ordinary(sessions: Sequence[Session]) -> list[Session]:
    """Set the oddest calls aside, then keep taking the one least like those already taken."""
    if len(sessions) <= BACKGROUND_CALLS:
        return list(sessions)
    voices = (session.cepstra for session in sessions)
    shapes = np.array([np.hstack([frames.mean(axis=0), frames.std(axis=0)]) for frames in voices])
    shapes = (shapes - np.median(shapes, axis=0)) / (shapes.std(axis=0) + 1e-6)
    count = max(BACKGROUND_CALLS, int(_ORDINARY_SHARE * len(sessions)))
    ordinary = np.argsort(np.linalg.norm(shapes, axis=1), kind="stable")[:count]
    distances = np.full(count, np.inf)
    chosen = []
    for _ in range(BACKGROUND_CALLS):
        place = int(distances.argmax())
        chosen.append(int(ordinary[place]))
        to_newest = np.linalg.norm(shapes[ordinary] - shapes[chosen[-1]], axis=1)
        distances = np.minimum(distances, to_newest)
        distances[place] = -1
    return [sessions[place] for place in chosen]
