"""The calls in progress, whichever way their audio comes."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

import numpy as np

from whoagain.audio.vad import load_vad
from whoagain.embedding.features import PCM_SCALE
from whoagain.errors import UsageError, WhoagainError
from whoagain.live import LiveAnswer, LiveCall, stored_answer
from whoagain.records import Call
from whoagain.server import limits
from whoagain.server.metrics import Metrics
from whoagain.server.state import Service
from whoagain.store.store import Store

Tell = Callable[[LiveAnswer], Awaitable[None]]

_SAMPLE_BYTES = 2
_STEPS_A_SECOND = 4  # packets last 20 ms, and each trip to a thread has a cost

_logger = logging.getLogger(__name__)


class BusyError(WhoagainError):
    """There is no room for another live call."""


class LiveCalls:
    """A stream is not read while its last piece waits for a core, so no queue can grow here."""

    def __init__(self, service: Service, store: Store, cores: Executor, metrics: Metrics) -> None:
        self._service = service
        self._store = store
        self._cores = cores
        self._metrics = metrics
        self._model = store.voice_model(service.options.voice_model)
        load_vad()  # so that the first call does not wait for it
        self._calls: dict[str, LiveCall] = {}
        metrics.live_calls.set_function(lambda: len(self._calls))

    def answer(self, call_id: str) -> LiveAnswer:
        live = self._calls.get(call_id)
        return live.answer() if live else stored_answer(self._store, call_id)

    async def take(
        self, call: Call, rate_hz: int, audio: AsyncIterator[bytes], tell: Tell | None = None
    ) -> LiveAnswer:
        """Take 16-bit little-endian mono `audio` until it ends, and give the last answer."""
        live = LiveCall(call, rate_hz, self._store, self._model)
        # The store may make a thread wait, so it is never asked on the cores that embed.
        with self._line(live):
            if tell:
                await tell(live.answer())
            async for pcm, last in _pieces(audio, rate_hz):
                is_new = await self._push(live, pcm, last)
                self._metrics.live_audio.inc(len(pcm) / _SAMPLE_BYTES / rate_hz)
                if is_new and tell and not last:
                    await tell(await asyncio.to_thread(live.answer))
            answer = await asyncio.to_thread(live.answer)
            if self._service.keep_live:
                await asyncio.to_thread(live.keep)
        self._metrics.live_outcomes.labels(answer.found.answer).inc()
        return answer

    def note_failure(self, way: str, error: WhoagainError) -> None:
        outcome = "refused" if isinstance(error, BusyError | UsageError) else "failed"
        self._metrics.live_outcomes.labels(outcome).inc()
        _logger.warning("a live call over %s was dropped: %s", way, error)

    async def _push(self, live: LiveCall, pcm: bytes, last: bool) -> bool:
        samples = np.frombuffer(pcm, "<i2").astype(np.float32) / PCM_SCALE
        with self._metrics.live_steps.time():
            return await asyncio.wrap_future(self._cores.submit(live.push, samples, last))

    @contextmanager
    def _line(self, live: LiveCall) -> Iterator[None]:
        if live.call.id in self._calls:
            raise UsageError("a call with this id is in progress")
        if len(self._calls) >= self._service.max_live_calls:
            raise BusyError(f"{len(self._calls)} calls are in progress; see --max-live-calls")
        self._calls[live.call.id] = live
        try:
            yield
        finally:
            del self._calls[live.call.id]


async def _pieces(audio: AsyncIterator[bytes], rate_hz: int) -> AsyncIterator[tuple[bytes, bool]]:
    """Whole samples, and whether they are the last. A call also ends if it is idle or too long."""
    second = rate_hz * _SAMPLE_BYTES
    held, left = bytearray(), limits.MAX_CALL_S * second
    while True:
        try:
            async with asyncio.timeout(limits.IDLE_S):
                packet = await anext(audio, None)
        except TimeoutError:
            packet = None
        held += packet or b""
        last = packet is None or len(held) >= left
        if last or len(held) >= second // _STEPS_A_SECOND:
            whole = len(held) - len(held) % _SAMPLE_BYTES
            yield bytes(held[:whole]), last
            del held[:whole]
            left -= whole
        if last:
            return
