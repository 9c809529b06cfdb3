"""Embedding extraction. Every embedding is made here, so all are comparable."""

from collections.abc import Sequence
from dataclasses import dataclass

from whoagain.arrays import Floats
from whoagain.audio.decoding import SAMPLE_RATE_HZ, TELEPHONE_RATE_HZ
from whoagain.audio.frontend import Recording, Segment, levelled
from whoagain.audio.vad import FRAME_S
from whoagain.embedding.models import VoiceModel
from whoagain.records import Embedding, Progress

MIN_SPEECH_S = 1.0  # less makes no voiceprint


@dataclass(frozen=True)
class Extractor:
    """`jobs` is the number of threads. None means one for each core."""

    model: VoiceModel
    jobs: int | None = 1

    def embed(self, speech: Floats) -> Embedding:
        """Of mono samples at SAMPLE_RATE_HZ."""
        encoder = self.model.encoder
        return Embedding(encoder.embed(speech), encoder.stamp, len(speech) / SAMPLE_RATE_HZ)

    def voiceprints(self, recording: Recording, speech: Sequence[Segment]) -> list[Embedding]:
        """To compare across recordings: of the start of the speech, in the telephone band."""
        most = round(self.model.parameters.enough_s / FRAME_S)
        openings = [Segment(track, frames[:most]) for track, frames in speech]
        return recording.map(self.embed, openings, TELEPHONE_RATE_HZ, self.jobs)

    def segments(
        self, recording: Recording, segments: Sequence[Segment], progress: Progress | None = None
    ) -> list[Embedding]:
        """To compare within the recording: in the whole band, which all its voices have alike."""
        return recording.map(
            lambda speech: self.embed(levelled(speech)),
            segments,
            SAMPLE_RATE_HZ,
            self.jobs,
            progress,
        )
