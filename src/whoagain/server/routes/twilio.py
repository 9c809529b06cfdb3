"""Twilio Media Streams. The guards check its signature, and nothing is ever sent back."""

import asyncio
from collections.abc import AsyncIterator
from typing import Literal

import numpy as np
from fastapi import APIRouter, WebSocket
from pydantic import Base64Bytes, BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from whoagain.audio.decoding import TELEPHONE_RATE_HZ
from whoagain.errors import UsageError
from whoagain.live import described_call
from whoagain.server import limits
from whoagain.server.routes.live import answering

TWILIO_PATH = "/v1/twilio"
TWILIO_PATHS = (TWILIO_PATH, f"{TWILIO_PATH}/")  # a WebSocket follows no redirect

# G.711: a byte is the inverse of a sign, three bits of exponent and four of mantissa.
_CODES = np.arange(256) ^ 0xFF
_SIZES = ((((_CODES & 0x0F) << 3) + 0x84) << ((_CODES >> 4) & 7)) - 0x84
_MU_LAW = np.where(_CODES & 0x80, -_SIZES, _SIZES).astype("<i2")

router = APIRouter()


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _Format(_Part):
    encoding: Literal["audio/x-mulaw"]
    sample_rate: Literal[8000]


class _Start(_Part):
    call_sid: str
    tracks: list[str]
    media_format: _Format
    custom_parameters: dict[str, str] | None = None


class _Media(_Part):
    track: str = "inbound"
    payload: Base64Bytes


class _Event(_Part):
    event: str
    start: _Start | None = None
    media: _Media | None = None


@router.websocket(TWILIO_PATHS[0])
@router.websocket(TWILIO_PATHS[1])
async def twilio(socket: WebSocket) -> None:
    async with answering(socket, "Twilio") as live_calls:
        events = _events(socket)
        start = await _start(events)
        given = start.custom_parameters or {}
        call = described_call(start.call_sid, given.get("number"), given.get("consent"))
        track = "outbound" if start.tracks == ["outbound"] else "inbound"
        await live_calls.take(call, TELEPHONE_RATE_HZ, _audio(events, track))


def from_mu_law(payload: bytes) -> bytes:
    pcm: bytes = _MU_LAW[np.frombuffer(payload, np.uint8)].tobytes()
    return pcm


async def _events(socket: WebSocket) -> AsyncIterator[_Event]:
    while (message := await socket.receive())["type"] == "websocket.receive":
        try:
            event = _Event.model_validate_json(message.get("text") or "")
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"][:3])) or "message"
            raise UsageError(f"not a Twilio media stream: {place}: {fault['msg']}") from None
        if event.event == "stop":
            return
        yield event


async def _start(events: AsyncIterator[_Event]) -> _Start:
    try:
        async with asyncio.timeout(limits.OPENING_S):
            async for event in events:
                if event.start:
                    return event.start
    except TimeoutError:
        pass
    raise UsageError("the stream sent no `start` event")


async def _audio(events: AsyncIterator[_Event], track: str) -> AsyncIterator[bytes]:
    async for event in events:
        if event.media and event.media.track == track:
            yield from_mu_law(event.media.payload)
