"""Live calls as plain PCM over a WebSocket, and the answer to any live call by its id."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from fastapi import APIRouter, Request, WebSocket, WebSocketDisconnect, status

from whoagain.audio.decoding import TELEPHONE_RATE_HZ
from whoagain.errors import UsageError, WhoagainError
from whoagain.live import LiveAnswer, described_call
from whoagain.server.live_calls import BusyError, LiveCalls
from whoagain.server.responses import LiveIdentified
from whoagain.server.state import TheStore, service_of, store_of

_MAX_RATE_HZ = 192_000
_MAX_REASON_BYTES = 123  # what a close frame holds

router = APIRouter(prefix="/v1", tags=["identify"])


@router.get("/live/{call_id:path}", summary="Read the answer to a live call")
async def live_answer(call_id: str, request: Request, _: TheStore) -> LiveIdentified:
    """While the call runs, this is the answer so far. Afterwards it is what the store says."""
    live_calls: LiveCalls = request.state.live_calls
    return LiveIdentified.of(await live_calls.answer(call_id))


@router.websocket("/live")
async def live_pcm(socket: WebSocket) -> None:
    async def tell(answer: LiveAnswer) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):  # what has arrived still counts
            await socket.send_text(LiveIdentified.of(answer).model_dump_json())

    async with answering(socket, "WebSocket") as live_calls:
        given = socket.query_params
        call = described_call(given.get("call_id"), given.get("number"), given.get("consent"))
        rate_hz = _rate_hz(given.get("rate_hz", str(TELEPHONE_RATE_HZ)))
        await tell(await live_calls.take(call, rate_hz, _audio(socket), tell))


@asynccontextmanager
async def answering(socket: WebSocket, way: str) -> AsyncIterator[LiveCalls]:
    """Accept a socket, and in the end close it with a code and a reason."""
    await store_of(await service_of(socket))
    live_calls: LiveCalls = socket.state.live_calls
    code, reason = status.WS_1000_NORMAL_CLOSURE, ""
    await socket.accept()
    try:
        yield live_calls
    except WhoagainError as error:
        live_calls.note_failure(way, error)
        reason = str(error).encode(errors="replace")[:_MAX_REASON_BYTES].decode(errors="ignore")
        match error:
            case BusyError():
                code = status.WS_1013_TRY_AGAIN_LATER
            case UsageError():
                code = status.WS_1008_POLICY_VIOLATION
            case _:
                code = status.WS_1011_INTERNAL_ERROR
    with suppress(WebSocketDisconnect, RuntimeError):
        await socket.close(code, reason)


def _rate_hz(text: str) -> int:
    if not (len(text) <= 6 and text.isdecimal() and TELEPHONE_RATE_HZ <= int(text) <= _MAX_RATE_HZ):
        raise UsageError(f"rate_hz is from {TELEPHONE_RATE_HZ} to {_MAX_RATE_HZ}")
    return int(text)


async def _audio(socket: WebSocket) -> AsyncIterator[bytes]:
    while (message := await socket.receive())["type"] == "websocket.receive":
        if (pcm := message.get("bytes")) is not None:
            yield pcm
        elif message["text"].strip() == "end":
            return
        else:
            raise UsageError("send audio in binary messages; the only text is `end`")
