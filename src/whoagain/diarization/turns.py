"""What `whoagain.diarize` returns."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from whoagain.arrays import Flags
from whoagain.audio.decoding import recordings_under
from whoagain.audio.frontend import scan, turns_in, with_speech
from whoagain.diarization.diarizer import Diarizer
from whoagain.diarization.labels import SpeakerRange
from whoagain.embedding.extractor import Extractor
from whoagain.embedding.models import VoiceModel, load_voice_model
from whoagain.errors import InputError
from whoagain.formats.frames import data_frame, notebook_table, optional
from whoagain.formats.transcripts.file import write_output
from whoagain.formats.transcripts.nist import as_field, render_rttm
from whoagain.records import Progress, Transcript, Utterance
from whoagain.runtime.onnx import Device
from whoagain.runtime.paths import local

if TYPE_CHECKING:
    from pandas import DataFrame
    from pyannote.core import Annotation

_logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Turn:
    """A run of one speaker's speech."""

    speaker: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class DiarizeResult:
    """Who spoke when in the recording that `id` names.

    `turns` overlap where two people speak at once. `exclusive_turns` give each moment to one.
    """

    id: str
    turns: tuple[Turn, ...] = field(repr=False)
    exclusive_turns: tuple[Turn, ...] = field(repr=False)
    _recording: Path = field(repr=False, compare=False)

    @property
    def speakers(self) -> tuple[str, ...]:
        """In order of first appearance."""
        return tuple(self.talk_time_s)

    @property
    def talk_time_s(self) -> dict[str, float]:
        """Each speaker's seconds of speech. Overlap counts for both."""
        totals: dict[str, float] = {}
        for turn in self.turns:
            totals[turn.speaker] = totals.get(turn.speaker, 0) + turn.end_s - turn.start_s
        return {speaker: round(total, 3) for speaker, total in totals.items()}

    def render(self, exclusive: bool = False) -> str:
        """As RTTM."""
        rows = (Utterance("", t.speaker, t.start_s, t.end_s) for t in self._turns(exclusive))
        return render_rttm([Transcript(tuple(rows), self.id)])

    def save(self, path: str | PathLike[str], exclusive: bool = False) -> None:
        write_output(local(path), self.render(exclusive), inputs=[self._recording])

    def to_pandas(self, exclusive: bool = False) -> DataFrame:
        """`start`, `end` and `speaker`, as whisperX's `assign_word_speakers` takes them."""
        rows = ((turn.start_s, turn.end_s, turn.speaker) for turn in self._turns(exclusive))
        return data_frame({"start": float, "end": float, "speaker": None}, rows)

    def to_annotation(self, exclusive: bool = False) -> Annotation:
        """As pyannote's, whose RTTM allows no blanks: `Speaker 1` is `Speaker_1`."""
        core = optional("pyannote.core")
        annotation = core.Annotation(as_field(self.id))
        for track, turn in enumerate(self._turns(exclusive)):
            annotation[core.Segment(turn.start_s, turn.end_s), track] = as_field(turn.speaker)
        return annotation

    def _turns(self, exclusive: bool) -> tuple[Turn, ...]:
        return self.exclusive_turns if exclusive else self.turns

    def _repr_html_(self) -> str:
        rows = [(f"{turn.start_s:.2f}", f"{turn.end_s:.2f}", turn.speaker) for turn in self.turns]
        counts = {"turn": len(rows), "speaker": len(self.speakers)}
        return notebook_table(counts, ("start", "end", "speaker"), rows, "speaker")


@dataclass(frozen=True)
class TurnFinder:
    """The choices of `whoagain.diarize`. No `jobs` means one thread for each core."""

    speakers: SpeakerRange
    voice_model: VoiceModel | str | PathLike[str] | None = None
    device: Device = "cpu"
    jobs: int | None = None

    @cached_property
    def diarizer(self) -> Diarizer:
        """Loaded late, so that a file with no speech is refused before any download."""
        model = self.voice_model
        if not isinstance(model, VoiceModel):
            model = load_voice_model(model, self.device)
        return Diarizer(Extractor(model, self.jobs))

    def of_recording(self, path: Path, progress: Progress | None = None) -> DiarizeResult:
        recording = with_speech(scan(path))
        found = self.diarizer.apply(recording, self.speakers.fewest, self.speakers.most, progress)
        activity = found.activity
        if self.speakers.fewest == 1 and found.may_be_one:
            activity = activity.max(axis=1, keepdims=True)
        if activity.shape[1] < self.speakers.fewest:
            message = "%s: there is too little speech to tell %d speakers apart"
            _logger.warning(message, path, self.speakers.fewest)
        activity = activity[:, np.argsort((activity >= 1).argmax(axis=0))]
        speaks = activity >= 1
        leads = speaks & (activity.argmax(axis=1)[:, None] == np.arange(activity.shape[1]))
        return DiarizeResult(path.stem, _turns(speaks), _turns(leads), path)

    def of_folder(self, folder: Path) -> dict[Path, DiarizeResult]:
        if not (paths := recordings_under(folder)):
            raise InputError(folder, "the folder holds no recordings")
        results = {}
        for path in paths:
            try:
                results[path] = self.of_recording(path)
            except InputError as error:
                if error.source != str(path):
                    raise  # a model's failure is that of every file
                _logger.warning("%s", error)
        return results


def _turns(speaks: Flags) -> tuple[Turn, ...]:
    """From (frames, speakers)."""
    turns = (
        Turn(f"Speaker {number}", *span)
        for number, own in enumerate(speaks.T, 1)
        for span in turns_in(own)
    )
    return tuple(sorted(turns, key=lambda turn: turn.start_s))
