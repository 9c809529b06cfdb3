"""Make a voiceprint of each side of each recording, from what was really said in the call."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import compress
from pathlib import Path

from whoagain.callers.options import MIX, Mono
from whoagain.callers.parties import Phrases, spans_s
from whoagain.callers.prompts import Repeats, find_repeats
from whoagain.callers.recordings import Progress, Recording, Skipped
from whoagain.callers.tracks import Track, landmarks_of, tracks_of
from whoagain.callers.transcribed import transcribed_parties
from whoagain.errors import InputError
from whoagain.formats.audio import SAMPLE_RATE_HZ
from whoagain.records import Voiceprint
from whoagain.signals.pools import KILLED, in_order
from whoagain.signals.runtime import Device
from whoagain.signals.voice.encoders import VoiceEncoder, VoiceModel
from whoagain.signals.voice.landmarks import Landmarks
from whoagain.signals.voice.speech import SpeechFinder

MIN_SPEECH_S = 1.0
# Having heard a prompt, the detector takes scraps of the music after it for speech.
_MIN_AFTER_PROMPT_S = 1.5

# Prompts are sought among this many recordings at a time, which bounds time and memory.
_BATCH = 300
_OPENING_SHARE = 1.5  # of the speech that a voiceprint takes, which leaves room for a prompt
_PROBES = 12
_PROBED_S = 5  # less speech could not show two voices
_PROBE_S = 30
_MIXED_SHARE = 0.3
_LOST = Skipped(KILLED, failed=True)

_finder = cache(SpeechFinder)


@dataclass(frozen=True)
class Heard:
    """A recording's sides: its channels, or the parties of one that is `mixed`.

    `voices`, `spans_s` and `agent_log_ratios` are by side.
    `copies` are other files with the same call in them.
    """

    voices: dict[int, Voiceprint | Skipped]
    spans_s: dict[int, list[tuple[float, float]]] = field(default_factory=dict)
    agent_log_ratios: dict[int, float] = field(default_factory=dict)
    mixed: bool = False
    prompts_s: float = 0.0
    mono_as_stereo: bool = False
    copies: list[Recording] = field(default_factory=list)

    @property
    def prints(self) -> dict[int, Voiceprint]:
        return {side: each for side, each in self.voices.items() if isinstance(each, Voiceprint)}


class Listener:
    """`ignore` are examples of sounds to leave out wherever they are played.

    The model moves to `device` where the listening is done, which may be on another machine.
    """

    def __init__(
        self,
        model: VoiceModel,
        ignore: Sequence[Path] = (),
        mono: Mono = "auto",
        device: Device | None = None,
    ) -> None:
        self._model = model
        self._device = device or model.device
        self._mono = mono
        self._ignored = [*map(landmarks_of, ignore)]

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        return Listener, (self._model, (), self._mono, self._device)  # prompts are sought here

    @property
    def _encoder(self) -> VoiceEncoder:
        return self._model.on(self._device).encoder

    def hear_alone(self, path: Path) -> Voiceprint:
        """The voice of a recording that is known to hold only one."""
        (track,) = tracks_of(path, MIX, _finder())
        voice = self._voiceprint(track, track)
        if isinstance(voice, Skipped):
            raise InputError(path, voice.note)
        return voice

    def hear(
        self, recordings: Sequence[Recording], pool: Executor, progress: Progress | None = None
    ) -> dict[Recording, Heard]:
        total, steps = len(recordings), iter(range(1, 2 * len(recordings) + 1))

        def step() -> None:
            if progress:
                progress(next(steps) // 2, total)

        heard: dict[Recording, Heard] = {}
        batches = -(-total // _BATCH)
        for number in range(batches):
            batch = recordings[number * total // batches : (number + 1) * total // batches]
            heard.update(self._hear_batch(batch, pool, step))
        return heard

    def _hear_batch(
        self, recordings: Sequence[Recording], pool: Executor, step: Callable[[], None]
    ) -> Iterator[tuple[Recording, Heard]]:
        """Most voiceprints need only a call's opening. The rest is heard where it proves needed."""
        enough_s = self._model.enough_s
        opening_s = None if self._mono == "mixed" else _OPENING_SHARE * enough_s
        batch = _Batch(_find_tracks(recordings, pool, opening_s, step), self._ignored)
        batch = batch.heard_on([own_s < enough_s for own_s in batch.repeats.unshared_s], pool)
        mono = [
            own for own in batch.repeats.tracks if own.channel == MIX and own.speech_s >= _PROBED_S
        ]
        mixed = self._mono == "mixed" or (self._mono == "auto" and self._are_mixed(mono, pool))
        batch = batch.heard_on([mixed and own.channel == MIX for own in batch.repeats.tracks], pool)
        copies = _copies(batch.repeats, batch.owners)
        kept = iter(batch.repeats.tracks)
        pairs = [[(track, next(kept)) for track in found] for found in batch.readable.values()]
        heard = iter(in_order(pool, partial(self._hear_tracks, mixed=mixed), pairs, step))
        for recording, found in batch.found.items():
            if isinstance(found, Skipped):
                step()
                yield recording, Heard({MIX: found})
            else:
                yield (
                    recording,
                    replace(next(heard) or Heard({MIX: _LOST}), copies=copies[recording]),
                )

    def _are_mixed(self, mono: Sequence[Track], pool: Executor) -> bool:
        """Separating doubles the work, so a few calls decide it for their batch."""
        probed = mono[:: -(-len(mono) // _PROBES) or 1]
        found = in_order(pool, self._has_two_voices, probed[::2])
        if any(found):
            found += in_order(pool, self._has_two_voices, probed[1::2])
        return found.count(True) > _MIXED_SHARE * (len(probed) + 1)

    def _has_two_voices(self, track: Track) -> bool:
        try:
            return Phrases.of(track.first(_PROBE_S), self._encoder).has_two_voices()
        except InputError:
            return False  # reported when its voiceprint is made

    def _hear_tracks(self, tracks: Sequence[tuple[Track, Track]], mixed: bool) -> Heard:
        """Each track comes whole, and less its prompts."""
        whole, own = tracks[0]
        if mixed and own.channel == MIX and own.speech_s >= 2 * MIN_SPEECH_S:
            heard = self._hear_parties(own)
        else:
            heard = Heard(
                {each.channel: self._voiceprint(track, each) for track, each in tracks},
                {each.channel: spans_s(each.speech) for _, each in tracks if len(tracks) > 1},
            )
        prompts_s = sum(track.speech_s - each.speech_s for track, each in tracks)
        return replace(heard, prompts_s=prompts_s, mono_as_stereo=whole.copied)

    def _hear_parties(self, track: Track) -> Heard:
        try:
            found = transcribed_parties(track, self._model.on(self._device))
            found = found or Phrases.of(track, self._encoder).parties()
        except InputError as error:
            return Heard({MIX: Skipped(error.cause, failed=True)})
        # Side 1 is the caller's if nothing says otherwise, and most often the agent opens a call.
        first, *later = sorted(
            found, key=lambda party: (not party.speech.any(), party.speech.argmax())
        )
        parties = dict(enumerate([*later[:1], first, *later[1:]], 1))
        clear = {side: replace(track, speech=party.clear) for side, party in parties.items()}
        return Heard(
            {side: self._voiceprint(own, own) for side, own in clear.items()},
            {side: spans_s(party.speech) for side, party in parties.items()},
            {side: party.agent_log_ratio for side, party in parties.items()},
            mixed=True,
        )

    def _voiceprint(self, whole: Track, own: Track) -> Voiceprint | Skipped:
        if own.speech_s < min(whole.speech_s, _MIN_AFTER_PROMPT_S):
            return Skipped("only prompts or announcements")
        if own.speech_s < MIN_SPEECH_S:
            return Skipped(
                f"less than {MIN_SPEECH_S:g} s of speech" if own.speech_s else "no speech"
            )
        try:
            speech = own.samples(self._model.enough_s)
        except InputError as error:
            return Skipped(error.cause, failed=True)
        return Voiceprint(
            self._encoder.embed(speech), self._encoder.stamp, len(speech) / SAMPLE_RATE_HZ
        )


@dataclass(frozen=True)
class _Batch:
    """The tracks that were `found` in some recordings, and what repeats among them."""

    found: dict[Recording, list[Track] | Skipped]
    ignored: Sequence[Landmarks]

    @property
    def readable(self) -> dict[Recording, list[Track]]:
        return {key: tracks for key, tracks in self.found.items() if isinstance(tracks, list)}

    @property
    def owners(self) -> list[Recording]:
        return [recording for recording, tracks in self.readable.items() for _ in tracks]

    @cached_property
    def repeats(self) -> Repeats:
        return find_repeats([each for own in self.readable.values() for each in own], self.ignored)

    def heard_on(self, wanted: Sequence[bool], pool: Executor) -> "_Batch":
        """With the `wanted` tracks heard past their openings."""
        tracks = compress(zip(self.owners, self.repeats.tracks, strict=True), wanted)
        if again := [owner for owner, track in tracks if track.is_opening]:
            return replace(self, found=self.found | _find_tracks(again, pool))
        return self


def _find_tracks(
    recordings: Sequence[Recording],
    pool: Executor,
    opening_s: float | None = None,
    step: Callable[[], None] = lambda: None,
) -> dict[Recording, list[Track] | Skipped]:
    # A worker has a working folder of its own.
    anywhere = [replace(each, path=each.path.absolute()) for each in recordings]
    found = in_order(pool, partial(_tracks, opening_s=opening_s), anywhere, step)
    return {key: own or _LOST for key, own in zip(recordings, found, strict=True)}


def _tracks(recording: Recording, opening_s: float | None) -> list[Track] | Skipped:
    try:
        return tracks_of(recording.path, recording.channel, _finder(), opening_s)
    except InputError as error:
        return Skipped(error.cause, failed=True)


def _copies(repeats: Repeats, owners: Sequence[Recording]) -> dict[Recording, list[Recording]]:
    """Both sides must be copies, since a machine's side can be the same in two different calls."""
    spoken = Counter(compress(owners, (each.speech_s >= MIN_SPEECH_S for each in repeats.tracks)))
    alike = Counter((owners[first], owners[second]) for first, second in repeats.copies)
    copies = defaultdict(list)
    for (first, second), sides in alike.items():
        if sides >= max(spoken[first], spoken[second]):
            copies[first].append(second)
    return copies
