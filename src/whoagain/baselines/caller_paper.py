"""The repeat-caller paper's clustering: by compatible pairs (2.2.2), month by month (3.1)."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse.csgraph import connected_components

from whoagain.arrays import Flags, Floats, Integers
from whoagain.baselines.gmm import (
    DEVIATIONS,
    FEWEST_VOICES,
    Voice,
    above_background,
    is_consecutive,
    log_table,
    mutual_deviations,
    thinned,
    voice_of,
)
from whoagain.baselines.sessions import (
    Session,
    background_frames,
    varied_and_ordinary,
    without_sounds,
)
from whoagain.baselines.settings import PaperSettings
from whoagain.errors import UsageError
from whoagain.records import Call

MAX_CALLS_A_MONTH = 3000
MIN_MEMBERS = 3

_TRAINING_FRAMES = 10_000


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
    voiced = [place for place in order if sessions[place].turns]
    named = _named_sessions(settings.background, sessions, calls)

    groups, follows = np.full(count, -1), np.zeros(count, bool)
    speech_s = np.array([session.speech_s for session in sessions])
    scores = np.full((count, count), -np.inf) if len(set(map(month_of, calls))) <= 1 else None
    if not voiced:
        return PaperLinks(groups, follows, speech_s, scores)

    background = background_frames(named or varied_and_ordinary([sessions[p] for p in voiced]))
    voices = {place: voice_of(sessions[place].cepstra, background) for place in voiced}
    for place in voiced:
        follows[place] = place - 1 in voices and is_consecutive(voices[place - 1], voices[place])

    months = by_month(calls, voiced)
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


def clusters_of(scores: Floats, linkage: Literal["single", "half"]) -> list[Integers]:
    """The members of each cluster, from symmetric standard scores."""
    links = scores > DEVIATIONS
    if linkage == "single":
        labels = connected_components(links, directed=False)[1]
    else:
        labels = _by_half(scores, links)
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _by_half(scores: Floats, links: Flags) -> Integers:
    """The strongest links go first, and a refused one is tried again once clusters have grown."""
    pairs = np.argwhere(np.triu(links, 1))
    pairs = pairs[np.argsort(-scores[pairs[:, 0], pairs[:, 1]], kind="stable")]
    labels = np.arange(len(links))
    merged = True
    while merged:
        merged = False
        for one, other in pairs:
            first, second = labels == labels[one], labels == labels[other]
            if not first[other] and _may_merge(links[np.ix_(first, second)]):
                labels[second] = labels[one]
                merged = True
    return labels


def _may_merge(between: Flags) -> bool:
    """Each member of the smaller cluster must link to half of the larger."""
    return any(
        side.shape[0] <= side.shape[1] and side.mean(axis=1).min() >= 0.5
        for side in (between, between.T)
    )
