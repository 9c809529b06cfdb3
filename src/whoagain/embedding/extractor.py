"""Embedding extraction. Every embedding is made here, so all are comparable."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice

from whoagain.arrays import Floats
from whoagain.audio.decoding import SAMPLE_RATE_HZ, TELEPHONE_RATE_HZ
from whoagain.audio.frontend import Recording, Segment
from whoagain.audio.vad import FRAME_S
from whoagain.embedding.models import VoiceModel
from whoagain.records import Embedding, Progress
from whoagain.runtime.executors import threads

MIN_SPEECH_S = 1.0  # less makes no voiceprint

_SEGMENTS_AT_ONCE = 64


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
        return self._embed_all(recording, openings, TELEPHONE_RATE_HZ, None)

    def segments(
        self, recording: Recording, segments: Sequence[Segment], progress: Progress | None = None
    ) -> list[Embedding]:
        """To compare within the recording: in the whole band, which all its voices have alike."""
        return self._embed_all(recording, segments, SAMPLE_RATE_HZ, progress)

    def _embed_all(
        self,
        recording: Recording,
        segments: Sequence[Segment],
        band_rate_hz: int,
        progress: Progress | None,
    ) -> list[Embedding]:
        samples, found = recording.read(segments, band_rate_hz), dict[int, Embedding]()
        with ExitStack() as stack:
            each = map if self.jobs == 1 else stack.enter_context(threads(self.jobs)).map
            while batch := dict(islice(samples, _SEGMENTS_AT_ONCE)):
                found.update(zip(batch, each(self.embed, batch.values()), strict=True))
                if progress:
                    progress(len(found), len(segments))
        return [found[index] for index in range(len(segments))]
