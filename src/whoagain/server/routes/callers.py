"""Read and correct a store's callers. A caller is given by id or name, and a call by its ref."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from threading import Lock
from typing import Annotated
from urllib.parse import unquote

from cachetools import TTLCache
from fastapi import APIRouter, Body, Depends, Header, Query, Request

from whoagain.audio.decoding import write_wav
from whoagain.server.responses import AsciiJSON, TemporaryWav
from whoagain.server.state import TheStore
from whoagain.store.decisions import Decision
from whoagain.store.exports import Plain, plain_call, plain_caller
from whoagain.store.privacy import Receipt
from whoagain.store.queries import Order
from whoagain.store.review import Review, version_of

router = APIRouter(prefix="/v1", tags=["callers"], default_response_class=AsciiJSON)

_MAX_REPEATS, _REPEAT_S = 10_000, 12 * 3600

_Limit = Annotated[int, Query(ge=1, le=500)]
_Offset = Annotated[int, Query(ge=0)]
_One = Annotated[str, Body()]
_Unanswered = Annotated[bool, Body(description="Refuse if a decision about the pair stands.")]
_Several = Annotated[list[str], Body(embed=True, min_length=1, max_length=1000)]


async def _review(
    seen: Annotated[
        list[str] | None,
        Query(description="A caller's `version`. The request is refused if it is out of date."),
    ] = None,
    whoagain_reviewer: Annotated[str, Header(description="A name, percent-encoded.")] = "",
) -> Review:
    return Review(" ".join(unquote(whoagain_reviewer).split()) or None, seen or ())


class Repeats:
    """The latest decisions by their requests' keys, for a client whose answer was lost."""

    def __init__(self) -> None:
        self._decisions = TTLCache[tuple[str, str], Decision](_MAX_REPEATS, _REPEAT_S)
        self._lock = Lock()

    def once(self, path: str, key: str | None, decide: Callable[[], Decision]) -> Decision:
        if not key:
            return decide()
        with self._lock:  # as the store has one writer at a time, this delays nobody
            if (path, key) not in self._decisions:
                self._decisions[path, key] = decide()
            return self._decisions[path, key]

    def clear(self) -> None:
        with self._lock:
            self._decisions.clear()


_Decide = Callable[[Callable[[], Decision]], Decision]


async def _once(
    request: Request,
    idempotency_key: Annotated[
        str | None, Header(max_length=100, description="A repeat with this key decides nothing.")
    ] = None,
) -> _Decide:
    return partial(request.app.state.repeats.once, request.url.path, idempotency_key)


_TheReview = Annotated[Review, Depends(_review)]
_Once = Annotated[_Decide, Depends(_once)]


@dataclass(frozen=True)
class ListedCaller:
    """`first` and `last` are the times of their calls, if any has one."""

    caller: str
    name: str | None
    call_count: int
    first: datetime | None
    last: datetime | None
    version: str


@dataclass(frozen=True)
class CallerList:
    """`total` counts the callers that match, on every page."""

    total: int
    callers: list[ListedCaller]


@dataclass(frozen=True)
class DoubtfulLink:
    """Is `call` by the person in `other`? `linked` says whether the store takes it to be.

    `probability` is the chance that the store has `call` in the right place, and `evidence` adds
    up to the log odds of the link.
    """

    call: Plain
    other: Plain
    linked: bool
    probability: float
    evidence: dict[str, float]


@router.get("/callers")
def list_callers(
    store: TheStore,
    search: Annotated[str, Query(description="Part of a name, an id or a number.")] = "",
    order: Order = "calls",
    offset: _Offset = 0,
    limit: _Limit = 50,
) -> CallerList:
    """One page of the callers."""
    found = store.roster(search, order, offset, limit)
    listed = [
        ListedCaller(each.id, each.name, each.call_count, *each.first_and_last, version_of(each))
        for each in found.callers
    ]
    return CallerList(found.total, listed)


