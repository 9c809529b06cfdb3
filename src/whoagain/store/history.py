"""What a store remembers of how its calls are recorded: prompts, the caller's side, and agents.

A few calls of each agent serve as examples. Unless the policy lets the store keep the agent's
voiceprint, it is made again from the recording, and is only ever in memory.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from time import time
from typing import Any, Literal, get_args

import numpy as np
from sqlalchemy import Connection, Row, delete, insert, select, update

from whoagain.audio.fingerprints import Fingerprint
from whoagain.audio.frontend import Recording, Segment, Track
from whoagain.audio.vad import FRAME_S
from whoagain.embedding.extractor import Extractor
from whoagain.embedding.models import VoiceModel
from whoagain.errors import InputError
from whoagain.linking.agents import AgentIds, highest_number
from whoagain.linking.calls import audio_of
from whoagain.linking.history import EarlierCall, History
from whoagain.linking.parties import Parties
from whoagain.linking.pipeline import FoundCallers
from whoagain.linking.prompts import KnownPrompts
from whoagain.linking.roles import ALONE, Roles
from whoagain.linking.sides import Layout, is_usual
from whoagain.parameters import AGENTS, PROMPTS, ROLES
from whoagain.records import Embedding, Speaker
from whoagain.store.db.database import Database
from whoagain.store.db.hashes import as_stored
from whoagain.store.db.rows import (
    DAY_S,
    CallRow,
    batches,
    calls_with,
    read_embeddings,
    read_settings,
    vector_bytes,
    vector_of,
    write_settings,
)
from whoagain.store.db.schema import agent_examples, calls, prompts, settings, voiceprints

Purpose = Literal["agents", "sides"]
"""What agents' voices are worth reading their recordings again for."""

_INTEGERS = "<i4"


