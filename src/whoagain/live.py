"""Identify a caller while they speak."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import numpy as np
import soxr

from whoagain.audio.decoding import SAMPLE_RATE_HZ, TELEPHONE_RATE_HZ
from whoagain.audio.frontend import MAX_SPEECH_S
from whoagain.audio.vad import FRAME_SAMPLES, Vad, framed
from whoagain.cells import yes_or_no
from whoagain.errors import UsageError
from whoagain.formats.phones import parse_numbers
from whoagain.linking.parties import MIN_SPEECH_S
from whoagain.linking.verdicts import UNSURE_PROBABILITY
from whoagain.records import Call, Embedding
from whoagain.store.identification import Candidate, Identification
from whoagain.store.privacy import NO_CONSENT
from whoagain.store.store import Store

if TYPE_CHECKING:
    from whoagain.embedding.models import VoiceEncoder
    from whoagain.records import Floats


LOOKS_S = (2, 4, 8, 16, 32, 60)
"""The speech is compared at these lengths. As they double, all cost about twice the last."""

MIN_KEPT_S = 4

_ENOUGH_S = 8


MAX_DETAIL_CHARACTERS = 200


# The detector keeps no state, so it judges each step with some of the sound on either side.
_BEFORE_FRAMES, _STEP_FRAMES, _AFTER_FRAMES = 64, 32, 6


@dataclass(frozen=True)
class LiveAnswer:
    """It is `provisional` until the call has been stored and linked with the others."""

    call_id: str
    found: Identification
    ended: bool = False
    provisional: bool = True


class LiveCall:
    """One thread at a time may `hear`, and any may ask for the `answer`."""

    def __init__(
        self, call: Call, rate_hz: int, store: Store, encoder: VoiceEncoder, vad: Vad
    ) -> None:
        self.call = call
        self.audio_s = 0.0
        self._rate_hz = rate_hz
        self._store = store
        self._encoder = encoder
        self._ear = Ear(vad, rate_hz)
        self._voice: Embedding | None = None
        self._ended = False

    def hear(self, samples: Floats, last: bool = False) -> bool:
        """Whether there is a new answer. Without consent, the sound is not listened to."""
        self.audio_s += len(samples) / self._rate_hz
        if self.call.consent:
            self._ear.hear(samples, last)
        speech_s = self._ear.speech_s
        due_s = speech_s if last else max((s for s in LOOKS_S if s <= speech_s), default=0)
        is_due = due_s >= MIN_SPEECH_S and (not self._voice or due_s > self._voice.speech_s)
        if is_due:
            self._voice = self._ear.embedding(self._encoder, due_s)
        self._ended = last
        return is_due

    def answer(self) -> LiveAnswer:
        """Asked of the store each time, so that a new name shows and an erased caller does not."""
        if self._voice:
            found = identify_early(self._store, self._voice)
        else:
            note = "too little speech" if self.call.consent else NO_CONSENT
            found = Identification("unsure", speech_s=self._ear.speech_s, note=note)
        return LiveAnswer(self.call.id, found, self._ended)

    def keep(self) -> None:
        """Store the voiceprint, if there was speech enough to know the caller by."""
        if self._voice and self._voice.speech_s >= MIN_KEPT_S:
            # With `linked_id`, its recording counts as the same call if that is imported later.
            call = replace(self.call, duration_s=round(self.audio_s, 1), linked_id=self.call.id)
            self._store.add(call, self._voice)


def identify_early(store: Store, voice: Embedding) -> Identification:
    """With speech enough and no likely caller, the answer is new: the line cannot wait for more.

    In a store of many frequent callers, their small chances alone would leave a stranger unsure.
    """
    found = store.identify(voice)
    if found.answer != "unsure" or voice.speech_s < _ENOUGH_S:
        return found
    best = found.candidates[0]
    odds_against_new = math.exp(sum(best.evidence.values()))
    if best.probability >= UNSURE_PROBABILITY or odds_against_new >= 1:
        return found
    return replace(found, answer="new", probability=round(best.probability / odds_against_new, 2))


def stored_answer(store: Store, call_id: str) -> LiveAnswer:
    """What the store says now of a call that has ended."""
    row = store.call(call_id)
    found = Identification("unsure", speech_s=row.speech_s or 0.0, note=row.note)
    if row.caller and not row.maybe_caller:
        caller = store.caller(row.caller)
        found = replace(found, answer="new", probability=row.probability)
        if caller.call_count > 1:
            own = Candidate(caller.id, caller.name, row.probability or 0.0, row.evidence)
            found = replace(found, answer="known", caller=caller.id, name=caller.name)
            found = replace(found, candidates=(own,), history=caller.calls)
    return LiveAnswer(row.call.id, found, ended=True, provisional=row.provisional)


def described_call(
    call_id: str | None, number: str | None = None, consent: str | None = None
) -> Call:
    """It begins now. As in a call table, a `consent` that is given but blank is a refusal."""
    for name, text in (("call_id", call_id), ("number", number), ("consent", consent)):
        if text and (len(text) > MAX_DETAIL_CHARACTERS or not text.isprintable()):
            raise UsageError(f"{name} is at most {MAX_DETAIL_CHARACTERS} printable characters")
    try:
        consented = consent is None or bool(yes_or_no(consent))
    except ValueError as error:
        raise UsageError(f"consent {error}") from None
    return Call(
        call_id or str(uuid4()),
        None,
        consented,
        time=datetime.now().astimezone().replace(microsecond=0),
        number=parse_numbers({1: number or ""}, Path("number")).get(1),
    )


class Ear:
    """What it gathers does not depend on how the sound was cut into packets."""

    def __init__(self, vad: Vad, rate_hz: int) -> None:
        self._vad = vad
        # Through the telephone band, like the stored calls.
        self._narrow = soxr.ResampleStream(rate_hz, TELEPHONE_RATE_HZ, 1)
        self._widen = soxr.ResampleStream(TELEPHONE_RATE_HZ, SAMPLE_RATE_HZ, 1)
        self._window: Floats = np.zeros(_BEFORE_FRAMES * FRAME_SAMPLES, np.float32)
        self._speech: Floats = np.zeros(0, np.float32)

    @property
    def speech_s(self) -> float:
        return len(self._speech) / SAMPLE_RATE_HZ

    def hear(self, samples: Floats, last: bool = False) -> None:
        """Mono float32. Once it has all the speech that a voiceprint can use, this is free."""
        if self.speech_s >= MAX_SPEECH_S:
            return
        wide = self._widen.resample_chunk(self._narrow.resample_chunk(samples, last), last)
        self._window = np.concatenate([self._window, wide])
        frames = _BEFORE_FRAMES + _STEP_FRAMES + _AFTER_FRAMES
        while len(self._window) >= frames * FRAME_SAMPLES:
            self._gather(framed(self._window)[:frames], _STEP_FRAMES)
            self._window = self._window[_STEP_FRAMES * FRAME_SAMPLES :]
        if last:
            self._gather(framed(self._window), frames)

    def embedding(self, encoder: VoiceEncoder, speech_s: float) -> Embedding:
        """Of that much of the speech, from its start."""
        speech = self._speech[: round(speech_s * SAMPLE_RATE_HZ)]
        return Embedding(encoder.embed(speech), encoder.stamp, len(speech) / SAMPLE_RATE_HZ)

    def _gather(self, frames: Floats, count: int) -> None:
        judged = slice(_BEFORE_FRAMES, _BEFORE_FRAMES + count)
        speech = frames[judged][self._vad.is_speech(frames)[judged]]
        self._speech = np.append(self._speech, speech)[: MAX_SPEECH_S * SAMPLE_RATE_HZ]
