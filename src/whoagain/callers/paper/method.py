"""The paper's steps in order, from sessions to callers."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from whoagain.callers.paper.background import background_frames, varied_and_ordinary
from whoagain.callers.paper.likelihood import (
    FEWEST_VOICES,
    above_background,
    is_consecutive,
    mutual_deviations,
    voice_of,
)
from whoagain.callers.paper.linkage import clusters_of
from whoagain.callers.paper.months import (
    MIN_MEMBERS,
    across_months,
    by_month,
    check_months,
    cluster_voice,
    month_of,
)
from whoagain.callers.paper.sessions import Session, session_of
from whoagain.callers.paper.tones import without_sounds
from whoagain.errors import UsageError

if TYPE_CHECKING:
    from whoagain.callers.paper.settings import PaperSettings
    from whoagain.records import Call, Flags, Floats, Integers

__all__ = ["PaperLinks", "Session", "check_months", "link_sessions", "session_of"]

_logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class PaperLinks:
    """One entry a session.

    `groups` numbers the callers from 0, and is -1 where tones and silence were all there was.
    `follows` is whether the caller is that of the session before, by the paper's separate test.
    `scores` is (sessions, sessions), in deviations, and -inf for a session without a voice.
    It is None if the calls span several months, as not every pair is then scored.
    """

    groups: Integers
    follows: Flags
    speech_s: Floats
    scores: Floats | None


def link_sessions(
    sessions: Sequence[Session],
    calls: Sequence[Call],
    settings: PaperSettings,
    ignore: Sequence[Floats] = (),
) -> PaperLinks:
    """`ignore` holds mono samples of sounds to remove as keypad tones are."""
    check_months(calls)
    count = len(calls)
    # All work goes in the order of the ids, so that the order of the calls cannot sway it.
    order = sorted(range(count), key=lambda place: calls[place].id)
    cleaned = without_sounds([sessions[place] for place in order], ignore)
    sessions = [cleaned[rank] for rank in np.argsort(order)]
    heard = [place for place in order if sessions[place].turns]
    named = _named_sessions(settings.background, sessions, calls)

    groups, follows = np.full(count, -1), np.zeros(count, bool)
    speech_s = np.array([session.speech_s for session in sessions])
    scores = np.full((count, count), -np.inf) if len(set(map(month_of, calls))) <= 1 else None
    if not heard:
        return PaperLinks(groups, follows, speech_s, scores)

    background = background_frames(named or varied_and_ordinary([sessions[p] for p in heard]))
    voices = {place: voice_of(sessions[place].cepstra, background) for place in heard}
    for place in heard:
        follows[place] = place - 1 in voices and is_consecutive(voices[place - 1], voices[place])

    months = by_month(calls, heard)
    clusters: list[list[int]] = []
    for places in months.values():
        mutual = mutual_deviations(above_background([voices[place] for place in places]))
        clusters += [[places[m] for m in found] for found in clusters_of(mutual, settings.linkage)]
        if scores is not None:
            scores[np.ix_(places, places)] = mutual

    large = [cluster for cluster in clusters if len(cluster) >= MIN_MEMBERS]
    _warn_if_too_few([len(places) for places in months.values()], len(large))
    if len(months) > 1 and len(large) >= FEWEST_VOICES:
        pooled = [cluster_voice(c, sessions, voices, background, settings.canonical) for c in large]
        clusters = [cluster for cluster in clusters if len(cluster) < MIN_MEMBERS]
        clusters += across_months(large, pooled, calls, settings)

    for number, cluster in enumerate(sorted(clusters, key=min)):
        groups[cluster] = number
    return PaperLinks(groups, follows, speech_s, scores)


def _named_sessions(
    ids: Sequence[str], sessions: Sequence[Session], calls: Sequence[Call]
) -> list[Session]:
    by_id = {call.id: session for call, session in zip(calls, sessions, strict=True)}
    for name in ids:
        if name not in by_id:
            raise UsageError(f"the background call {name!r} is not among the usable calls")
        if not by_id[name].turns:
            raise UsageError(f"the background call {name!r} holds only tones and silence")
    return [by_id[name] for name in sorted(set(ids))]


def _warn_if_too_few(month_sizes: Sequence[int], large_clusters: int) -> None:
    small = sum(size < FEWEST_VOICES for size in month_sizes)
    causes = []
    if len(month_sizes) == 1 and small:
        causes.append(f"no calls are linked, as only {month_sizes[0]} can be compared")
    elif small:
        causes.append(f"no calls are linked in {small} of the {len(month_sizes)} months")
    if len(month_sizes) > 1 and large_clusters < FEWEST_VOICES:
        causes.append(
            f"months are not joined, as their clusters of {MIN_MEMBERS} or more calls "
            f"number only {large_clusters}"
        )
    if causes:
        _logger.warning(
            "the paper's threshold of four deviations cannot be reached among fewer than %d: %s",
            FEWEST_VOICES,
            "; ".join(causes),
        )