class Historian:
    """Reads and writes the `History` of one store. Threads may share it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._voices: dict[int, Embedding] = {}  # of the examples, by call

    def recall(self, model: VoiceModel, purpose: Purpose, without: Collection[str] = ()) -> History:
        """`without` has the keys of calls that are about to be read again."""
        stamp = model.encoder.stamp
        with self._database.reading() as db:
            secret, known, sides = read_settings(db).secret, read_prompts(db), _sides(db)
            examples = [each for each in _examples(db)[0] if each.key not in without]
            ids = [each.call for each in examples]
            rows = {row.id: row for row in calls_with(db, "id", ids)}
            callers = read_embeddings(db, stamp, voiceprints.c.call.in_(ids))
            mixed = _are_mixed(db)
        examples = [each for each in examples if each.call in callers]
        cached, voices, left = self._voices, {}, AGENTS.max_reread_calls
        for each in examples:
            is_needed = purpose == "agents" or (
                purpose == "sides" and (each.layout == "mixed" or not is_usual(sides[each.layout]))
            )
            if each.encoder == stamp:
                voices[each.call] = Embedding(vector_of(each.vector), stamp, each.speech_s)
            elif each.call in cached and cached[each.call].encoder == stamp:
                voices[each.call] = cached[each.call]
            elif is_needed and left and (voice := _reread(rows[each.call], each, secret, model)):
                voices[each.call], left = voice, left - 1
        self._voices = voices
        earlier = {
            each.call: _earlier(each, callers[each.call], voices[each.call])
            for each in sorted(examples, key=lambda each: each.call)
            if each.call in voices
        }
        return History(known, earlier, sides, mixed, AgentIds(self._next_agent))

    def record(
        self, db: Connection, rows: Mapping[int, int], found: FoundCallers, history: History
    ) -> None:
        """`rows` has the id of each call that was stored, by its place in `found`."""
        for batch in batches(rows.values()):
            db.execute(delete(agent_examples).where(agent_examples.c.call.in_(batch)))
        voices = {call: voice for call, voice in self._voices.items() if call not in rows.values()}
        for place, call in rows.items():
            if isinstance(roles := found.outcomes[place], Roles) and (agent := roles.agent_speaker):
                example = {"channel": int(agent.channel), "turns": _opening(agent)}
                db.execute(insert(agent_examples).values(call=call, **example))
                voices[call] = agent.embedding
        self._voices = voices
        proven = [call for call, side in found.settled.items() if side == history.calls[call].side]
        db.execute(
            update(calls).where(calls.c.id.in_(proven), calls.c.guessed).values(guessed=False)
        )
        _write_prompts(db, [(rows[n], each) for n, each in found.prompts if n in rows])
        policy, (kept, surplus) = read_settings(db), _examples(db)
        for batch in batches(() if policy.legal_hold else (each.call for each in surplus)):
            db.execute(delete(agent_examples).where(agent_examples.c.call.in_(batch)))
        for each in kept if policy.agent_voiceprints else ():
            if (voice := voices.get(each.call)) and each.encoder != voice.encoder:
                values = {"encoder": voice.encoder, "speech_s": float(voice.speech_s)}
                own = update(agent_examples).filter_by(call=each.call)
                db.execute(own.values(vector=vector_bytes(voice), **values))

    def _next_agent(self) -> int:
        """Counted in the store, so that no other run, now or later, gives it to somebody else."""
        with self._database.writing() as db:
            last = db.scalar(select(settings.c.value).filter_by(name="last_agent"))
            if last is None:  # the first release counted from 1 in every run
                last = highest_number(db.scalars(select(calls.c.agent).distinct()))
            write_settings(db, last_agent=last + 1)
        return int(last + 1)


def drop_agent_voiceprints(db: Connection, unless_by: str | None = None) -> int:
    """All of them, or those of other encoders than one."""
    stored = agent_examples.c.encoder
    dropped = update(agent_examples).where(stored.is_not(None), stored != unless_by)
    return db.execute(dropped.values(encoder=None, vector=None, speech_s=None)).rowcount


def read_prompts(db: Connection) -> KnownPrompts:
    """An example is erased with its call, so another is sought halfway to that."""
    days = read_settings(db).retention_days
    ignored, learned, expiring = [], [], []
    query = select(prompts, calls.c.date_s).outerjoin_from(prompts, calls)
    for row in db.execute(query.order_by(prompts.c.id.desc())):
        example = Fingerprint(*(np.frombuffer(each, _INTEGERS) for each in (row.codes, row.ticks)))
        if row.call is None:
            ignored.append(example)
        elif days and row.date_s < time() - days * DAY_S / 2:
            expiring.append(example)
        else:
            learned.append(example)
    return KnownPrompts(ignored, learned, expiring)


def write_ignored(db: Connection, sounds: Iterable[Fingerprint]) -> None:
    db.execute(delete(prompts).where(prompts.c.call.is_(None)))
    _write_prompts(db, [(None, each) for each in sounds])


def _write_prompts(db: Connection, examples: Sequence[tuple[int | None, Fingerprint]]) -> None:
    for call, each in examples:
        codes, ticks = (values.astype(_INTEGERS).tobytes() for values in (each.codes, each.ticks))
        db.execute(insert(prompts).values(call=call, codes=codes, ticks=ticks))
    if examples:
        learned = select(prompts.c.id).where(prompts.c.call.is_not(None))
        oldest = learned.order_by(prompts.c.id.desc()).offset(PROMPTS.max_examples)
        db.execute(delete(prompts).where(prompts.c.id.in_(db.scalars(oldest).all())))


def _latest(db: Connection, layout: str) -> Sequence[Any]:
    query = select(calls.c.id, calls.c.side, calls.c.guessed, calls.c.agent).filter_by(
        layout=layout
    )
    return db.execute(query.order_by(calls.c.id.desc()).limit(ROLES.earlier_calls)).all()


def _sides(db: Connection) -> dict[Layout, list[int]]:
    return {
        layout: [row.side for row in _latest(db, layout) if row.side and not row.guessed]
        for layout in get_args(Layout)
    }


def _are_mixed(db: Connection) -> bool:
    mono = sorted([*_latest(db, "mixed"), *_latest(db, ALONE)], key=lambda row: -row.id)
    latest = mono[: ROLES.earlier_calls]
    return sum(row.agent is not None for row in latest) > len(latest) / 2


def _examples(db: Connection) -> tuple[list[Row[Any]], list[Row[Any]]]:
    """Those worth keeping, and the others. Each agent's latest comes before anybody's second."""
    names = ("key", "agent", "layout", "side", "guessed", "heard_channel")
    query = select(agent_examples, *calls.c[names]).join(calls).order_by(calls.c.id.desc())
    seen, ranked, surplus = Counter[str | None](), [], []
    for row in db.execute(query):
        # A guess may have the two parties the wrong way round. It waits for later calls to tell.
        group = None if row.guessed else row.agent
        if seen[group] < (AGENTS.max_guessed_calls if row.guessed else AGENTS.remembered_calls):
            ranked.append((0 if row.guessed else seen[group], row))
        else:
            surplus.append(row)
        seen[group] += 1
    rows = [row for _, row in sorted(ranked, key=lambda each: each[0])]
    return rows[: AGENTS.max_remembered_calls], surplus + rows[AGENTS.max_remembered_calls :]


def _earlier(example: Row[Any], caller: Embedding, agent: Embedding) -> EarlierCall:
    other = example.channel or (2 if example.side == 1 else 1)
    speakers = {example.side: Speaker(caller, example.heard_channel), other: Speaker(agent)}
    parties = Parties(speakers, True, example.layout == "mixed", (example.side, other))
    return EarlierCall(example.layout, parties, example.side, example.agent, example.guessed)


def _opening(speaker: Speaker) -> list[tuple[float, float]]:
    """The turns that a voiceprint needs."""
    before_s = np.cumsum([0, *(end_s - start_s for start_s, end_s in speaker.turns)])
    return [turn for turn, s in zip(speaker.turns, before_s, strict=False) if s < speaker.speech_s]


def _reread(row: CallRow, example: Row[Any], secret: str, model: VoiceModel) -> Embedding | None:
    """None if the recording is gone, or has changed."""
    if row.recording and (call := as_stored(secret, row.call, row.recording)):
        spans = np.rint(np.array(example.turns) / FRAME_S).astype(int)
        frames = np.concatenate([np.arange(*span) for span in spans])
        with suppress(InputError):
            if audio := audio_of(call):
                recording = Recording(audio, (Track(example.channel, np.ones(0, bool)),))
                return Extractor(model).voiceprints(recording, [Segment(0, frames)])[0]
    return None
