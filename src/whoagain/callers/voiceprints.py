"""Make a voiceprint of each side of each recording, from what was really said in the call."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

from whoagain.callers.options import MIX
from whoagain.callers.prompts import Repeats, find_repeats
from whoagain.callers.recordings import Progress, Recording, Skipped
from whoagain.callers.tracks import Track, landmarks_of, tracks_of
from whoagain.errors import InputError
from whoagain.formats.audio import SAMPLE_RATE_HZ
from whoagain.records import Voiceprint
from whoagain.signals.voice.encoders import VoiceEncoder
from whoagain.signals.voice.speech import SpeechFinder

MIN_SPEECH_S = 1.0
# Having heard a prompt, the detector takes scraps of the music after it for speech.
_MIN_AFTER_PROMPT_S = 1.5

# Prompts are sought among this many recordings at a time, which bounds time and memory.
_BATCH = 300


@dataclass(frozen=True)
class Heard:
    """`voices` is by channel. `copies` are other files with the same call in them."""

    voices: dict[int, Voiceprint | Skipped]
    prompts_s: float = 0.0
    mono_as_stereo: bool = False
    copies: list[Recording] = field(default_factory=list)


class Listener:
    """`ignore` are examples of sounds to leave out wherever they are played."""

    def __init__(self, encoder: VoiceEncoder, ignore: Sequence[Path] = ()) -> None:
        self._encoder = encoder
        self._finder = SpeechFinder()
        self._ignored = [*map(landmarks_of, ignore)]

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
            tracks = {}
            for recording, found in zip(batch, pool.map(self._tracks, batch), strict=True):
                tracks[recording] = found
                step()
            for recording, outcome in self._hear_batch(tracks, pool):
                heard[recording] = outcome
                step()
        return heard

    def _tracks(self, recording: Recording) -> list[Track] | Skipped:
        try:
            return tracks_of(recording.path, recording.channel, self._finder)
        except InputError as error:
            return Skipped(error.cause, failed=True)

    def _hear_batch(
        self, batch: dict[Recording, list[Track] | Skipped], pool: Executor
    ) -> Iterator[tuple[Recording, Heard]]:
        readable = {key: found for key, found in batch.items() if isinstance(found, list)}
        owners = [recording for recording, found in readable.items() for _ in found]
        whole = [track for found in readable.values() for track in found]
        repeats = find_repeats(whole, self._ignored)
        copies = _copies(repeats, owners)
        voices = pool.map(self._voiceprint, whole, repeats.tracks)
        kept = iter(repeats.tracks)
        for recording, found in batch.items():
            if isinstance(found, Skipped):
                yield recording, Heard({MIX: found})
                continue
            by_channel = {track.channel: next(voices) for track in found}
            prompts_s = sum(track.speech_s - next(kept).speech_s for track in found)
            yield recording, Heard(by_channel, prompts_s, found[0].copied, copies[recording])

    def _voiceprint(self, whole: Track, own: Track) -> Voiceprint | Skipped:
        if own.speech_s < min(whole.speech_s, _MIN_AFTER_PROMPT_S):
            return Skipped("only prompts or announcements")
        if own.speech_s < MIN_SPEECH_S:
            return Skipped(
                f"less than {MIN_SPEECH_S:g} s of speech" if own.speech_s else "no speech"
            )
        try:
            speech = own.samples()
        except InputError as error:
            return Skipped(error.cause, failed=True)
        return Voiceprint(
            self._encoder.embed(speech), self._encoder.stamp, len(speech) / SAMPLE_RATE_HZ
        )


def _copies(repeats: Repeats, owners: Sequence[Recording]) -> dict[Recording, list[Recording]]:
    """Both sides must be copies, since a machine's side can be the same in two different calls."""
    spoken = Counter(compress(owners, (each.speech_s >= MIN_SPEECH_S for each in repeats.tracks)))
    alike = Counter((owners[first], owners[second]) for first, second in repeats.copies)
    copies = defaultdict(list)
    for (first, second), sides in alike.items():
        if sides >= max(spoken[first], spoken[second]):
            copies[first].append(second)
    return copies
