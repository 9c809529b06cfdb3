"""Make a voiceprint of each side of each recording, from what was really said in the call."""

from __future__ import annotations

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import compress, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import find_objects, label, minimum_filter1d, uniform_filter1d

from whoagain.audio.decoding import SAMPLE_RATE_HZ
from whoagain.audio.fingerprints import Fingerprint
from whoagain.audio.frontend import Track, fingerprint_of, tracks_of
from whoagain.audio.vad import FRAME_S, Vad, framed
from whoagain.clustering.hmm import viterbi
from whoagain.diarization.labeller import Labeller
from whoagain.diarization.labels import SpeakerRange
from whoagain.diarization.side_inputs import SideInputs
from whoagain.diarization.speaker_clustering import SegmentEmbeddings, as_shares
from whoagain.embedding.models import VoiceEncoder, VoiceModel
from whoagain.errors import InputError
from whoagain.formats.source import Source
from whoagain.formats.transcripts.file import TranscriptFile
from whoagain.linking.calls import Recording
from whoagain.linking.options import Mono
from whoagain.linking.prompts import Repeats, find_repeats
from whoagain.records import MIX, UNKNOWN, Embedding, Progress, Skipped
from whoagain.runtime.executors import KILLED, in_order
from whoagain.runtime.onnx import Device
from whoagain.text.model import load_model

if TYPE_CHECKING:
    from whoagain.records import Flags, Floats, Integers, Utterance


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

_vad = cache(Vad)


MAX_PARTIES = 3  # a transfer brings a second agent

_MAX_PHRASE_FRAMES = 64
_MIN_PHRASE_FRAMES = 20
_CHANGE_COST = 1.0
_CLEAR_MARGIN = 3.0
_EDGE_FRAMES = 4
_PLAIN_PARTY_S = 2.5


_SUFFIXES = (".json", ".vtt", ".srt", ".stm", ".ctm", ".tsv")
_AGENT_NAME = re.compile(r"agent|operator|advis[eo]r|rep(resentative)?\b", re.IGNORECASE)
_AGENT_WORDS = re.compile(
    r"thanks?( you)? for (calling|holding|waiting)|(how|what) (can|may) i (help|assist|do for)"
    r"|anything else (i can|for you|today)|(can|could|may) i (have|take|get) your"
    r"|you('re| are) (speaking|through) (to|with)|bear with me|put you on hold"
)
_CALLER_WORDS = re.compile(
    r"i('m| am| was) (just )?(calling|ringing|phoning)|(can|could) you help me"
    r"|\bmy (account|order|bill|card|booking|appointment)"
)
_PHRASE_LOG_RATIO = 1.5
_MAX_PHRASES = 2
_NAME_LOG_RATIO = 10.0
_CLEAR_CONFIDENCE = 0.9


_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Heard:
    """A recording's sides: its channels, or the parties of one that is `mixed`.

    `voices`, `spans_s` and `agent_log_ratios` are by side.
    `copies` are other files with the same call in them.
    """

    voices: dict[int, Embedding | Skipped]
    spans_s: dict[int, list[tuple[float, float]]] = field(default_factory=dict)
    agent_log_ratios: dict[int, float] = field(default_factory=dict)
    mixed: bool = False
    prompts_s: float = 0.0
    mono_as_stereo: bool = False
    copies: list[Recording] = field(default_factory=list)

    @property
    def embeddings(self) -> dict[int, Embedding]:
        return {side: each for side, each in self.voices.items() if isinstance(each, Embedding)}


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
        self._ignored = [*map(fingerprint_of, ignore)]

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        return Listener, (self._model, (), self._mono, self._device)  # prompts are sought here

    @property
    def _encoder(self) -> VoiceEncoder:
        return self._model.on(self._device).encoder

    def hear_alone(self, path: Path) -> Embedding:
        """The voice of a recording that is known to hold only one."""
        (track,) = tracks_of(path, MIX, _vad())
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

    def _voiceprint(self, whole: Track, own: Track) -> Embedding | Skipped:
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
        return Embedding(
            self._encoder.embed(speech), self._encoder.stamp, len(speech) / SAMPLE_RATE_HZ
        )


@dataclass(frozen=True)
class _Batch:
    """The tracks that were `found` in some recordings, and what repeats among them."""

    found: dict[Recording, list[Track] | Skipped]
    ignored: Sequence[Fingerprint]

    @property
    def readable(self) -> dict[Recording, list[Track]]:
        return {key: tracks for key, tracks in self.found.items() if isinstance(tracks, list)}

    @property
    def owners(self) -> list[Recording]:
        return [recording for recording, tracks in self.readable.items() for _ in tracks]

    @cached_property
    def repeats(self) -> Repeats:
        return find_repeats([each for own in self.readable.values() for each in own], self.ignored)

    def heard_on(self, wanted: Sequence[bool], pool: Executor) -> _Batch:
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
        return tracks_of(recording.path, recording.channel, _vad(), opening_s)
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


@dataclass(frozen=True, eq=False)
class Party:
    """`speech` flags its frames, and `clear` those that surely hold nobody else.

    `agent_log_ratio` is what its words say of its being the agent.
    """

    speech: Flags
    clear: Flags
    agent_log_ratio: float = 0.0


