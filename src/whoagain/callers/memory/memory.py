"""`Memory`: everything that can be done with a store."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from threading import Lock
from typing import Any

from sqlalchemy import Connection

from whoagain.callers.hearing import CallerVoice, hear_calls
from whoagain.callers.memory import decisions, erasure, models
from whoagain.callers.memory.admission import admit
from whoagain.callers.memory.arrivals import arrivals_of
from whoagain.callers.memory.decisions import Decision
from whoagain.callers.memory.importing import add_provisionally, import_calls
from whoagain.callers.memory.index import Identification, VoiceIndex
from whoagain.callers.memory.keeper import UNSCRUBBED, Keeper
from whoagain.callers.memory.reembedding import reembed
from whoagain.callers.memory.relinking import Snapshot, relink_if_due
from whoagain.callers.memory.views import call_ref, find_call, find_caller, read_callers
from whoagain.callers.options import MIX, LinkOptions
from whoagain.callers.recordings import Progress, Skipped
from whoagain.callers.result import LinkedCall
from whoagain.callers.rows import Linking
from whoagain.callers.voiceprints import MIN_SPEECH_S
from whoagain.errors import InputError
from whoagain.records import Call, Voiceprint
from whoagain.signals.voice.encoders import VoiceModel
from whoagain.store import audit
from whoagain.store.calls import calls_with
from whoagain.store.settings import read_settings

_DEFAULTS = LinkOptions()

_logger = logging.getLogger(__name__)


class Memory(Keeper):
    """Threads may share one. Each method sees what any process has written before it.

    A caller is given by id, present or merged, or by name; a call by its ref or its own id.
    """

    def __init__(self, where: str | os.PathLike[str], **options: Any) -> None:
        super().__init__(where, **options)
        self._index: VoiceIndex | None = None
        self._models: dict[str | None, tuple[VoiceModel, str | None]] = {}
        self._cache_lock = Lock()

    def voice_model(self, choice: models.Choice = None) -> VoiceModel:
        """The store's own encoder, loaded once."""
        return self._model(choice)[0]

    def link(
        self,
        calls: Sequence[Call],
        options: LinkOptions = _DEFAULTS,
        progress: Progress | None = None,
        readmit: bool = False,
    ) -> Linking:
        """Listen to the calls that are new, and link them with all the others."""
        self.tidy()
        self.warn_if_new()
        try:
            return import_calls(self.store, calls, options, self.actor, readmit, progress)
        finally:
            self.tidy()

    def warn_if_new(self) -> None:
        if self.store.created and self.policy().retention_days is None:
            _logger.warning(
                "the new store keeps voiceprints for ever; `whoagain store policy` sets how long"
            )

    def relink(self) -> None:
        """Settle the provisional calls. It does nothing if nothing has changed."""
        self.tidy()
        relink_if_due(self.store)

    def identify(self, voice: Voiceprint, false_link_rate: float | None = None) -> Identification:
        """It stores and logs nothing, and is quick enough to ask again and again."""
        with self._reading() as db:
            return self._identify(db, voice, false_link_rate)

    def identify_call(
        self, call: Call, options: LinkOptions = _DEFAULTS, false_link_rate: float | None = None
    ) -> Identification:
        """Listen to a recording and identify it. Only the audit log keeps a trace."""
        model = self.voice_model(options.voice_model)
        voice = hear_calls([call], options, model).outcomes[0]
        if isinstance(voice, Skipped):
            if voice.failed:
                raise InputError(call.path or call.id, voice.note)
            return Identification("unsure", note=voice.note)
        found = self.identify(voice.voiceprint, false_link_rate)
        with self.store.writing() as db:
            audit.log(db, self.actor, "identify", answer=found.answer, caller=found.caller)
        return found

    def add(
        self, call: Call, voice: Voiceprint | None = None, options: LinkOptions = _DEFAULTS
    ) -> LinkedCall:
        """Store one call, with a caller that is provisional until the next link.

        Its recording is listened to unless `voice` is given. The answer is a `StoredCall`,
        or else its `note` says why the call may not be stored.
        """
        with self._reading() as db:
            (arrival,) = arrivals_of([call], read_settings(db).secret)
        with self.store.writing() as db:
            admission = admit(db, [arrival], self.actor)
        if admission.unheard:
            model, voice_model = self._model(options.voice_model)
            heard = _given(call, voice) if voice else hear_calls([call], options, model).outcomes[0]
            with self.store.writing() as db:
                models.adopt(db, model.encoder.stamp, voice_model)
                found = Identification("unsure")
                if isinstance(heard, CallerVoice):
                    found = self._identify(db, heard.voiceprint, None)
                if add_provisionally(db, arrival, heard, found):
                    audit.log(db, self.actor, "import", calls=1)
        with self._reading() as db:
            rows = calls_with(db, "key", [arrival.key])
        if rows:
            return self.call(call_ref(rows[0].id))
        return LinkedCall(call, note=admission.barred.get(arrival.key, erasure.FORGOTTEN))

    def same(self, call: str, other: str) -> Decision:
        with self._writing() as db:
            return decisions.pair(db, self.actor, find_call(db, call), find_call(db, other), True)

    def different(self, call: str, other: str) -> Decision:
        with self._writing() as db:
            return decisions.pair(db, self.actor, find_call(db, call), find_call(db, other), False)

    def name(self, caller: str, name: str | None) -> Decision:
        with self._writing() as db:
            return decisions.give_name(db, self.actor, find_caller(db, caller), name)

    def merge(self, caller: str, *others: str) -> Decision:
        """The first caller with a name keeps their id, or else the first."""
        with self._writing() as db:
            merged = [find_caller(db, each) for each in others]
            return decisions.merge(db, self.actor, find_caller(db, caller), merged)

    def split(self, caller: str, *calls: str) -> Decision:
        """These calls are one other person's."""
        with self._writing() as db:
            leaving = [find_call(db, each) for each in calls]
            return decisions.split(db, self.actor, find_caller(db, caller), leaving)

    def undo(self, number: int | None = None) -> Decision:
        with self._writing() as db:
            return decisions.undo(db, self.actor, number)

    def forget(self, caller: str) -> erasure.Receipt:
        self.relink()  # or calls of theirs that a killed import left unlinked would be missed
        with self._writing() as db:
            receipt = erasure.forget(db, find_caller(db, caller), self.actor)
        with self._cache_lock:
            self._index = None
        try:
            self._scrub()
        except InputError as error:
            done = f"{receipt.caller} is erased (receipt {receipt.number}), but {UNSCRUBBED}"
            raise InputError(error.source, f"{done}: {error.cause}") from None
        return receipt

    def reembed(
        self, options: LinkOptions, drop_missing: bool = False, progress: Progress | None = None
    ) -> int:
        """Change to `options.voice_model`. The answer is how many calls lost their voiceprint."""
        self.tidy()
        lost = reembed(self.store, options, self.actor, drop_missing, progress)
        self.tidy()
        return lost

    def _model(self, choice: models.Choice) -> tuple[VoiceModel, str | None]:
        with self.store.reading() as db:
            settings = read_settings(db)
        choice = models.chosen(choice, settings)
        with self._cache_lock:
            if choice not in self._models:
                self._models[choice] = models.load(choice)
        models.check_encoder(settings, self._models[choice][0].encoder.stamp)
        return self._models[choice]

    def _identify(self, db: Connection, voice: Voiceprint, rate: float | None) -> Identification:
        settings = read_settings(db)
        models.check_encoder(settings, voice.encoder)
        with self._cache_lock:
            if self._index is None or self._index.settings != settings:
                self._index = VoiceIndex(Snapshot.read(db), self._index)
            index = self._index
        found = index.identify(voice, rate)
        if found.caller:
            return replace(found, history=read_callers(db, find_caller(db, found.caller))[0].calls)
        return found


def _given(call: Call, voice: Voiceprint) -> CallerVoice | Skipped:
    if voice.speech_s < MIN_SPEECH_S:
        return Skipped(f"less than {MIN_SPEECH_S:g} s of speech")
    return CallerVoice(call.channel or MIX, voice)
