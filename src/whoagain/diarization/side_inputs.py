"""What may come with a transcript: its recording, and another system's diarization."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from whoagain.errors import InputError
from whoagain.formats.source import Source
from whoagain.formats.transcripts.file import TranscriptFile

if TYPE_CHECKING:
    from whoagain.diarization.diarizer import Listening
    from whoagain.embedding.models import VoiceModel
    from whoagain.records import Transcript, Utterance


@dataclass(frozen=True)
class SideInputs:
    """`voice_model` hears the `audio`: one that is loaded, or a choice for `load_voice_model`."""

    audio: Path | None = None
    diarization: Path | None = None
    voice_model: VoiceModel | str | PathLike[str] | None = None

    def __bool__(self) -> bool:
        return bool(self.audio or self.diarization)

    def listening(
        self, transcripts: Sequence[Transcript], source: str, jobs: int | None
    ) -> list[Listening]:
        """One for each conversation."""
        # Words alone need no decoder of sound, which is slow to import.
        from whoagain.diarization.diarizer import Listening, Recording
        from whoagain.embedding.models import VoiceModel, load_voice_model

        if self.audio and len(transcripts) > 1:
            cause = f"it has {len(transcripts)} conversations, and a recording holds only one"
            raise InputError(source, cause)
        recording, model = None, self.voice_model
        if self.audio:
            model = model if isinstance(model, VoiceModel) else load_voice_model(model)
            recording = Recording(self.audio, model.encoder, jobs)
        if not self.diarization:
            return [Listening(source, recording, None)]
        return [Listening(source, recording, own) for own in _turns(self.diarization, transcripts)]


def turns_by_recording(path: Path) -> dict[str, list[Utterance]]:
    """From RTTM, or any file that has times and speakers. Names are in lower case."""
    recordings = {
        each.id.casefold(): [
            row for row in each.utterances if None not in (row.speaker, row.start_s, row.end_s)
        ]
        for each in TranscriptFile.parse(Source.read(path)).document.transcripts
    }
    if not any(recordings.values()):
        raise InputError(path, "a diarization needs speakers and times, as RTTM has")
    return recordings


def _turns(path: Path, transcripts: Sequence[Transcript]) -> list[list[Utterance]]:
    recordings = turns_by_recording(path)
    if len(recordings) == len(transcripts) == 1:
        return list(recordings.values())
    for each in transcripts:
        if not recordings.get(each.id.casefold()):
            raise InputError(path, f"none of its recordings is named {each.id}")
    return [recordings[each.id.casefold()] for each in transcripts]
