"""`Store`: everything that can be done with a store, within its retention policy."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from threading import Lock
from typing import Self

from sqlalchemy import Connection

from whoagain.audio.decoding import read_blocks
from whoagain.embedding.extractor import MIN_SPEECH_S
from whoagain.embedding.models import VoiceModel
from whoagain.errors import InputError, UsageError
from whoagain.linking.agents import AgentIds
from whoagain.linking.options import LinkOptions
from whoagain.linking.pipeline import FoundCallers, find_callers
from whoagain.linking.prompts import KnownPrompts
from whoagain.linking.result import LinkedCall, Linking, caller_id
from whoagain.linking.roles import Roles
from whoagain.records import MIX, Call, Embedding, Progress, Skipped, Speaker
from whoagain.store import decisions, encoder, maintenance, privacy, watch_list
from whoagain.store.db import audit, schema
from whoagain.store.db.database import WAIT_S, Database
from whoagain.store.db.hashes import content_hash, keyed_hash
from whoagain.store.db.rows import (
    calls_with,
    mark_changed,
    read_calls,
    read_settings,
    update_rows,
    write_settings,
)
from whoagain.store.decisions import Decision, Doubt, doubts, read_decisions
from whoagain.store.deduplication import deduplicate, incoming_calls
from whoagain.store.exports import Plain, export
from whoagain.store.history import Historian, drop_agent_voiceprints, read_prompts
from whoagain.store.identification import Identification, identify
from whoagain.store.index import CallerIndex, IndexCache
from whoagain.store.ingest import Ingest, import_calls, link_provisionally
from whoagain.store.options import completed
from whoagain.store.queries import (
    Caller,
    Order,
    Roster,
    StoredCall,
    call_ids,
    call_ref,
    find_call,
    find_caller,
    names,
    read_callers,
    roster,
    rows_of_caller,
    stored_calls,
    unchanged_recording,
)
from whoagain.store.reembedding import reembed
from whoagain.store.relinking import relink_if_due
from whoagain.store.review import UNCHECKED, Review
from whoagain.store.scrubbing import Scrubber
from whoagain.store.writing import write_calls

_MAX_RETENTION_DAYS = 36_500
_NUMBER_ID_CHARACTERS = 12


_DEFAULTS = LinkOptions()


_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Policy:
    """Calls older than `retention_days` are erased. Under a `legal_hold`, nothing is.

    `agent_voiceprints` lets the store keep a few of each agent.
    """

    retention_days: int | None = None
    lawful_basis: str | None = None
    legal_hold: bool = False
    agent_voiceprints: bool = False

    def __post_init__(self) -> None:
        if self.retention_days is not None and not 0 < self.retention_days <= _MAX_RETENTION_DAYS:
            raise UsageError(f"retention is from 1 to {_MAX_RETENTION_DAYS:,} days")


class Store:
    """Threads may share one. Each method sees what any process has written before it.

    A caller is given by id, present or merged, or by name; a call by its ref or its own id.
    `actor` is who the audit log names. `wait_s` is how long to wait for another writer.
    """

    def __init__(
        self,
        where: str | os.PathLike[str],
        *,
        create: bool = False,
        actor: str | None = None,
        wait_s: float = WAIT_S,
    ) -> None:
        self.database = Database(where, create, wait_s)
        self.actor = actor or audit.login_name()
        self._scrubber = Scrubber(self.database)
        self._historian = Historian(self.database)
        self._indexes = IndexCache(self.database)
        self._models: dict[str | None, tuple[VoiceModel, str | None]] = {}
        self._cache_lock = Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self.close(finish=failure is None)

    def close(self, finish: bool = True) -> None:
        """With `finish`, a rewrite of the files that was left for later is done first."""
        self._indexes.close()
        self._scrubber.close(finish)
        self.database.close()

    def callers(self) -> list[Caller]:
        with self._reading() as db:
            return read_callers(db)

    def caller(self, caller: str) -> Caller:
        with self._reading() as db:
            return read_callers(db, find_caller(db, caller))[0]

    def calls(self) -> list[StoredCall]:
        """Every row, with refs in `callback_of` and `leg_of`."""
        with self._reading() as db:
            return watch_list.described(db, stored_calls(read_calls(db), by_ref=True))

    def call(self, call: str) -> StoredCall:
        with self._reading() as db:
            row = find_call(db, call)
            shown = stored_calls(rows_of_caller(db, row.caller) if row.caller else [row])
            return watch_list.described(db, [c for c in shown if c.ref == call_ref(row.id)])[0]

    def roster(
        self, search: str = "", order: Order = "calls", offset: int = 0, limit: int = 50
    ) -> Roster:
        with self._reading() as db:
            return roster(db, search, order, offset, limit)

    def call_ids(self, refs: Iterable[str]) -> dict[str, str]:
        with self._reading() as db:
            return call_ids(db, refs)

    def names(self, keys: Iterable[str]) -> dict[str, str]:
        with self._reading() as db:
            return names(db, keys)

    def recording(self, call: str) -> tuple[Path, int]:
        with self._reading() as db:
            return unchanged_recording(db, call)

    def doubts(self, limit: int = 20) -> list[Doubt]:
        with self._reading() as db:
            return doubts(db, limit)

    def decisions(self) -> list[Decision]:
        with self._reading() as db:
            return read_decisions(db)

    def audit_log(self) -> list[audit.AuditEntry]:
        with self._reading() as db:
            return audit.entries(db)

    def export(self, caller: str, vectors: bool = False, *, review: Review = UNCHECKED) -> Plain:
        with self._reviewing(review) as (db, actor):
            number = find_caller(db, caller)
            audit.log(db, actor, "export", caller=caller_id(number), vectors=vectors)
            return export(db, number, vectors)

    def back_up(self, target: str | os.PathLike[str]) -> int:
        """To a new file or an empty database. The answer is how many calls were copied."""
        self._expire()
        calls = maintenance.back_up(self.database, target)
        try:
            with self.database.writing() as db:
                audit.log(db, self.actor, "backup", calls=calls)
        except InputError as error:  # a store that is read-only, or full, can still be saved
            _logger.warning("%s; the backup is made, but is not in the audit log", error)
        return calls

    def policy(self) -> Policy:
        with self.database.reading() as db:
            settings = read_settings(db)
        return Policy(*(getattr(settings, each.name) for each in fields(Policy)))

    def expiring(self, policy: Policy) -> int:
        """How many calls `set_policy` would erase at once, beyond those that are due anyway."""
        with self._reading() as db:
            return privacy.count_expired(db, replace(read_settings(db), **vars(policy)))

    def set_policy(self, policy: Policy) -> None:
        """It takes effect at once, so a shorter retention erases calls."""
        with self.database.writing() as db:
            write_settings(db, **vars(policy))
            if not (policy.agent_voiceprints or policy.legal_hold) and drop_agent_voiceprints(db):
                mark_changed(db, new_era=True, scrub_due=True)
            audit.log(db, self.actor, "policy", **vars(policy))
        self.tidy()

    def tidy(self) -> None:
        """Erase what has expired, and rewrite the files now if any erasure has left that due."""
        self._expire()
        self._indexes.renew()
        self._scrubber.attempt_or_warn()

    def warm(self) -> None:
        """Begin to read the profiles, in the background. A server does so as it starts."""
        self._indexes.warm()

    def voice_model(self, choice: encoder.Choice = None) -> VoiceModel:
        """The store's own encoder, loaded once."""
        return self._model(choice)[0]

    def prompts(self) -> KnownPrompts:
        with self._reading() as db:
            return read_prompts(db)

    def link(
        self,
        calls: Sequence[Call],
        options: LinkOptions = _DEFAULTS,
        progress: Progress | None = None,
        readmit: bool = False,
    ) -> Linking:
        """Embed the calls that are new, and link them with all the others."""
        self._expire()
        self.warn_if_new()
        try:
            linking = import_calls(
                self._indexes, self._historian, calls, options, self.actor, readmit, progress
            )
        finally:
            self.tidy()
        with self.database.reading() as db:
            rows, secret = watch_list.described(db, linking.rows), read_settings(db).secret
        ids = {
            number: f"number-{keyed_hash(secret, 'number', number)[:_NUMBER_ID_CHARACTERS]}"
            for number in filter(None, (call.number for call in calls))
        }
        return replace(linking, rows=tuple(rows), number_ids=ids)

    def warn_if_new(self) -> None:
        if self.database.created and self.policy().retention_days is None:
            _logger.warning(
                "the new store %s keeps voiceprints for ever; "
                "`whoagain store policy` sets how long",
                self.database.name,
            )

    def relink(self) -> None:
        """Settle the provisional calls. It does nothing if nothing has changed."""
        self._expire()
        relink_if_due(self._indexes)

    def identify(self, voice: Embedding, false_link_rate: float | None = None) -> Identification:
        """It stores and logs nothing, and is quick enough to ask again and again."""
        self._expire()
        with self._indexes.reading() as (db, index):
            return identify(db, index, voice, false_link_rate)

    def identify_call(
        self, call: Call, options: LinkOptions = _DEFAULTS, false_link_rate: float | None = None
    ) -> Identification:
        """Identify the caller of a recording. Only the audit log keeps a trace."""
        (found,) = self.identify_calls([call], options, false_link_rate)
        if found.failed:
            raise InputError(call.path or call.id, found.note)
        return found

    def identify_calls(
        self,
        calls: Sequence[Call],
        options: LinkOptions = _DEFAULTS,
        false_link_rate: float | None = None,
        progress: Progress | None = None,
    ) -> list[Identification]:
        """An answer for each. They are compared with the store's callers, not with one another."""
        answers = [
            Identification("unsure", note=voice.note, failed=voice.failed)
            if isinstance(voice, Skipped)
            else self.identify(voice.caller.embedding, false_link_rate)
            for voice in self._callers_in(calls, options, progress)
        ]
        if compared := [found for found in answers if not found.note]:
            with self.database.writing() as db:
                for found in compared:
                    detail = {"answer": found.answer, "caller": found.caller}
                    flagged = {"watch": True} if found.watch else {}
                    audit.log(db, self.actor, "identify", **detail, **flagged)
        return [replace(found, call=call) for found, call in zip(answers, calls, strict=True)]

    def add(
        self, call: Call, voice: Embedding | None = None, options: LinkOptions = _DEFAULTS
    ) -> LinkedCall:
        """Store one call, with a caller that is provisional until the next link.

        Its recording is read unless `voice` is given. The answer is a `StoredCall`,
        or else its `note` says why the call may not be stored.
        """
        with self._reading() as db:
            (new_call,) = incoming_calls([call], read_settings(db).secret)
        with self.database.writing() as db:
            plan = deduplicate(db, [new_call], self.actor)
        if plan.pending:
            model, voice_model = self._model(options.voice_model)
            if voice:
                heard, write = FoundCallers([_given(call, voice)], [[0]]), write_calls
            else:
                ingest = Ingest(self.database, self._historian, options, model)
                heard, write = ingest.find([new_call], None), ingest.write
            with self._indexes.writing() as (db, index):
                encoder.adopt(db, model.encoder.stamp, voice_model)
                (outcome,), found = heard.outcomes, Identification("unsure")
                if isinstance(outcome, Roles):
                    found = identify(db, index, outcome.caller.embedding)
                for row in write(db, [new_call], heard).values():
                    link_provisionally(db, row, outcome, found)
                    audit.log(db, self.actor, "import", calls=1)
        with self._reading() as db:
            rows = calls_with(db, "key", [new_call.key])
        if rows:
            return self.call(call_ref(rows[0].id))
        return LinkedCall(call, note=plan.barred.get(new_call.key, privacy.FORGOTTEN))

    def add_upload(self, call: Call, options: LinkOptions) -> LinkedCall:
        """As `add`, for a temporary file: the store keeps its hash, but no path to it."""
        if call.path and call.consent:
            next(read_blocks(call.path), None)  # what is not audio is refused, and leaves no row
            with self.database.reading() as db:
                content = content_hash(read_settings(db).secret, call.path)
                stored = calls_with(db, "recording", [content])
            # `add` would take it for a recording that has moved, and lose the true path.
            if same := next((row for row in stored if not row.failed), None):
                return self.call(call_ref(same.id))
        added = self.add(call, options=options)
        if not isinstance(added, StoredCall):
            return added
        with self.database.writing() as db:
            update_rows(db, schema.calls, {find_call(db, added.ref).id: {"path": None}})
        return self.call(added.ref)

    def same(self, call: str, other: str, *, review: Review = UNCHECKED) -> Decision:
        with self._deciding(review) as (db, index, actor):
            pair = find_call(db, call), find_call(db, other)
            return review.sign(db, decisions.pair(db, index, actor, *pair, True))

    def different(self, call: str, other: str, *, review: Review = UNCHECKED) -> Decision:
        with self._deciding(review) as (db, index, actor):
            pair = find_call(db, call), find_call(db, other)
            return review.sign(db, decisions.pair(db, index, actor, *pair, False))

    def name(self, caller: str, name: str | None, *, review: Review = UNCHECKED) -> Decision:
        with self._reviewing(review) as (db, actor):
            return review.sign(db, decisions.give_name(db, actor, find_caller(db, caller), name))

    def merge(self, caller: str, *others: str, review: Review = UNCHECKED) -> Decision:
        """The first caller with a name keeps their id, or else the first."""
        with self._deciding(review) as (db, index, actor):
            merged = [find_caller(db, each) for each in others]
            return review.sign(
                db, decisions.merge(db, index, actor, find_caller(db, caller), merged)
            )

    def split(self, caller: str, *calls: str, review: Review = UNCHECKED) -> Decision:
        """These calls are one other person's."""
        with self._deciding(review) as (db, index, actor):
            leaving = [find_call(db, each) for each in calls]
            return review.sign(
                db, decisions.split(db, index, actor, find_caller(db, caller), leaving)
            )

    def undo(self, number: int | None = None, *, review: Review = UNCHECKED) -> Decision:
        with self._deciding(review) as (db, index, actor):
            return decisions.undo(db, index, actor, number)

    def watch(self, caller: str, reason: str) -> watch_list.Flag:
        with self._writing() as db:
            return watch_list.watch(db, self.actor, find_caller(db, caller), reason)

    def unwatch(self, caller: str) -> bool:
        """Whether they were on the watch list."""
        with self._writing() as db:
            return watch_list.unwatch(db, self.actor, find_caller(db, caller))

    def flags(self) -> list[watch_list.Flag]:
        with self._reading() as db:
            return watch_list.flags(db)

    def forget(self, caller: str, *, review: Review = UNCHECKED) -> privacy.Receipt:
        self.relink()  # or calls of theirs that a killed import left unlinked would be missed
        with self._reviewing(review) as (db, actor):
            receipt = privacy.forget(db, find_caller(db, caller), actor)
        self._indexes.renew()
        return replace(receipt, pending=self._scrubber.attempt())

    def reembed(
        self, options: LinkOptions, drop_missing: bool = False, progress: Progress | None = None
    ) -> int:
        """Change to `options.voice_model`. The answer is how many calls lost their voiceprint."""
        self._expire()
        lost = reembed(self._indexes, options, self.actor, drop_missing, progress)
        self.tidy()
        return lost

    def _callers_in(
        self, calls: Sequence[Call], options: LinkOptions, progress: Progress | None
    ) -> list[Roles | Skipped]:
        """Read as the store's own calls are. Nothing is stored, and no agent is given an id."""
        model = self.voice_model(options.voice_model)
        with self._reading() as db:
            options = completed(options, read_settings(db))
        history = replace(self._historian.recall(model, "sides"), agent_ids=AgentIds())
        return find_callers(calls, options, model, progress, history).outcomes

    def _model(self, choice: encoder.Choice) -> tuple[VoiceModel, str | None]:
        with self.database.reading() as db:
            settings = read_settings(db)
        choice = encoder.chosen(choice, settings)
        with self._cache_lock:
            if choice not in self._models:
                self._models[choice] = encoder.load(choice)
        encoder.check_encoder(settings, self._models[choice][0].encoder.stamp)
        return self._models[choice]

    def _expire(self) -> None:
        """The rows go now. Rewriting the files takes as long as the store is large, so it waits."""
        with self.database.reading() as db:
            settings = read_settings(db)
            is_due = bool(privacy.expired(db, settings))
        while is_due:
            with self.database.writing() as db:
                if not privacy.expire(db, self.actor):
                    break
            self.database.give_way()
        if is_due or settings.scrub_due:
            self._scrubber.schedule()

    @contextmanager
    def _reading(self) -> Iterator[Connection]:
        self._expire()
        with self.database.reading() as db:
            yield db

    @contextmanager
    def _reviewing(self, review: Review) -> Iterator[tuple[Connection, str]]:
        with self._writing() as db:
            review.check(db)
            yield db, review.actor(self.actor)

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        self._expire()
        with self.database.writing() as db:
            yield db

    @contextmanager
    def _deciding(self, review: Review) -> Iterator[tuple[Connection, CallerIndex, str]]:
        """As `_reviewing`, for a change that relinks."""
        self._expire()
        with self._indexes.writing() as (db, index):
            review.check(db)
            yield db, index, review.actor(self.actor)


def _given(call: Call, voice: Embedding) -> Roles | Skipped:
    if voice.speech_s < MIN_SPEECH_S:
        return Skipped(f"less than {MIN_SPEECH_S:g} s of speech")
    return Roles(Speaker(voice, call.channel or MIX))
