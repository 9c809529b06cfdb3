"""Asterisk's AudioSocket: over TCP, packets of a type byte, a 16-bit length and a payload."""

import asyncio
import logging
import socket
import struct
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from uuid import UUID

import numpy as np

from whoagain.errors import UsageError, WhoagainError
from whoagain.live import described_call
from whoagain.server import limits
from whoagain.server.live_calls import LiveCalls

_HEADER = struct.Struct(">BH")
_OPENING = _HEADER.pack(0x01, 16)  # the call's UUID follows
_HANG_UP, _ERROR = 0x00, 0xFF
_RATES_HZ = dict(
    enumerate((8000, 12_000, 16_000, 24_000, 32_000, 44_100, 48_000, 96_000, 192_000), 0x10)
)
# Read as PCM, G.711 and G.722 have over 40% of their samples above half of full scale. Speech has
# under 20% there, even if it is clipped.
_LOUD, _MAX_LOUD_SHARE, _JUDGED_BYTES = 2**14, 1 / 3, 32_000

_logger = logging.getLogger(__name__)


@asynccontextmanager
async def serving_audiosocket(
    listener: socket.socket, live_calls: LiveCalls
) -> AsyncIterator[None]:
    """On leaving, the calls in progress end as if they had hung up."""
    connections: dict[asyncio.Task[None], asyncio.StreamWriter] = {}

    def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(connections) >= limits.MAX_CONNECTIONS:
            writer.close()
            return
        task = asyncio.create_task(_answer(reader, writer, live_calls))
        connections[task] = writer
        task.add_done_callback(connections.pop)

    server = await asyncio.start_server(connected, sock=listener)
    try:
        yield
    finally:
        server.close()
        for writer in connections.values():
            writer.close()
        await asyncio.gather(*connections)


async def _answer(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, live_calls: LiveCalls
) -> None:
    try:
        # A connection that says nothing at all is a port check.
        with suppress(asyncio.IncompleteReadError, ConnectionError, TimeoutError):
            async with asyncio.timeout(limits.OPENING_S):
                if await reader.readexactly(_HEADER.size) != _OPENING:
                    raise UsageError("it does not begin with a UUID packet")
                call = described_call(str(UUID(bytes=await reader.readexactly(16))))
            packets = _audio_packets(reader)
            async with asyncio.timeout(limits.IDLE_S):
                first = await anext(packets, None)
            if first:
                await live_calls.take(call, first[0], _checked(_at_one_rate(*first, packets)))
    except WhoagainError as error:
        live_calls.note_failure("AudioSocket", error)
    finally:
        writer.close()


async def _audio_packets(reader: asyncio.StreamReader) -> AsyncIterator[tuple[int, bytes]]:
    """Each with its sample rate. Keypad digits and unknown types are passed over."""
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            kind, length = _HEADER.unpack(await reader.readexactly(_HEADER.size))
            payload = await reader.readexactly(length)
            if kind in (_HANG_UP, _ERROR):
                return
            if kind in _RATES_HZ:
                yield _RATES_HZ[kind], payload


async def _checked(audio: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Asterisk's channel driver sends any other codec under the type of 8 kHz PCM."""
    sound = bytearray()
    async for pcm in audio:
        if len(sound) < _JUDGED_BYTES and len(set(pcm)) > 1:  # digital silence says nothing
            sound += pcm
            if len(sound) >= _JUDGED_BYTES and _is_coded(sound):
                _logger.warning("an AudioSocket call is not PCM; end its dial string in /c(slin)")
        yield pcm


def _is_coded(sound: bytearray) -> bool:
    samples = np.frombuffer(sound, "<i2", len(sound) // 2).astype(int)
    return bool((abs(samples) > _LOUD).mean() > _MAX_LOUD_SHARE)


async def _at_one_rate(
    rate_hz: int, first: bytes, rest: AsyncIterator[tuple[int, bytes]]
) -> AsyncIterator[bytes]:
    yield first
    async for its_rate_hz, pcm in rest:
        if its_rate_hz != rate_hz:
            raise UsageError("its sample rate changed")
        yield pcm
