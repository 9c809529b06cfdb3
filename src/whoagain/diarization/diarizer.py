"""The diarizer: speech regions → segments → embeddings → clusters → speakers.

`label`, `link`, `identify` and naming all use it. They differ in where they enter: with the audio
alone, with a transcript's segments, with speakers already named, or with one party to a channel.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import distance_transform_edt, minimum_filter1d
from scipy.special import softmax

from whoagain.arrays import Flags, Floats, Integers
from whoagain.audio.frontend import Recording, Segment, turns_in
from whoagain.clustering.hmm import viterbi
from whoagain.diarization.activity import load_segmentation_model
from whoagain.diarization.alignment import word_counts, word_spans
from whoagain.diarization.segmentation import (
    break_odds,
    segment_audio,
    segment_starts,
    with_pauses,
    word_segments,
)
from whoagain.diarization.speaker_clustering import (
    SegmentEmbeddings,
    as_shares,
    compensate_duration,
)
from whoagain.embedding.extractor import MIN_SPEECH_S, Extractor
from whoagain.parameters import DIARIZER, SEGMENTATION, SPEAKER_CLUSTERING
from whoagain.records import UNKNOWN, Progress, Speaker, Utterance

_NEARLY = 0.999  # breaks ties in `activity`


@dataclass(frozen=True, eq=False)
class Diarization:
    """Who speaks in each segment: `labels` has a number from 0, or UNKNOWN.

    `is_clean` marks the segments that surely hold nobody else.
    `embeddings` is None until the segments are embedded.
    From the audio alone there are also `shares` (segments, speakers), the probability of each
    speaker, and `overlap` (tracks, frames), which is in no segment.
    """

    recording: Recording
    segments: Sequence[Segment]
    labels: Integers
    is_clean: Flags
    embeddings: SegmentEmbeddings | None = None
    is_transcribed: bool = False
    shares: Floats | None = None
    overlap: Flags | None = None

    @classmethod
    def by_track(cls, recording: Recording) -> Diarization:
        """Each track is one speaker."""
        segments = recording.whole_tracks()
        return cls(recording, segments, np.arange(len(segments)), np.ones(len(segments), bool))

    @classmethod
    def of_transcript(cls, recording: Recording, rows: Sequence[Utterance]) -> Diarization:
        """The speakers that the rows name, numbered in order of appearance."""
        # Not aligned: with no voices to go by, that would move words into another's turn.
        odds, spans = break_odds(rows, None), word_spans(rows)
        row_of = np.repeat(np.arange(len(rows)), word_counts(rows))
        opens_row = np.diff(row_of, prepend=-1) > 0
        starts = segment_starts(opens_row, spans, with_pauses(odds, spans))
        segments = word_segments(recording, starts, spans)
        numbers: dict[str | None, int] = {}
        labels = np.array([numbers.setdefault(row.speaker, len(numbers)) for row in rows])
        is_sure = np.array([(row.confidence or 1) >= DIARIZER.clean_confidence for row in rows])
        found = cls(recording, segments, labels[row_of[starts]], is_sure[row_of[starts]])
        return replace(found, is_clean=found.is_clean & found.is_long, is_transcribed=True)

    @property
    def seconds(self) -> Floats:
        return np.array([each.seconds for each in self.segments])

    @property
    def is_long(self) -> Flags:
        flags: Flags = self.seconds >= DIARIZER.min_clean_s
        return flags

    def turns(self, label: int) -> tuple[tuple[float, float], ...]:
        return turns_in(self.speech_of(self.labels == label).max(axis=0))

    @property
    def may_be_one(self) -> bool:
        """Whether its two speakers are so alike that they could be one."""
        return bool(self.embeddings and self.embeddings.may_be_one(self.labels))

    def count_doubt(self, fewest: int, most: int) -> float:
        return self.embeddings.count_doubt(self.labels, fewest, most) if self.embeddings else 0.0

    @cached_property
    def activity(self) -> Floats:
        """(frames, speakers): 1 or more where they speak, and else their odds against who does.

        Overlap goes to the two whose own speech is nearest (Otterson and Ostendorf, 2007).
        """
        assert self.shares is not None
        assert self.overlap is not None
        activity = np.zeros((self.overlap.shape[1], self.shares.shape[1]), np.float32)
        for track, overlap in enumerate(self.overlap):
            owners = np.full(len(overlap), UNKNOWN)
            for (its_track, frames), label, shares in zip(
                self.segments, self.labels, self.shares, strict=True
            ):
                if its_track == track:
                    owners[frames], odds = label, (shares / shares[label]).clip(max=_NEARLY)
                    odds[label] = 1
                    activity[frames] = np.maximum(activity[frames], odds)
            present = np.setdiff1d(owners, UNKNOWN)
            if len(present) and overlap.any():
                distances = [distance_transform_edt(owners != each)[overlap] for each in present]
                for rank, nearest in enumerate(np.argsort(distances, axis=0)[:2]):
                    activity[overlap, present[nearest]] = 1 if rank else 1 / _NEARLY
        return activity

    def similarity(self, first: int, second: int) -> float:
        """The cosine of two speakers' voices, less the noise. It is infinite if it is not known."""
        pair = np.select([self.labels == first, self.labels == second], [0, 1], UNKNOWN)
        found = self.embeddings
        if found is None or not all(found.seconds[pair == label].any() for label in (0, 1)):
            return np.inf
        return float(found.similarity(pair)[0, 1])

    def speech_of(self, chosen: Flags) -> Flags:
        """(tracks, frames): the speech in the chosen segments."""
        speech = np.zeros_like(self.recording.speech)
        for index in np.flatnonzero(chosen).tolist():
            speech[self.segments[index]] = True
        return speech & self.recording.speech

    def clean_speech(self, label: int) -> Segment:
        """On the speaker's main track. Where under half would be left, nothing is left out."""
        own = self.labels == label
        speech = self.speech_of(own)
        track = int(speech.sum(axis=1).argmax())
        others = self.speech_of(~own & (self.labels != UNKNOWN))[track]
        edge = 0 if self.is_transcribed else DIARIZER.turn_edge_frames  # words show where turns end
        apart = minimum_filter1d(~others, 2 * edge + 1)
        clean = self.speech_of(own & self.is_clean)[track] & apart
        is_enough = 2 * clean.sum() > speech[track].sum()
        return Segment(track, np.flatnonzero(clean if is_enough else speech[track]))


