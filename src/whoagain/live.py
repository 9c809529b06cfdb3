"""Identify a caller while they speak."""

from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from threading import Lock
from time import time
from typing import cast
from uuid import uuid4

import numpy as np

from whoagain.arrays import Flags, Floats, Integers
from whoagain.audio.decoding import SAMPLE_RATE_HZ, Resampler
from whoagain.audio.fingerprints import Fingerprinter
from whoagain.audio.frontend import FILE_WINDOW, LIVE_WINDOW, FrontEnd
from whoagain.audio.vad import FRAME_S, FRAME_SAMPLES
from whoagain.embedding.extractor import MIN_SPEECH_S, Extractor
from whoagain.embedding.models import VoiceModel
from whoagain.errors import UsageError
from whoagain.formats.phones import parse_numbers
from whoagain.linking.options import LinkOptions
from whoagain.linking.prompts import KnownPrompts
from whoagain.parameters import DECISION, ENROLMENT, PROMPTS
from whoagain.records import Call, Embedding
from whoagain.store.identification import Candidate, Identification
from whoagain.store.privacy import NO_CONSENT
from whoagain.store.queries import forgotten_since
from whoagain.store.store import Store

UPDATES_S = (2, 4, 8, 16, 32, 60)
"""The speech is compared at these lengths. As they double, all cost about twice the last."""


MAX_DETAIL_CHARACTERS = 200
NO_STORE = "the store does not answer"


@dataclass(frozen=True)
class LiveAnswer:
    """It is `provisional` until the call has been stored and linked with the others."""

    call_id: str
    found: Identification
    ended: bool = False
    provisional: bool = True


