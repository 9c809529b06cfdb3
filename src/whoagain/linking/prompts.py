"""Tell prompts and announcements, which nobody said in the call, from copies of a whole call.

Both are audio that repeats. A prompt is what two calls share while each also has other speech.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from whoagain.audio.fingerprints import Fingerprint, FingerprintMatch, find_matches
from whoagain.audio.frontend import Track
from whoagain.audio.vad import FRAME_S

if TYPE_CHECKING:
    from whoagain.records import Flags

_OTHER_SPEECH_S = 1.0
_MISSED_SHARE = 0.03  # of a long replay, whose faint parts leave no landmarks
_SPREAD_ROUNDS = 4


@dataclass(frozen=True)
class Repeats:
    """`tracks` have lost their prompts. Each pair of `copies` is one recording saved twice.

    `unshared_s` is the speech of each track that is found nowhere else.
    """

    tracks: list[Track]
    copies: list[tuple[int, int]]
    unshared_s: list[float]


def find_repeats(tracks: Sequence[Track], ignored: Sequence[Fingerprint] = ()) -> Repeats:
    """`ignored` are sounds that the user knows to be recordings."""
    prompts = [np.zeros(len(track.speech), bool) for track in tracks]
    shared: dict[tuple[int, int], list[FingerprintMatch]] = defaultdict(list)
    for replay in find_matches([*ignored, *(track.fingerprint for track in tracks)], len(ignored)):
        first, second = replay.first - len(ignored), replay.second - len(ignored)
        if first < 0:
            prompts[second][replay.reversed().frames] = True
        elif tracks[first].path != tracks[second].path:
            shared[first, second].append(replay)
            shared[second, first].append(replay.reversed())

    has_more = {pair: _has_other_speech(tracks[pair[0]], found) for pair, found in shared.items()}
    for (track, other), found in shared.items():
        if has_more[track, other] and has_more[other, track]:
            for replay in found:
                prompts[track][replay.frames] = True
    # A call that holds nothing but a prompt learns so from the calls that it matches.
    for _ in range(_SPREAD_ROUNDS):
        for (track, other), found in shared.items():
            if not has_more[track, other]:
                for replay in found:
                    _copy_flags(prompts[other], prompts[track], replay)
    kept = [track.without(flags) for track, flags in zip(tracks, prompts, strict=True)]
    alike = [(a, b) for a, b in shared if a < b and not has_more[a, b] and not has_more[b, a]]
    copies = [pair for pair in alike if kept[pair[0]].speech_s >= _OTHER_SPEECH_S]
    unshared = [track.speech.copy() for track in kept]
    for (track, _), found in shared.items():
        for replay in found:
            unshared[track][replay.frames] = False
    return Repeats(kept, copies, [float(flags.sum()) * FRAME_S for flags in unshared])


def _has_other_speech(track: Track, found: Sequence[FingerprintMatch]) -> bool:
    """Beside the longest replay, and those in step with it: a copy has one offset throughout."""
    longest = max(found, key=lambda replay: replay.stop - replay.start)
    rest = track.speech.copy()
    for replay in found:
        if abs(replay.shift - longest.shift) <= 1:
            rest[replay.frames] = False
    return bool(rest.sum() * FRAME_S >= max(_OTHER_SPEECH_S, _MISSED_SHARE * track.speech_s))


def _copy_flags(source: Flags, target: Flags, replay: FingerprintMatch) -> None:
    frames = np.arange(
        max(replay.start, 0, -replay.shift),
        min(replay.stop, len(target), len(source) - replay.shift),
    )
    target[frames] |= source[frames + replay.shift]
