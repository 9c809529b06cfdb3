"""Which of a container's audio tracks are parties, and which repeat or replace the others."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from av.stream import Disposition
from scipy.ndimage import maximum_filter1d

from whoagain.arrays import Flags, Floats
from whoagain.parameters import TRACKS

if TYPE_CHECKING:
    from av import AudioStream

_ALTERNATIVE = (
    Disposition.dub
    | Disposition.comment
    | Disposition.karaoke
    | Disposition.hearing_impaired
    | Disposition.visual_impaired
    | Disposition.clean_effects
    | Disposition.descriptions
)
_ALTERNATIVE_TITLE = re.compile(r"commentary|audio.descri|descriptive", re.IGNORECASE)


def by_tags(streams: Sequence[AudioStream]) -> list[int]:
    """The places of the main track, and of those that are no alternative to it."""
    plain = [n for n, each in enumerate(streams) if not _is_alternative(each)] or [0]
    main = next((n for n in plain if streams[n].disposition & Disposition.default), plain[0])
    if _is_surround(streams[main]):
        return [main]
    language = _language(streams[main]) or next(
        filter(None, (_language(streams[n]) for n in plain)), ""
    )
    return [
        n for n in plain if _language(streams[n]) in ("", language) and not _is_surround(streams[n])
    ]


def _is_alternative(stream: AudioStream) -> bool:
    tags = {key.lower(): value for key, value in stream.metadata.items()}
    title = " ".join(tags.get(key, "") for key in ("title", "name", "handler_name"))
    return bool(stream.disposition & _ALTERNATIVE or _ALTERNATIVE_TITLE.search(title))


def _is_surround(stream: AudioStream) -> bool:
    """Such a track is a whole programme, and not one party."""
    return stream.codec_context is not None and stream.codec_context.channels > 2


def _language(stream: AudioStream) -> str:
    return "" if stream.language in (None, "und") else str(stream.language)


def by_sound(powers: Floats) -> list[int]:
    """The rows of (tracks, windows) that are left without silence, copies and mixes.

    Levels are compared and not samples, since each codec has its own delay and noise.
    """
    kept = [n for n, own in enumerate(powers) if own.max() > TRACKS.silent_power] or [0]
    for is_spare in (_is_copy, _is_mix, _is_part):
        for track in kept[::-1]:
            others = [n for n in kept if n != track]
            if others and is_spare(powers[track], powers[others]):
                kept = others
    return kept


def _is_copy(own: Floats, others: Floats) -> bool:
    """Of two copies, a much louder one is the better one to keep."""
    return any(
        own.sum() <= TRACKS.louder_power * each.sum() and _is_mix(own, each[None])
        for each in others
    )


def _is_mix(own: Floats, others: Floats) -> bool:
    from scipy.optimize import nnls  # slow to import

    # Errors are relative, or the loudest party alone would decide the gains.
    scale = own + TRACKS.active_power * own.max()
    mix = nnls((others / scale).T, own / scale)[0] @ others
    return _follows(own, mix, TRACKS.mix_share) and _follows(mix, own, TRACKS.mix_share)


def _is_part(own: Floats, others: Floats) -> bool:
    """A microphone's track, beside a mix of it with parties that have no track of their own."""
    active = _is_active(own)
    gains = np.median(others[:, active] / own[active], axis=1)
    return any(
        gain * TRACKS.louder_power >= 1 and _follows(gain * own, each, TRACKS.part_share)
        for gain, each in zip(gains, others, strict=True)
    )


def _follows(own: Floats, other: Floats, share: float) -> bool:
    """Whether `other` has the level of `own` in that share of its sound, and lacks none of it."""
    active = _is_active(own)
    near = np.maximum(own, other) < TRACKS.same_power * np.minimum(own, other)
    missing = active & (own > TRACKS.louder_power * maximum_filter1d(other, 3))
    return bool(
        near[active].sum() > share * active.sum()
        and missing.sum() <= TRACKS.missing_share * active.sum()
    )


def _is_active(powers: Floats) -> Flags:
    active: Flags = powers > TRACKS.active_power * powers.max()
    return active