class LiveSpeaker:
    """The front end and the extractor, fed in packets. How they are cut changes nothing.

    `prompts` are left out. They may be set at any time, and count from the next embedding.
    """

    def __init__(self, rate_hz: int, model: VoiceModel) -> None:
        self.embedding: Embedding | None = None
        self.prompts = KnownPrompts()
        self._resampler = Resampler(rate_hz, channels=1)
        self._front_end = FrontEnd(Path("live call"), window=LIVE_WINDOW)
        self._extractor = Extractor(model)
        self._frames: Floats = np.zeros((0, FRAME_SAMPLES), np.float32)  # of speech
        self._speech: Flags = np.zeros(0, bool)
        self._is_own: Flags = np.zeros(0, bool)  # for each of `_frames`: it is in no known prompt
        self._embedded: Integers = np.zeros(0, int)
        self._fingerprinter = Fingerprinter(FILE_WINDOW.step)
        self._due_s = 0.0

    @property
    def speech_s(self) -> float:
        return min(float(self._is_own.sum()) * FRAME_S, UPDATES_S[-1])

    def push(self, samples: Floats, last: bool = False) -> bool:
        """Takes mono float32, and says whether the `embedding` has changed."""
        if self.speech_s < UPDATES_S[-1] and len(self._frames) * FRAME_S < PROMPTS.max_scanned_s:
            block = self._resampler.push(samples[:, None], last)
            frames, speech = self._front_end.push(block, last)
            if len(frames):
                self._fingerprinter.push(frames, speech)
                self._frames = np.concatenate([self._frames, frames[speech]])
                self._speech = np.append(self._speech, speech)
                self._is_own = np.append(self._is_own, speech[speech])
        if not last and self._reached_s() <= self._due_s:
            return False
        if self.prompts.every:
            found = self.prompts.found_in(self._fingerprinter.so_far(), len(self._speech))
            self._is_own = ~found[self._speech]
        self._due_s = self.speech_s if last else self._reached_s()
        least_s = MIN_SPEECH_S if self._is_own.all() else PROMPTS.min_after_prompt_s
        wanted = round(self._due_s * SAMPLE_RATE_HZ) if self._due_s >= least_s else 0
        own = np.flatnonzero(self._is_own)[: -(-wanted // FRAME_SAMPLES)]
        if np.array_equal(own, self._embedded):
            return False
        speech_samples, self._embedded = self._frames[own].ravel()[:wanted], own
        self.embedding = self._extractor.embed(speech_samples) if wanted else None
        return True

    def _reached_s(self) -> float:
        return max((s for s in UPDATES_S if s <= self.speech_s), default=0)


@dataclass(frozen=True)
class UnstoredCall:
    """What is to be stored of a live call. A refusal of consent has no `voice`.

    An erased voice cannot be recognised, so the call remembers its `likely_callers` from each
    comparison with the store. `compared_s` is when it was first compared with speech enough.
    """

    call: Call
    voice: Embedding | None
    began_s: float
    compared_s: float | None = None
    likely_callers: frozenset[str] = frozenset()

    def compared(self, found: Identification) -> "UnstoredCall":
        likely = {
            each.caller
            for each in found.candidates
            if each.probability >= DECISION.unsure_probability
        }
        is_first = self.compared_s is None and found.speech_s >= ENROLMENT.min_live_speech_s
        compared_s = time() if is_first else self.compared_s
        return replace(self, compared_s=compared_s, likely_callers=self.likely_callers | likely)

    def keep(self, store: Store, options: LinkOptions) -> bool:
        """False if its caller may have been forgotten since it began. Twice does no harm."""
        if self.voice is None:
            store.add(self.call, None, options)  # which bars its recording
            return True
        if self.compared_s is None:
            return self.compared(store.identify(self.voice)).keep(store, options)
        first_s, is_theirs = self._forgotten(store)
        if first_s > self.compared_s and not is_theirs:
            # With `linked_id`, its recording counts as the same call if that is imported later.
            store.add(replace(self.call, linked_id=self.call.id), self.voice, options)
            _, is_theirs = self._forgotten(store)  # `forget` may have come just before the write
        if is_theirs:
            store.add(replace(self.call, consent=False), None, options)  # erases and bars it
        return first_s > self.compared_s and not is_theirs

    def _forgotten(self, store: Store) -> tuple[float, bool]:
        with store.database.reading() as db:
            return forgotten_since(db, self.began_s, self.likely_callers)


class LiveCall:
    """One thread at a time may `push`, and any may ask for the `answer`."""

    def __init__(self, call: Call, rate_hz: int, store: Store, model: VoiceModel) -> None:
        self.call = call
        self.audio_s = 0.0
        self.ended = False
        self._rate_hz = rate_hz
        self._store = store
        self._speaker = LiveSpeaker(rate_hz, model)
        self._compared = UnstoredCall(call, None, time())
        self._comparing = Lock()

    @property
    def voice(self) -> Embedding | None:
        return self._speaker.embedding

    def leave_out(self, prompts: KnownPrompts) -> None:
        self._speaker.prompts = prompts

    def push(self, samples: Floats, last: bool = False) -> bool:
        """Whether there is a new `voice`. Without consent, the audio is not analysed."""
        self.audio_s += len(samples) / self._rate_hz
        is_new = self.call.consent and self._speaker.push(samples, last)
        self.ended = last
        return is_new

    def answer(self, earlier: Embedding | None = None) -> LiveAnswer:
        """Asked of the store each time, so that a new name shows and an erased caller does not."""
        ended = self.ended and not earlier
        if not (voice := earlier or self.voice):
            return self.unsure("too little speech" if self.call.consent else NO_CONSENT, ended)
        found = self._store.identify(voice)
        with self._comparing:
            self._compared = self._compared.compared(found)
        return LiveAnswer(self.call.id, found, ended)

    def unsure(self, note: str, ended: bool) -> LiveAnswer:
        found = Identification("unsure", speech_s=self._speaker.speech_s, note=note)
        return LiveAnswer(self.call.id, found, ended)

    def unstored(self) -> UnstoredCall | None:
        """The call so far, if there is a refusal or speech enough to know the caller by."""
        if not self.call.consent:
            return replace(self._compared, call=replace(self.call, number=None))
        if (voice := self.voice) and voice.speech_s >= ENROLMENT.min_live_speech_s:
            call = replace(self.call, duration_s=round(self.audio_s, 1))
            return replace(self._compared, call=call, voice=voice)
        return None


def spooled_answer(store: Store, unstored: UnstoredCall) -> LiveAnswer:
    """Of a call that has ended, and that waits to be stored."""
    voice = unstored.voice
    found = store.identify(voice) if voice else Identification("unsure", note=NO_CONSENT)
    return LiveAnswer(unstored.call.id, found, ended=True)


def stored_answer(store: Store, call_id: str) -> LiveAnswer:
    """What the store says now of a call that has ended."""
    row = store.call(call_id)
    found = Identification("unsure", speech_s=row.speech_s or 0.0, note=row.note, watch=row.watch)
    if row.caller and not row.maybe_caller:
        caller = store.caller(row.caller)
        found = replace(found, answer="new", probability=row.probability)
        if caller.call_count > 1:
            own = Candidate(
                caller.id, caller.name, row.probability or 0.0, row.evidence, caller.watch
            )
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
    return Call(
        call_id or str(uuid4()),
        None,
        cast("bool", consent is None or consent),  # `Call` reads the text
        time=datetime.now().astimezone().replace(microsecond=0),
        number=parse_numbers({1: number or ""}, Path("number")).get(1),
    )
