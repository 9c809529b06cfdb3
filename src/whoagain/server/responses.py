"""The shapes of the answers. Every failure is `{"detail": "one line"}`, with a fitting status."""

import json
import re
from collections.abc import Callable, Iterator
from tempfile import TemporaryFile
from typing import IO, Any, Literal, Self

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, Field
from starlette.types import Receive, Scope, Send

from whoagain.errors import InputError, UsageError, WhoagainError
from whoagain.live import LiveAnswer
from whoagain.server.state import Service
from whoagain.store.exports import plain_identification
from whoagain.store.queries import NotStoredError

_RANGE = re.compile(r"bytes=(\d{1,18})-(\d{0,18})|bytes=-(\d{1,18})")
_CHUNK_BYTES = 2**16


class RunnerUp(BaseModel):
    caller: str
    name: str | None
    probability: float
    evidence: dict[str, float]
    watch: str | None


class Identified(BaseModel):
    """Whose voice this is. It is a suggestion, never authentication."""

    answer: Literal["known", "new", "unsure"]
    probability: float | None = Field(
        description="Of the caller if known, of a new caller if new, else of the first runner-up."
    )
    caller: str | None
    name: str | None
    speech_s: float
    note: str = Field(description="Why there is no voice to compare.")
    watch: str | None = Field(description="Why the caller, or a likely one, is on the watch list.")
    evidence: dict[str, float] = Field(description="Adds up to the log odds against a new caller.")
    runners_up: list[RunnerUp]
    history: list[dict[str, Any]] = Field(description="The known caller's calls.")


class LiveIdentified(Identified):
    call_id: str
    ended: bool
    provisional: bool = Field(description="True until the call has been stored and linked.")

    @classmethod
    def of(cls, live: LiveAnswer) -> Self:
        found = plain_identification(live.found)
        return cls(**found, call_id=live.call_id, ended=live.ended, provisional=live.provisional)


class Added(BaseModel):
    stored: bool
    note: str = Field(description="Why it was not stored, or has no caller.")
    call: dict[str, Any] | None = Field(description="Its caller is provisional until a link.")


class AsciiJSON(JSONResponse):
    """Users' text may have half a surrogate pair, which JSON can escape and UTF-8 cannot hold."""

    def render(self, content: object) -> bytes:
        return json.dumps(content, separators=(",", ":")).encode()


class TemporaryWav(StreamingResponse):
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

    @classmethod
    def written(cls, write: Callable[[IO[bytes]], None], wanted: str = "") -> Self:
        file = TemporaryFile()  # noqa: SIM115 (the response closes it)
        try:
            write(file)
            return cls(file, wanted)
        except BaseException:
            file.close()
            raise

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._file:
            await super().__call__(scope, receive, send)

    def _chunks(self, start: int, end: int) -> Iterator[bytes]:
        self._file.seek(start)
        for at in range(start, end, _CHUNK_BYTES):
            yield self._file.read(min(_CHUNK_BYTES, end - at))


class Refusal(BaseModel):
    detail: str


def refusal(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    # A file's name or a JSON string can hold half a surrogate pair, which UTF-8 cannot.
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status, headers)


def answer_errors(app: FastAPI, service: Service) -> None:
    store = service.store.database.name if service.store else None

    @app.exception_handler(WhoagainError)
    async def expected(_: Request, error: WhoagainError) -> JSONResponse:
        match error:
            case NotStoredError():
                return refusal(404, str(error))
            case InputError() if error.source == store:  # locked, full or out of reach
                return refusal(503, error.cause, {"Retry-After": "10"})
            case InputError() | UsageError():
                return refusal(422, str(error))
        return refusal(409, str(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        faults = (f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
        return refusal(422, "; ".join(faults))
