"""Side inputs: a transcript's recording and another system's RTTM, checked and aligned with it."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from whoagain.arrays import Flags, Floats, Integers
from whoagain.audio.frontend import Recording, scan
from whoagain.audio.vad import FRAME_S
from whoagain.diarization.acoustic_evidence import AcousticEvidence, TurnEvidence
from whoagain.diarization.alignment import align, is_heard, word_counts, word_spans
from whoagain.diarization.diarizer import Diarizer
from whoagain.diarization.labels import SpeakerRange, constraints_of
from whoagain.diarization.segmentation import break_odds, segment_starts, with_pauses, word_segments
from whoagain.embedding.extractor import Extractor
from whoagain.embedding.models import VoiceModel
from whoagain.errors import InputError
from whoagain.formats.transcripts.file import turns_by_recording
from whoagain.formats.transcripts.syntax import short_clock
from whoagain.parameters import ALIGNMENT
from whoagain.records import Progress, Transcript, Utterance
from whoagain.text.model import TextModel
from whoagain.text.sentences import Sentences

_LISTED_ROWS = 8

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SideInputs:
    """At least one of the two files. `voice_model` embeds the `audio`."""

    audio: Path | None = None
    diarization: Path | None = None
    voice_model: VoiceModel | None = None

    def names(self) -> set[str]:
        """What the RTTM calls its speakers."""
        recordings = turns_by_recording(self.diarization).values() if self.diarization else ()
        return {str(turn.speaker) for turns in recordings for turn in turns}

    def turns(self, transcripts: Sequence[Transcript], source: str) -> list[list[Utterance]]:
        """The RTTM's turns for each conversation. `source` names the transcript in errors."""
        if self.audio and len(transcripts) > 1:
            cause = f"it has {len(transcripts)} conversations, and a recording holds only one"
            raise InputError(source, cause)
        if not self.diarization:
            return [[]]
        recordings = turns_by_recording(self.diarization)
        if len(recordings) == len(transcripts) == 1:
            return list(recordings.values())
        for each in transcripts:
            if not recordings.get(each.id.casefold()):
                raise InputError(self.diarization, f"none of its recordings is named {each.id}")
        return [recordings[each.id.casefold()] for each in transcripts]

    def evidence(
        self,
        given: Sequence[Utterance],
        turns: Sequence[Utterance],
        *,
        source: str,
        split: Callable[[Sequence[Utterance]], Sentences],
        can_split: bool,
        speakers: SpeakerRange,
        model: TextModel | None,
        jobs: int | None,
        progress: Progress | None,
    ) -> tuple[Sentences, AcousticEvidence]:
        """One conversation's utterances, cut again where the voice changes, and their evidence."""
        spans = word_spans([row for row in given if row.spoken])
        if np.isnan(spans).mean() > 1 - ALIGNMENT.min_covered_share:
            raise InputError(
                source,
                "it has no times, so it cannot be lined up with the audio; use a timed format "
                "such as SRT or Whisper's JSON, or go by the words alone",
            )
        fewest = constraints_of([row for row in given if row.spoken], speakers).fewest
        most, voices = max(speakers.most, fewest), None
        if self.audio and self.voice_model:
            diarizer = Diarizer(Extractor(self.voice_model, jobs))
            recording = _transcribed(_matching_recording(self.audio, spans, source), spans)
            voices = diarizer.apply(recording, fewest, most, progress)
            given = _without_inventions(given, voices.activity.max(axis=1) > 0, source)

        by_text, rows = split(given), [row for row in given if row.spoken]
        opens = np.zeros(sum(word_counts(rows)), bool)
        opens[np.cumsum([0, *word_counts(by_text.utterances)[:-1]])] = True
        odds = break_odds(rows, model if can_split else None)
        words = (
            align(rows, voices.activity, np.where(opens, odds.clip(0), odds)) if voices else None
        )
        spans = words.spans if words else spans
        odds = with_pauses(odds, spans)
        starts = segment_starts(opens, spans, odds) if words else np.arange(len(spans))

        rttm = _matching_rttm(turns, spans, starts, source) if turns else None
        diarizations, embeddings = [rttm] if rttm else [], []
        if voices and words:
            diarizations.append(TurnEvidence.of_activity(voices.activity, words, starts))
            # Spans that were fitted to the voices would only confirm them.
            stated = np.where(words.is_fitted[:, None], np.nan, spans)
            segments = word_segments(recording, starts, stated, voices.overlap)
            embeddings.append(diarizer.embed(recording, segments, progress))
        acoustic = AcousticEvidence(
            [*diarizations, *embeddings],
            diarizations[0].guess(most),
            opens[starts],
            may_be_one=bool(voices and voices.may_be_one and not rttm),
            count_doubt=voices.count_doubt(fewest, most) if voices and not rttm else 0.0,
            untimed_share=float(words.is_fitted.mean()) if words else 0.0,
            rttm=rttm,
        )
        if not can_split:
            return by_text, acoustic
        is_open = np.repeat([row.speaker is None for row in rows], word_counts(rows))
        opens[starts] |= acoustic.changes(odds[starts]) & is_open[starts]
        return Sentences.at(by_text.rows, opens), replace(acoustic, opens=opens[starts])


