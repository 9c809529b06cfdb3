"""Whose voice this is, among a store's callers."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace

from sqlalchemy import Connection

from whoagain.linking.options import DEFAULT_FALSE_LINK_RATE
from whoagain.linking.result import caller_id
from whoagain.parameters import DECISION
from whoagain.records import Call, Embedding
from whoagain.scoring.decision import Answer
from whoagain.store import watch_list
from whoagain.store.db.rows import read_settings
from whoagain.store.db.schema import callers
from whoagain.store.encoder import check_encoder
from whoagain.store.identities import read_identities
from whoagain.store.index import CallerIndex
from whoagain.store.queries import StoredCall, read_callers


@dataclass(frozen=True)
class Candidate:
    """`evidence` adds up to the log odds of this caller against a new one.

    `watch` is why they are on the watch list, if they are.
    """

    caller: str
    name: str | None
    probability: float
    evidence: Mapping[str, float] = field(hash=False)
    watch: str | None = None


@dataclass(frozen=True)
class Identification:
    """Whose voice this is. It is a suggestion, never authentication.

    `probability` is that of `caller` if they are known, of a new caller if the answer is new,
    and of the first of `candidates` if it is unsure. Those are the likeliest callers, best first.
    `history` has the known caller's calls. `note` says why there is no voice to compare, and
    `failed` that the recording is unreadable. `call` is the one that was asked about.
    `watch` is why the caller, or a candidate who is likely too, is on the watch list.
    """

    answer: Answer
    probability: float | None = None
    caller: str | None = None
    name: str | None = None
    candidates: tuple[Candidate, ...] = ()
    history: tuple[StoredCall, ...] = ()
    speech_s: float = 0.0
    note: str = ""
    _: KW_ONLY
    watch: str | None = None
    failed: bool = False
    call: Call | None = field(default=None, compare=False)

    @property
    def runners_up(self) -> tuple[Candidate, ...]:
        return tuple(each for each in self.candidates if each.caller != self.caller)


def with_flags(found: Identification, reasons: Mapping[str, str]) -> Identification:
    """`reasons` are those of the watch list, by caller."""
    candidates = tuple(replace(each, watch=reasons.get(each.caller)) for each in found.candidates)
    likely = (
        each.watch
        for each in candidates
        if each.caller == found.caller or each.probability >= DECISION.unsure_probability
    )
    return replace(found, candidates=candidates, watch=next(filter(None, likely), None))


def identify(
    db: Connection, index: CallerIndex, voice: Embedding, false_link_rate: float | None = None
) -> Identification:
    settings = read_settings(db)
    check_encoder(settings, voice.encoder)
    rate = false_link_rate or settings.false_link_rate or DEFAULT_FALSE_LINK_RATE
    if not (result := index.find(voice, rate)):
        return Identification("new", 1.0, speech_s=voice.speech_s)
    found, ids = result
    names = {id_: each.name for id_, each in read_identities(db, callers.c.id.in_(ids)).items()}
    candidates = tuple(
        Candidate(
            caller_id(id_),
            names.get(id_),
            round(match.probability, 3),
            {"prior": round(match.log_prior, 2), "voice": round(match.log_ratio, 2)},
        )
        for id_, match in zip(ids, found.matches, strict=True)
    )
    best = candidates[0]
    probability = round(found.new_probability, 3) if found.answer == "new" else best.probability
    answer = Identification(found.answer, probability, None, None, candidates, (), voice.speech_s)
    if found.answer == "known":
        # Another thread may have brought the index past `db`, which then lacks the newest callers.
        history = tuple(row for each in read_callers(db, ids[0]) for row in each.calls)
        answer = replace(answer, caller=best.caller, name=best.name, history=history)
    return with_flags(answer, watch_list.reasons(db, (each.caller for each in candidates)))
