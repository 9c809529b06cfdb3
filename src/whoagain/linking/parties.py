"""The speakers of each call: its channels, or the parties that diarization finds in a mono mix."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

from whoagain.audio.frontend import Recording, scan
from whoagain.diarization.diarizer import Diarization, Diarizer
from whoagain.diarization.labeller import Labeller
from whoagain.diarization.labels import SpeakerRange
from whoagain.embedding.extractor import MIN_SPEECH_S, Extractor
from whoagain.embedding.models import VoiceModel
from whoagain.errors import InputError
from whoagain.formats.source import Source
from whoagain.formats.transcripts.file import TranscriptFile
from whoagain.linking.calls import CallFile
from whoagain.linking.prompts import ScannedBatch
from whoagain.parameters import PARTIES, PROMPTS
from whoagain.records import MIX, Skipped, Speaker, Utterance
from whoagain.runtime.executors import KILLED, in_order
from whoagain.runtime.onnx import Device
from whoagain.text.model import load_model

_TRANSCRIPT_SUFFIXES = (".json", ".vtt", ".srt", ".stm", ".ctm", ".tsv")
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

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Parties:
    """A call's `speakers` by side, from 1: a channel, or a party of a call that `is_mixed`.

    `has_sides` is false where the whole recording is taken for the caller's.
    `distinct` are the two sides that are least alike, if they are plainly two people.
    `agent_log_ratios` is what each side's words say of its being the agent.
    """

    speakers: dict[int, Speaker]
    has_sides: bool = False
    is_mixed: bool = False
    distinct: tuple[int, int] | None = None
    agent_log_ratios: Mapping[int, float] = field(default_factory=dict)


@dataclass(frozen=True)
class PartyFinder:
    """Its tasks can be sent to another machine, where the model then moves to `device`."""

    model: VoiceModel
    device: Device

    @property
    def _diarizer(self) -> Diarizer:
        return Diarizer(Extractor(self.model.on(self.device)))

    def are_mixed(self, batch: ScannedBatch, usually: bool, pool: Executor) -> bool:
        """Diarization doubles the work, so a few calls decide for their batch.

        Too few to tell are taken to be what calls `usually` are.
        """
        mono = [
            each
            for each in batch.without_prompts.values()
            if each.is_mono and each.tracks[0].speech_s >= PARTIES.min_probed_s
        ]
        if usually and len(mono) < PARTIES.probes:
            return True
        probed = mono[:: -(-len(mono) // PARTIES.probes) or 1]
        # A false alarm costs the whole batch, and among many mixed calls enough are plain.
        test = partial(self.has_two_voices, plainly=len(probed) > PARTIES.few_probes)
        found = in_order(pool, test, probed[::2])
        if any(found):
            found += in_order(pool, test, probed[1::2])
        return bool(found.count(True) > PARTIES.mixed_share * (len(probed) + 1))

    def of_batch(
        self, batch: ScannedBatch, mixed: bool, pool: Executor, step: Callable[[], None]
    ) -> Iterator[tuple[CallFile, Parties | Skipped]]:
        pairs = [(batch.readable[file], own) for file, own in batch.without_prompts.items()]
        found = iter(in_order(pool, partial(self._of_call, mixed=mixed), pairs, step))
        for file, scanned in batch.scanned.items():
            if isinstance(scanned, Skipped):
                step()
                yield file, scanned
            else:
                yield file, next(found) or Skipped(KILLED, failed=True)

    def sole_speaker(self, path: Path) -> Speaker:
        """Of a recording that is known to hold only one."""
        recording = scan(path, MIX, most_s=self.model.parameters.enough_s)
        found = self._by_track(recording, recording)
        if isinstance(found, Skipped):
            raise InputError(path, found.note)
        return found.speakers[MIX]

    def has_two_voices(self, recording: Recording, plainly: bool = False) -> bool:
        try:
            opening = replace(recording, tracks=(recording.tracks[0].first(PARTIES.probe_s),))
            found = self._diarizer.apply(opening, 2, 2)
        except InputError:
            return False  # reported when its embedding is made
        if plainly and found.similarity(0, 1) >= PARTIES.plain_similarity:
            return False
        spoken_s = np.bincount(found.labels, found.seconds, minlength=2)
        return spoken_s.min() >= PARTIES.min_party_s and self._diarizer.are_distinct(found, 0, 1)

    def _of_call(self, pair: tuple[Recording, Recording], mixed: bool) -> Parties | Skipped:
        """The recording comes whole, and less its prompts."""
        whole, own = pair
        try:
            is_split = mixed and own.is_mono and own.tracks[0].speech_s >= 2 * MIN_SPEECH_S
            return (is_split and self._separated(own)) or self._by_track(whole, own)
        except InputError as error:
            return Skipped(error.cause, failed=True)

    def _by_track(self, whole: Recording, own: Recording) -> Parties | Skipped:
        only_prompts = [
            track.speech_s < min(before.speech_s, PROMPTS.min_after_prompt_s)
            for before, track in zip(whole.tracks, own.tracks, strict=True)
        ]
        tracks = (
            track.without(track.speech) if is_dropped else track
            for track, is_dropped in zip(own.tracks, only_prompts, strict=True)
        )
        found = self._diarizer.speakers(Diarization.by_track(replace(own, tracks=tuple(tracks))))
        if found:
            return Parties({each.channel: each for each in found.values()}, len(own.tracks) > 1)
        if any(only_prompts):
            return Skipped("only prompts or announcements")
        return Skipped(
            f"less than {MIN_SPEECH_S:g} s of speech" if own.speech.any() else "no speech"
        )

    def _separated(self, recording: Recording) -> Parties | None:
        """Into at least two if it can be: whether they are one voice is settled in `roles`."""
        diarizer = self._diarizer
        diarization, cues = self._by_transcript(recording) or (
            diarizer.apply(recording, 2, PARTIES.most),
            [],
        )
        if not (speakers := diarizer.speakers(diarization)):
            return None
        # Side 1 is the caller's if nothing says otherwise, and most often the agent opens a call.
        first, *later = sorted(speakers, key=lambda label: _opening_s(speakers[label]))
        labels = dict(enumerate([*later[:1], first, *later[1:]], 1))
        pairs = {(a, b): (labels[a], labels[b]) for a, b in combinations(labels, 2)}
        apart = min(pairs, key=lambda sides: diarization.similarity(*pairs[sides]), default=None)
        if apart and not diarizer.are_distinct(
            diarization, *pairs[apart], PARTIES.two_voice_margin
        ):
            apart = None
        return Parties(
            {side: speakers[label] for side, label in labels.items()},
            has_sides=True,
            is_mixed=True,
            distinct=apart,
            agent_log_ratios={side: cues[label] for side, label in labels.items() if cues},
        )

    def _by_transcript(self, recording: Recording) -> tuple[Diarization, list[float]] | None:
        """From a transcript with the recording's name, with each speaker's `agent_log_ratios`."""
        audio = recording.path
        names = (name + end for name in (audio.stem, audio.name) for end in _TRANSCRIPT_SUFFIXES)
        path = next((each for each in map(audio.with_name, names) if each.is_file()), None)
        if path is None:
            return None
        from whoagain.diarization.side_inputs import SideInputs  # slow to import

        labeller = Labeller(load_model(), SpeakerRange(2, PARTIES.most), threads=1)
        side_inputs = SideInputs(audio, voice_model=self.model.on(self.device))
        try:
            file = TranscriptFile.parse(Source.read(path))
            labelled = labeller.label_file(file, side_inputs=side_inputs).utterances
            rows = [row for row in labelled if row.speaker and row.start_s is not None]
            found = Diarization.of_transcript(recording, rows) if rows else None
            least = PARTIES.min_transcribed_share * recording.speech.sum()
            if found is None or found.speech_of(found.labels >= 0).sum() < least:
                raise InputError(path, "its times do not cover the recording's speech")
        except InputError as error:
            _logger.warning("%s; the call's parties are told apart by voice alone", error)
            return None
        speakers = dict.fromkeys(row.speaker for row in rows)
        cues = [_agent_log_ratio([row for row in rows if row.speaker == each]) for each in speakers]
        return self._diarizer.with_embeddings(found, found.is_long), cues


def _opening_s(speaker: Speaker) -> float:
    """When they begin in earnest: one early word may be a greeting, or mislabelled."""
    starts, ends = np.array(speaker.turns).T
    return float(starts[((ends - starts).cumsum() >= PARTIES.opening_s).argmax()])


def _agent_log_ratio(rows: Sequence[Utterance]) -> float:
    if _AGENT_NAME.match(rows[0].speaker or ""):
        return float(PARTIES.name_log_ratio)
    said = " ".join(row.text for row in rows).casefold().replace("\u2019", "'")
    lead = len(_AGENT_WORDS.findall(said)) - len(_CALLER_WORDS.findall(said))
    return float(
        PARTIES.phrase_log_ratio * max(-PARTIES.max_phrases, min(lead, PARTIES.max_phrases))
    )
