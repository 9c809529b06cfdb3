"""Read and correct a store's callers. A caller is given by id or name, and a call by its ref."""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from tempfile import TemporaryFile
from typing import IO, Annotated

from fastapi import APIRouter, Body, Header, HTTPException, Query, Request
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from whoagain.audio.decoding import write_wav
from whoagain.server.responses import AsciiJSON
from whoagain.server.state import TheStore
from whoagain.store.decisions import Decision
from whoagain.store.privacy import Plain, Receipt, plain_call, plain_caller
from whoagain.store.queries import Order

router = APIRouter(prefix="/v1", tags=["callers"], default_response_class=AsciiJSON)

_RANGE = re.compile(r"bytes=(\d{1,18})-(\d{0,18})|bytes=-(\d{1,18})")
_CHUNK_BYTES = 2**16

_Limit = Annotated[int, Query(ge=1, le=500)]
_Offset = Annotated[int, Query(ge=0)]
_One = Annotated[str, Body()]
_Several = Annotated[list[str], Body(embed=True, min_length=1, max_length=1000)]


@dataclass(frozen=True)
class ListedCaller:
    """`first` and `last` are the times of their calls, if any has one."""

    caller: str
    name: str | None
    call_count: int
    first: datetime | None
    last: datetime | None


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
        ListedCaller(each.id, each.name, each.call_count, *each.first_and_last)
        for each in found.callers
    ]
    return CallerList(found.total, listed)


@router.get("/callers/{caller}")
def show_caller(caller: str, store: TheStore) -> Plain:
    """A caller's calls, and the evidence for each. A merged id still resolves."""
    return plain_caller(store.caller(caller))


@router.delete("/callers/{caller}")
async def forget_caller(caller: str, request: Request, store: TheStore) -> Receipt:
    """Erase a caller and their calls, for good."""
    await request.state.live_calls.drain()  # so that their spooled calls go with the rest
    return await asyncio.to_thread(store.forget, caller)


@router.get("/callers/{caller}/export")
def export_caller(caller: str, store: TheStore) -> Plain:
    """All that the store holds about one person, less the voiceprints' vectors."""
    return store.export(caller)


@router.put("/callers/{caller}/name")
def name_caller(caller: str, name: Annotated[str, Body(embed=True)], store: TheStore) -> Decision:
    """Give a caller a name. An empty one takes it away."""
    return store.name(caller, name)


@router.post("/callers/{caller}/merge")
def merge_callers(caller: str, others: _Several, store: TheStore) -> Decision:
    """Say that these callers are one person."""
    return store.merge(caller, *others)


@router.post("/callers/{caller}/split")
def split_caller(caller: str, calls: _Several, store: TheStore) -> Decision:
    """Say that some of a caller's calls are one other person's."""
    return store.split(caller, *calls)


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
def say_same(call: _One, other: _One, store: TheStore) -> Decision:
    """Say that two calls are by one person."""
    return store.same(call, other)


@router.post("/decisions/different")
def say_different(call: _One, other: _One, store: TheStore) -> Decision:
    """Say that two calls are by two people."""
    return store.different(call, other)


@router.post("/decisions/{number}/undo")
def undo_decision(number: int, store: TheStore) -> Decision:
    """Take a decision back."""
    return store.undo(number)


class _TemporaryWav(StreamingResponse):
    """From an open file, which it closes. A player seeks by asking for a range."""

    media_type = "audio/wav"

    def __init__(self, file: IO[bytes], wanted: str, status_code: int = 200) -> None:
        size, headers = file.seek(0, 2), {"Accept-Ranges": "bytes"}
        start, end = 0, size
        if asked := _RANGE.fullmatch(wanted):  # HTTP lets a server pass over any other kind
            first, last, tail = asked.groups()
            start = max(size - int(tail), 0) if tail else int(first)
            end = min(int(last) + 1, size) if last else size
            if start >= end:
                raise HTTPException(416, "no such range", {"Content-Range": f"bytes */{size}"})
            status_code, headers["Content-Range"] = 206, f"bytes {start}-{end - 1}/{size}"
        headers["Content-Length"] = str(end - start)
        self._file = file
        super().__init__(self._chunks(start, end), status_code, headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._file:
            await super().__call__(scope, receive, send)

    def _chunks(self, start: int, end: int) -> Iterator[bytes]:
        self._file.seek(start)
        for at in range(start, end, _CHUNK_BYTES):
            yield self._file.read(min(_CHUNK_BYTES, end - at))


@router.get("/calls/{call:path}/audio", response_class=_TemporaryWav)
def play_call(
    call: str,
    store: TheStore,
    wanted: Annotated[str, Header(alias="Range", include_in_schema=False)] = "",
) -> _TemporaryWav:
    """The caller's channel of a stored call's recording, as 16-bit WAV at 8 kHz."""
    file = TemporaryFile()  # noqa: SIM115 (the response closes it)
    try:
        write_wav(*store.recording(call), file)
        return _TemporaryWav(file, wanted)
    except BaseException:
        file.close()
        raise
