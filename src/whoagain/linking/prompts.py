"""Scan a batch of calls, and tell prompts and announcements from copies of a whole call.

Both are audio that repeats. A prompt is what two calls share while each also has other speech.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from scipy.ndimage import find_objects, label

from whoagain.arrays import Flags
from whoagain.audio.fingerprints import Fingerprint, FingerprintMatch, find_matches
from whoagain.audio.frontend import NO_SOUND, Recording, Track, scan
from whoagain.audio.vad import FRAME_S
from whoagain.errors import InputError
from whoagain.linking.calls import CallFile
from whoagain.parameters import FINGERPRINTS, PROMPTS
from whoagain.records import Skipped
from whoagain.runtime.executors import KILLED, in_order


@dataclass(frozen=True)
class KnownPrompts:
    """Sounds that the user has `ignored`, and examples that were `learned` from earlier calls.

    The `expiring` examples are still used, but their prompts need new ones.
    """

    ignored: Sequence[Fingerprint] = ()
    learned: Sequence[Fingerprint] = ()
    expiring: Sequence[Fingerprint] = ()

    @property
    def every(self) -> list[Fingerprint]:
        return [*self.ignored, *self.learned, *self.expiring]

    def found_in(self, fingerprint: Fingerprint, frames: int) -> Flags:
        flags = np.zeros(frames, bool)
        for _, _, match in _replays(self.every, [fingerprint]):
            flags[match] = True
        return flags


@dataclass(frozen=True)
class ScannedBatch:
    scanned: dict[CallFile, Recording | Skipped]
    known: KnownPrompts

    @classmethod
    def of(
        cls,
        files: Sequence[CallFile],
        known: KnownPrompts,
        pool: Executor,
        opening_s: float = np.inf,
        step: Callable[[], None] = lambda: None,
    ) -> ScannedBatch:
        # A worker has a working folder of its own.
        anywhere = [replace(each, path=each.path.absolute()) for each in files]
        found = in_order(pool, partial(_scan, opening_s=opening_s), anywhere, step)
        lost = Skipped(KILLED, failed=True)
        return cls({file: own or lost for file, own in zip(files, found, strict=True)}, known)

    def completed(self, files: Iterable[CallFile], pool: Executor) -> ScannedBatch:
        """With these files scanned past their openings."""
        if not (again := [file for file in files if self.readable[file].is_partial]):
            return self
        return replace(self, scanned=self.scanned | self.of(again, self.known, pool).scanned)

    @cached_property
    def readable(self) -> dict[CallFile, Recording]:
        return {file: own for file, own in self.scanned.items() if isinstance(own, Recording)}

    @cached_property
    def without_prompts(self) -> dict[CallFile, Recording]:
        kept = iter(self._repeats.tracks)
        return {
            file: replace(own, tracks=tuple(next(kept) for _ in own.tracks))
            for file, own in self.readable.items()
        }

    def with_less_own_speech(self, than_s: float) -> list[CallFile]:
        """The files with a track that has less speech that no other call has too."""
        pairs = zip(self._owners, self._repeats.unshared_s, strict=True)
        return [file for file, own_s in pairs if own_s < than_s]

    def prompts_s(self) -> list[float]:
        """For each file that has prompts, their length."""
        before, after = self.readable, self.without_prompts
        frames = (before[file].speech.sum() - after[file].speech.sum() for file in before)
        return [float(count) * FRAME_S for count in frames if count]

    def new_examples(self) -> list[tuple[CallFile, Fingerprint]]:
        """Of the prompts that have too few. Lines differ, so one example would miss some calls."""
        tracks = (track for own in self.readable.values() for track in own.tracks)
        # Without their margins, which may hold the caller's words.
        margin = FINGERPRINTS.margin_frames
        pieces = [
            (
                file,
                track.fingerprint.cut(run.start + margin * (run.start > 0), run.stop - 2 * margin),
            )
            for file, track, flags in zip(self._owners, tracks, self._repeats.prompts, strict=True)
            for (run,) in find_objects(label(flags)[0])
        ]
        return [pieces[n] for n in _fewest_examples([each for _, each in pieces], self.known)]

    def copies(self) -> list[tuple[CallFile, CallFile]]:
        """All tracks must be copies, since a machine's side can be the same in two calls."""
        owners, tracks = self._owners, self._repeats.tracks
        spoken = Counter(
            file
            for file, own in zip(owners, tracks, strict=True)
            if own.speech_s >= PROMPTS.other_speech_s
        )
        alike = Counter((owners[first], owners[second]) for first, second in self._repeats.copies)
        return [(a, b) for (a, b), sides in alike.items() if sides >= max(spoken[a], spoken[b])]

    @cached_property
    def _owners(self) -> list[CallFile]:
        return [file for file, own in self.readable.items() for _ in own.tracks]

    @cached_property
    def _repeats(self) -> Repeats:
        tracks = [track for own in self.readable.values() for track in own.tracks]
        return find_repeats(tracks, [file.path for file in self._owners], self.known.every)


