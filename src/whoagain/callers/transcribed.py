"""Separate the parties of a mono call with the help of a timed transcript that lies beside it."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from whoagain.callers.parties import MAX_PARTIES, Party, party_of
from whoagain.cluster.partition import UNKNOWN
from whoagain.errors import InputError
from whoagain.formats.source import Source
from whoagain.formats.transcripts.file import TranscriptFile
from whoagain.signals.voice.speech import FRAME_S
from whoagain.signals.words.model import load_model
from whoagain.transcripts.aids import Aids
from whoagain.transcripts.labeller import Labeller
from whoagain.transcripts.speaker_range import SpeakerRange

if TYPE_CHECKING:
    from whoagain.callers.tracks import Track
    from whoagain.records import Utterance
    from whoagain.signals.voice.encoders import VoiceModel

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


def transcribed_parties(track: Track, model: VoiceModel) -> list[Party] | None:
    """None if there is no transcript that can be used."""
    names = (name + end for name in (track.path.stem, track.path.name) for end in _SUFFIXES)
    path = next((each for each in map(track.path.with_name, names) if each.is_file()), None)
    if path is None:
        return None
    labeller = Labeller(load_model(), SpeakerRange(2, MAX_PARTIES), threads=1)
    try:
        file = TranscriptFile.parse(Source.read(path))
        rows = labeller.label_file(file, aids=Aids(track.path, voice_model=model)).utterances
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
