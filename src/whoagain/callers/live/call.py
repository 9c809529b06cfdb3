"""One call in progress, and the best answer so far."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from whoagain.callers.live.ear import Ear
from whoagain.callers.memory.erasure import NO_CONSENT
from whoagain.callers.memory.index import Candidate, Identification
from whoagain.callers.verdicts import UNSURE_PROBABILITY
from whoagain.callers.voiceprints import MIN_SPEECH_S

if TYPE_CHECKING:
    from whoagain.callers.memory.memory import Memory
    from whoagain.records import Call, Floats, Voiceprint
    from whoagain.signals.voice.encoders import VoiceEncoder
    from whoagain.signals.voice.speech import SpeechFinder

LOOKS_S = (2, 4, 8, 16, 32, 60)
"""The speech is compared at these lengths. As they double, all cost about twice the last."""

MIN_KEPT_S = 4

_ENOUGH_S = 8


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
        self, call: Call, rate_hz: int, memory: Memory, encoder: VoiceEncoder, finder: SpeechFinder
    ) -> None:
        self.call = call
        self.audio_s = 0.0
        self._rate_hz = rate_hz
        self._memory = memory
        self._encoder = encoder
        self._ear = Ear(finder, rate_hz)
        self._voice: Voiceprint | None = None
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
            self._voice = self._ear.voiceprint(self._encoder, due_s)
        self._ended = last
        return is_due

    def answer(self) -> LiveAnswer:
        """Asked of the store each time, so that a new name shows and an erased caller does not."""
        if self._voice:
            found = identify_early(self._memory, self._voice)
        else:
            note = "too little speech" if self.call.consent else NO_CONSENT
            found = Identification("unsure", speech_s=self._ear.speech_s, note=note)
        return LiveAnswer(self.call.id, found, self._ended)

    def keep(self) -> None:
        """Store the voiceprint, if there was speech enough to know the caller by."""
        if self._voice and self._voice.speech_s >= MIN_KEPT_S:
            # With `linked_id`, its recording counts as the same call if that is imported later.
            call = replace(self.call, duration_s=round(self.audio_s, 1), linked_id=self.call.id)
            self._memory.add(call, self._voice)


def identify_early(memory: Memory, voice: Voiceprint) -> Identification:
    """With speech enough and no likely caller, the answer is new: the line cannot wait for more.

    In a store of many frequent callers, their small chances alone would leave a stranger unsure.
    """
    found = memory.identify(voice)
    if found.answer != "unsure" or voice.speech_s < _ENOUGH_S:
        return found
    best = found.candidates[0]
    odds_against_new = math.exp(sum(best.evidence.values()))
    if best.probability >= UNSURE_PROBABILITY or odds_against_new >= 1:
        return found
    return replace(found, answer="new", probability=round(best.probability / odds_against_new, 2))


def stored_answer(memory: Memory, call_id: str) -> LiveAnswer:
    """What the store says now of a call that has ended."""
    row = memory.call(call_id)
    found = Identification("unsure", speech_s=row.speech_s or 0.0, note=row.note)
    if row.caller and not row.maybe_caller:
        caller = memory.caller(row.caller)
        found = replace(found, answer="new", probability=row.probability)
        if caller.call_count > 1:
            own = Candidate(caller.id, caller.name, row.probability or 0.0, row.evidence)
            found = replace(found, answer="known", caller=caller.id, name=caller.name)
            found = replace(found, candidates=(own,), history=caller.calls)
    return LiveAnswer(row.call.id, found, ended=True, provisional=row.provisional)