def _scan(file: CallFile, opening_s: float) -> Recording | Skipped:
    try:
        return scan(
            file.path,
            file.channel,
            most_s=PROMPTS.max_scanned_s,
            opening_s=opening_s,
            fingerprints=True,
        )
    except InputError as error:
        # For a call that nobody answered, Asterisk leaves a header and nothing more.
        return Skipped("no speech") if error.cause == NO_SOUND else Skipped(error.cause, True)


@dataclass(frozen=True)
class Repeats:
    """`tracks` have lost their `prompts`. Each pair of `copies` is one recording saved twice.

    `unshared_s` is the speech of each track that is found nowhere else.
    """

    tracks: list[Track]
    prompts: list[Flags]
    copies: list[tuple[int, int]]
    unshared_s: list[float]


def find_repeats(
    tracks: Sequence[Track], paths: Sequence[Path], ignored: Sequence[Fingerprint]
) -> Repeats:
    prompts = [np.zeros(len(track.speech), bool) for track in tracks]
    shared: dict[tuple[int, int], list[FingerprintMatch]] = defaultdict(list)
    for match in find_matches([*ignored, *(track.fingerprint for track in tracks)], len(ignored)):
        first, second = match.first - len(ignored), match.second - len(ignored)
        if first < 0:
            prompts[second][match.reversed().frames] = True
        elif paths[first] != paths[second]:
            shared[first, second].append(match)
            shared[second, first].append(match.reversed())

    has_more = {pair: _has_other_speech(tracks[pair[0]], found) for pair, found in shared.items()}
    for (track, other), found in shared.items():
        if has_more[track, other] and has_more[other, track]:
            for match in found:
                prompts[track][match.frames] = True
    # A call that holds nothing but a prompt learns so from the calls that it matches.
    for _ in range(PROMPTS.spread_rounds):
        for (track, other), found in shared.items():
            if not has_more[track, other]:
                for match in found:
                    _copy_flags(prompts[other], prompts[track], match)
    kept = [track.without(flags) for track, flags in zip(tracks, prompts, strict=True)]
    alike = [(a, b) for a, b in shared if a < b and not has_more[a, b] and not has_more[b, a]]
    copies = [pair for pair in alike if kept[pair[0]].speech_s >= PROMPTS.other_speech_s]
    unshared = [track.speech.copy() for track in kept]
    for (track, _), found in shared.items():
        for match in found:
            unshared[track][match.frames] = False
    return Repeats(kept, prompts, copies, [float(flags.sum()) * FRAME_S for flags in unshared])


def _has_other_speech(track: Track, found: Sequence[FingerprintMatch]) -> bool:
    """Beside the longest replay, and those in step with it: a copy has one offset throughout."""
    longest = max(found, key=lambda match: match.stop - match.start)
    rest = track.speech.copy()
    for match in found:
        if abs(match.shift - longest.shift) <= 1:
            rest[match.frames] = False
    return bool(
        rest.sum() * FRAME_S >= max(PROMPTS.other_speech_s, PROMPTS.missed_share * track.speech_s)
    )


def _copy_flags(source: Flags, target: Flags, match: FingerprintMatch) -> None:
    frames = np.arange(
        max(match.start, 0, -match.shift),
        min(match.stop, len(target), len(source) - match.shift),
    )
    target[frames] |= source[frames + match.shift]


def _replays(
    examples: Sequence[Fingerprint], tracks: Sequence[Fingerprint]
) -> Iterator[tuple[int, int, slice]]:
    """Which example, in which track, and at which frames of it."""
    if examples and tracks:
        for match in find_matches([*examples, *tracks], len(examples)):
            if match.first < len(examples):
                yield match.first, match.second - len(examples), match.reversed().frames


def _fewest_examples(pieces: Sequence[Fingerprint], known: KnownPrompts) -> list[int]:
    """Greedy set cover: each time, the piece with the most frames that lack examples."""
    lacking = {n: np.zeros(each.frames.max(initial=0) + 1, int) for n, each in enumerate(pieces)}
    for n, own in lacking.items():
        own[pieces[n].frames] = PROMPTS.examples
    least = {
        n: max(PROMPTS.min_example_frames, PROMPTS.min_new_share * np.count_nonzero(own))
        for n, own in lacking.items()
    }

    def cover(examples: Sequence[Fingerprint], worth: int) -> None:
        left, covered = [*lacking], dict[tuple[int, int], Flags]()
        for example, place, frames in _replays(examples, [pieces[n] for n in left]):
            n = left[place]
            covered.setdefault((example, n), np.zeros(len(lacking[n]), bool))[frames] = True
        for (_, n), flags in covered.items():
            lacking[n] -= worth * flags
        for n in left:
            if (lacking[n] > 0).sum() < least[n]:
                del lacking[n]

    cover(known.ignored, PROMPTS.examples)
    cover(known.learned, 1)
    chosen: list[int] = []
    while lacking and len(chosen) < PROMPTS.max_new_examples:
        chosen.append(max(lacking, key=lambda n: lacking[n].clip(0).sum()))
        del lacking[chosen[-1]]
        cover([pieces[chosen[-1]]], 1)
    return chosen