def _transcribed(recording: Recording, spans: Floats) -> Recording:
    """Without the speech that is far from any word, so that it takes no speaker's place."""
    timed = spans[~np.isnan(spans).any(axis=1)] + [-ALIGNMENT.reach_s, ALIGNMENT.reach_s]
    is_far = np.ones(recording.speech.shape[1], bool)
    for first, after in (timed / FRAME_S).clip(0, len(is_far)).astype(int):
        is_far[first:after] = False
    return replace(recording, tracks=tuple(each.without(is_far) for each in recording.tracks))


def _without_inventions(rows: Sequence[Utterance], speech: Flags, source: str) -> list[Utterance]:
    """A row with no speech under it is no longer `spoken`, unless somebody is named for it."""
    kept = [
        row if heard or row.speaker else replace(row, spoken=False)
        for row, heard in zip(rows, is_heard(rows, speech), strict=True)
    ]
    if made_up := [row for row, own in zip(rows, kept, strict=True) if row.spoken > own.spoken]:
        times = ", ".join(short_clock(row.start_s) for row in made_up[:_LISTED_ROWS])
        _logger.warning(
            "%s: the recording has no speech for %d of its rows, at %s%s. They get no speaker; "
            "a recogniser may have made them up",
            *(source, len(made_up), times, " and later" * (len(made_up) > _LISTED_ROWS)),
        )
    return kept


def _matching_recording(path: Path, spans: Floats, source: str) -> Recording:
    """It must fit the `spans` of the words of `source`."""
    recording = scan(path)
    middles_s = spans.mean(axis=1)[~np.isnan(spans).any(axis=1)]
    late_s, end_s = middles_s - recording.duration_s, float(np.nanmax(spans))
    times = f"it runs to {short_clock(end_s)}, but {path} lasts {short_clock(recording.duration_s)}"
    if late_s.max() > ALIGNMENT.max_late_s or (late_s > 0).mean() > ALIGNMENT.max_late_share:
        raise InputError(source, f"{times}; is that its recording?")
    speech = recording.any_speech
    if speech[(middles_s[late_s < 0] / FRAME_S).astype(int)].mean() < ALIGNMENT.min_speech_share:
        raise InputError(source, f"{path} has hardly any speech where it has words")
    if speech[: round(end_s / FRAME_S)].sum() < ALIGNMENT.min_transcribed_share * speech.sum():
        _logger.warning("%s: %s; is that its recording?", source, times)
    if sum(track.speech_s > 0 for track in recording.tracks) > 1:
        _logger.info("%s: the parties have their own channels, which are used", path)
    elif recording.is_downmixed:
        _logger.info("%s: its channels hold the same voices, so it is read as mono", path)
    return recording


def _matching_rttm(
    turns: Sequence[Utterance], spans: Floats, starts: Integers, source: str
) -> TurnEvidence:
    rttm = TurnEvidence.of_rttm(turns, spans, starts)
    if rttm.weights.any(axis=1).mean() < ALIGNMENT.min_covered_share:
        last_s = max(turn.end_s or 0 for turn in turns)
        raise InputError(
            source,
            f"the diarization, which ends at {short_clock(last_s)}, has nobody speaking "
            f"during most of it, up to {short_clock(float(np.nanmax(spans)))}; is it this one's?",
        )
    return rttm