@router.get("/callers/{caller}")
def show_caller(caller: str, store: TheStore) -> Plain:
    """A caller's calls, and the evidence for each. A merged id still resolves."""
    found = store.caller(caller)
    return plain_caller(found) | {"version": version_of(found)}


@router.delete("/callers/{caller}")
async def forget_caller(
    caller: str, request: Request, store: TheStore, review: _TheReview
) -> Receipt:
    """Erase a caller and their calls, for good."""
    await request.state.live_calls.drain()  # so that their spooled calls go with the rest
    receipt = await asyncio.to_thread(store.forget, caller, review=review)
    await asyncio.to_thread(request.app.state.repeats.clear)  # they may hold the name
    return receipt


@router.get("/callers/{caller}/export")
def export_caller(caller: str, store: TheStore, review: _TheReview) -> Plain:
    """All that the store holds about one person, less the voiceprints' vectors."""
    return store.export(caller, review=review)


@router.put("/callers/{caller}/name")
def name_caller(
    caller: str,
    name: Annotated[str, Body()],
    store: TheStore,
    review: _TheReview,
    once: _Once,
    was: Annotated[str | None, Body(description="Refuse unless this is their name now.")] = None,
) -> Decision:
    """Give a caller a name. An empty one takes it away."""
    review = replace(review, named=None if was is None else (caller, was))
    return once(lambda: store.name(caller, name, review=review))


@router.post("/callers/{caller}/merge")
def merge_callers(
    caller: str, others: _Several, store: TheStore, review: _TheReview, once: _Once
) -> Decision:
    """Say that these callers are one person."""
    return once(lambda: store.merge(caller, *others, review=review))


@router.post("/callers/{caller}/split")
def split_caller(
    caller: str, calls: _Several, store: TheStore, review: _TheReview, once: _Once
) -> Decision:
    """Say that some of a caller's calls are one other person's."""
    return once(lambda: store.split(caller, *calls, review=review))


@router.get("/doubts")
def list_doubts(store: TheStore, limit: _Limit = 20) -> list[DoubtfulLink]:
    """The matches most worth a person's check, the least certain first."""
    return [
        DoubtfulLink(
            plain_call(each.call),
            plain_call(each.other),
            each.linked,
            each.probability,
            dict(each.evidence),
        )
        for each in store.doubts(limit)
    ]


@router.get("/decisions")
def list_decisions(store: TheStore, offset: _Offset = 0, limit: _Limit = 50) -> list[Decision]:
    """What people have decided, the newest first."""
    return store.decisions()[::-1][offset : offset + limit]


@router.post("/decisions/same")
def say_same(
    call: _One,
    other: _One,
    store: TheStore,
    review: _TheReview,
    once: _Once,
    unanswered: _Unanswered = False,
) -> Decision:
    """Say that two calls are by one person."""
    review = replace(review, unanswered=(call, other) if unanswered else None)
    return once(lambda: store.same(call, other, review=review))


@router.post("/decisions/different")
def say_different(
    call: _One,
    other: _One,
    store: TheStore,
    review: _TheReview,
    once: _Once,
    unanswered: _Unanswered = False,
) -> Decision:
    """Say that two calls are by two people."""
    review = replace(review, unanswered=(call, other) if unanswered else None)
    return once(lambda: store.different(call, other, review=review))


@router.post("/decisions/{number}/undo")
def undo_decision(number: int, store: TheStore, review: _TheReview) -> Decision:
    """Take a decision back."""
    return store.undo(number, review=review)


@router.get("/calls/{call:path}/audio", response_class=TemporaryWav)
def play_call(
    call: str,
    store: TheStore,
    wanted: Annotated[str, Header(alias="Range", include_in_schema=False)] = "",
) -> TemporaryWav:
    """The caller's channel of a stored call's recording, as 16-bit WAV at 8 kHz."""
    return TemporaryWav.written(lambda file: write_wav(*store.recording(call), file), wanted)