@dataclass(frozen=True)
class Diarizer:
    extractor: Extractor

    def apply(
        self, recording: Recording, fewest: int, most: int, progress: Progress | None = None
    ) -> Diarization:
        """From the audio alone. A last two that `may_be_one` are left for the caller to judge."""
        model = load_segmentation_model(self.extractor.model.device)
        found = segment_audio(recording, model, self.extractor.jobs, progress)
        long_enough = [
            Segment(track, frames if len(frames) >= SEGMENTATION.min_frames else frames[:0])
            for track, frames in found.segments
        ]
        embeddings = replace(self.embed(recording, long_enough, progress), affinity=found.affinity)
        labels, ratios = _resegmented(embeddings, embeddings.cluster(fewest, most))
        shares = softmax(DIARIZER.share_scale * ratios, axis=1)
        own = as_shares(labels, ratios.shape[1]) > 0
        margins = ratios[own] - np.where(own, -np.inf, ratios).max(axis=1)
        is_clean = margins >= DIARIZER.clean_margin
        return Diarization(
            recording, found.segments, labels, is_clean, embeddings, False, shares, found.overlap
        )

    def embed(
        self, recording: Recording, segments: Sequence[Segment], progress: Progress | None = None
    ) -> SegmentEmbeddings:
        """An empty segment gets a vector of zeros."""
        seconds = np.array([each.seconds for each in segments])
        filled = np.flatnonzero(seconds)
        short = np.count_nonzero(seconds[filled] < DIARIZER.short_segment_s)
        crops = _crops(segments) if short >= DIARIZER.min_short_segments else []
        wanted = [*(segments[index] for index in filled.tolist()), *(crop for _, crop in crops)]
        found = np.array([e.vector for e in self.extractor.segments(recording, wanted, progress)])
        vectors: Floats = np.zeros((len(segments), found.shape[-1]))
        vectors[filled] = found[: len(filled)]
        if crops:
            wholes = vectors[[index for index, _ in crops]]
            vectors = compensate_duration(vectors, found[len(filled) :], wholes)
        tracks = np.array([each.track for each in segments])
        return SegmentEmbeddings(
            vectors, seconds, tracks, self.extractor.model.parameters.same_voice
        )

    def with_embeddings(self, diarization: Diarization, chosen: Flags) -> Diarization:
        """With embeddings of the chosen segments, to check labels that came from elsewhere."""
        segments = [
            Segment(track, frames if is_chosen else frames[:0])
            for (track, frames), is_chosen in zip(diarization.segments, chosen, strict=True)
        ]
        return replace(diarization, embeddings=self.embed(diarization.recording, segments))

    def are_distinct(
        self, diarization: Diarization, first: int, second: int, margin: float = 0.0
    ) -> bool:
        """Whether two speakers of a recording are two people. A `margin` favours that."""
        # Clustering picks the least alike halves of one voice, and a transcript's labels do not.
        below = self.extractor.model.parameters.distinct_similarity + margin
        if diarization.is_transcribed:
            below = SPEAKER_CLUSTERING.surely_one_voice
        return bool(diarization.similarity(first, second) < below)

    def speakers(self, diarization: Diarization) -> dict[int, Speaker]:
        """By label, those with enough clean speech for an embedding."""
        recording, labels = diarization.recording, diarization.labels
        every = {n: diarization.clean_speech(n) for n in np.unique(labels[labels >= 0]).tolist()}
        clean = {label: own for label, own in every.items() if own.seconds >= MIN_SPEECH_S}
        embeddings = self.extractor.voiceprints(recording, [*clean.values()])
        return {
            label: Speaker(embedding, recording.tracks[own.track].channel, diarization.turns(label))
            for (label, own), embedding in zip(clean.items(), embeddings, strict=True)
        }


def _resegmented(embeddings: SegmentEmbeddings, clusters: Integers) -> tuple[Integers, Floats]:
    """Labels by Viterbi, and each segment's log ratios given its neighbours' labels."""
    ratios = embeddings.log_ratios(as_shares(clusters, max(clusters.max() + 1, 1)))
    used, labels = np.unique(
        viterbi(ratios, np.full(len(ratios), -DIARIZER.change_cost)), return_inverse=True
    )
    neighbours = np.pad(as_shares(labels), ((1, 1), (0, 0)))
    return labels, ratios[:, used] + DIARIZER.change_cost * (neighbours[:-2] + neighbours[2:])


def _crops(segments: Sequence[Segment]) -> list[tuple[int, Segment]]:
    """Short pieces of long segments, from all over the recording, with the index of each."""
    every = [
        (index, Segment(track, frames[first : first + DIARIZER.crop_frames]))
        for index, (track, frames) in enumerate(segments)
        if len(frames) >= DIARIZER.cropped_frames
        for first in range(0, len(frames) - DIARIZER.crop_frames, DIARIZER.crop_frames)
    ]
    return (
        every[:: len(every) // DIARIZER.crops][: DIARIZER.crops]
        if len(every) >= DIARIZER.crops
        else []
    )