@dataclass(frozen=True, eq=False)
class Phrases:
    """A track's speech in pieces: `frames` has each one's, and `voices` its vector."""

    track: Track
    frames: Sequence[Integers]
    voices: SegmentEmbeddings

    @classmethod
    def of(cls, track: Track, encoder: VoiceEncoder) -> Phrases:
        wanted = np.flatnonzero(track.speech)
        sound = framed(track.samples(track.speech_s))
        loudness = uniform_filter1d((sound**2).mean(axis=1), 3)
        pauses = np.flatnonzero(np.diff(wanted) > 1) + 1
        runs = pairwise([0, *pauses.tolist(), len(wanted)])
        cuts = [cut for first, after in runs for cut in _cuts(loudness, first, after)][1:]
        vectors = np.array([encoder.embed(piece.ravel()) for piece in np.split(sound, cuts)])
        frames = np.split(wanted, cuts)
        seconds = np.array([*map(len, frames)]) * FRAME_S
        return cls(track, frames, SegmentEmbeddings(vectors, seconds, np.zeros(len(frames), int)))

    def has_two_voices(self) -> bool:
        labels = self.voices.guess(1, 2)
        spoken_s = np.bincount(labels, self.voices.seconds, minlength=2)
        return spoken_s.min() >= _PLAIN_PARTY_S and not self.voices.may_be_one(labels)

    def parties(self) -> list[Party]:
        """At least two if it can be: whether they are one voice is seen better in the archive."""
        ratios = self.voices.log_ratios(as_shares(self.voices.guess(2, MAX_PARTIES)))
        labels = viterbi(ratios, np.full(len(ratios), -_CHANGE_COST))
        own = as_shares(labels, ratios.shape[1]) > 0
        margins = ratios[own] - np.where(own, -np.inf, ratios).max(axis=1)
        owners, is_clear = np.full(len(self.track.speech), UNKNOWN), self.track.speech.copy()
        for frames, owner, margin in zip(self.frames, labels, margins, strict=True):
            owners[frames], is_clear[frames] = owner, margin >= _CLEAR_MARGIN
        return [party_of(owners == each, owners, is_clear) for each in np.unique(labels)]


def party_of(speech: Flags, owners: Integers, is_clear: Flags, log_ratio: float = 0.0) -> Party:
    """The edges of a turn are the likeliest to hold the other party, and are not clear."""
    apart = minimum_filter1d(speech | (owners == UNKNOWN), 2 * _EDGE_FRAMES + 1)
    clear = speech & is_clear & apart
    return Party(speech, clear if 2 * clear.sum() > speech.sum() else speech, log_ratio)


def spans_s(speech: Flags) -> list[tuple[float, float]]:
    runs = (run for (run,) in find_objects(label(speech)[0]))
    return [(round(run.start * FRAME_S, 3), round(run.stop * FRAME_S, 3)) for run in runs]


def _cuts(loudness: Floats, first: int, after: int) -> Iterator[int]:
    """The starts of the phrases of a run of speech, which is cut where it is quietest."""
    yield first
    while after - first > _MAX_PHRASE_FRAMES:
        earliest = first + _MIN_PHRASE_FRAMES
        latest = min(first + _MAX_PHRASE_FRAMES, after - _MIN_PHRASE_FRAMES)
        first = earliest + int(loudness[earliest:latest].argmin())
        yield first


def transcribed_parties(track: Track, model: VoiceModel) -> list[Party] | None:
    """None if there is no transcript that can be used."""
    names = (name + end for name in (track.path.stem, track.path.name) for end in _SUFFIXES)
    path = next((each for each in map(track.path.with_name, names) if each.is_file()), None)
    if path is None:
        return None
    labeller = Labeller(load_model(), SpeakerRange(2, MAX_PARTIES), threads=1)
    try:
        file = TranscriptFile.parse(Source.read(path))
        rows = labeller.label_file(
            file, side_inputs=SideInputs(track.path, voice_model=model)
        ).utterances
    except InputError as error:
        _logger.warning("%s; the call's parties are told apart by voice alone", error)
        return None
    rows = tuple(row for row in rows if row.speaker and None not in (row.start_s, row.end_s))
    speakers = list(dict.fromkeys(row.speaker for row in rows))
    owners, is_clear = np.full(len(track.speech), UNKNOWN), np.zeros(len(track.speech), bool)
    for row in rows:
        frames = slice(round((row.start_s or 0) / FRAME_S), round((row.end_s or 0) / FRAME_S))
        is_clear[frames] = (owners[frames] == UNKNOWN) & ((row.confidence or 0) > _CLEAR_CONFIDENCE)
        owners[frames] = speakers.index(row.speaker)
    by_speaker = ([row for row in rows if row.speaker == name] for name in speakers)
    return [
        party_of(track.speech & (owners == number), owners, is_clear, _agent_log_ratio(own))
        for number, own in enumerate(by_speaker)
    ] or None


def _agent_log_ratio(rows: Sequence[Utterance]) -> float:
    if _AGENT_NAME.match(rows[0].speaker or ""):
        return _NAME_LOG_RATIO
    said = " ".join(row.text for row in rows).casefold().replace("\u2019", "'")
    lead = len(_AGENT_WORDS.findall(said)) - len(_CALLER_WORDS.findall(said))
    return _PHRASE_LOG_RATIO * max(-_MAX_PHRASES, min(lead, _MAX_PHRASES))
