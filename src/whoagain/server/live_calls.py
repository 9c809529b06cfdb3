"""The calls in progress, whichever way their audio comes."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Executor
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from uuid import uuid4

import numpy as np

from whoagain.audio.frontend import fingerprint_of
from whoagain.audio.vad import load_vad
from whoagain.embedding.features import PCM_SCALE
from whoagain.errors import InputError, UsageError, WhoagainError
from whoagain.linking.prompts import KnownPrompts
from whoagain.live import (
    NO_STORE,
    LiveAnswer,
    LiveCall,
    UnstoredCall,
    spooled_answer,
    stored_answer,
)
from whoagain.records import Call, Embedding
from whoagain.server import limits
from whoagain.server.metrics import Metrics
from whoagain.server.spool import Spool, spool_folder, spooling
from whoagain.server.state import Service
from whoagain.store.store import Store

Tell = Callable[[LiveAnswer], Awaitable[None]]

_SAMPLE_BYTES = 2
_STEPS_A_SECOND = 4  # packets last 20 ms, and each trip to a thread has a cost

_logger = logging.getLogger(__name__)


class BusyError(WhoagainError):
    """There is no room for another live call."""


class LiveCalls:
    """A stream is not read while its last piece waits for a core, so no queue can grow here.

    It never waits for the store, which is asked on other threads than those that embed.
    """

    def __init__(
        self, service: Service, store: Store, cores: Executor, metrics: Metrics, spool: Spool | None
    ) -> None:
        self._service = service
        self._store = store
        self._cores = cores
        self._metrics = metrics
        self._spool = spool
        self._model = store.voice_model(service.options.voice_model)
        self._ignored = [*map(fingerprint_of, service.options.ignore)]
        self._prompts = self._read_prompts()
        load_vad()  # so that the first call does not wait for it
        store.warm()
        self._calls: dict[str, LiveCall] = {}
        metrics.live_calls.set_function(self._in_progress)
        metrics.live_spooled.set_function(lambda: len(spool or ()))

    async def answer(self, call_id: str) -> LiveAnswer:
        if live := self._calls.get(call_id):
            return await asyncio.to_thread(live.answer)
        if self._spool and (unstored := self._spool.find(call_id)):
            return await asyncio.to_thread(spooled_answer, self._store, unstored)
        return await asyncio.to_thread(stored_answer, self._store, call_id)

    async def take(
        self, call: Call, rate_hz: int, audio: AsyncIterator[bytes], tell: Tell | None = None
    ) -> LiveAnswer:
        """Take 16-bit little-endian mono `audio` until it ends, and give the last answer."""
        live, name = LiveCall(call, rate_hz, self._store, self._model), uuid4().hex
        voices = asyncio.Queue[Embedding | None]()
        live.leave_out(self._prompts)
        with self._line(live):
            comparing = asyncio.create_task(self._compare(live, name, voices, tell))
            try:
                if tell:
                    await tell(live.answer())
                await self._write(live, name)
                async for pcm, last in _pieces(audio, rate_hz):
                    is_new = await self._push(live, pcm, last)
                    self._metrics.live_audio.inc(len(pcm) / _SAMPLE_BYTES / rate_hz)
                    if is_new or last:
                        await self._write(live, name)
                        if last or live.voice:
                            voices.put_nowait(None if last else live.voice)
                await asyncio.wait([comparing], timeout=limits.STORE_WAIT_S)
            finally:  # a stream that breaks off is a call too
                comparing.cancel()
                if self._spool is not None and (unstored := live.unstored()):
                    self._spool.send(name, unstored)
                elif self._spool is not None:  # its speech may have turned out to be a prompt
                    self._spool.discard(name)
        answer = comparing.result() if comparing.done() else live.unsure(NO_STORE, ended=True)
        if self._spool and not self._spool.is_store_away and answer.found.note != NO_STORE:
            await self._spool.drain()
        self._metrics.live_outcomes.labels(answer.found.answer).inc()
        return answer

    async def drain(self) -> None:
        if self._spool:
            await self._spool.drain()

    def note_failure(self, way: str, error: WhoagainError) -> None:
        outcome = "refused" if isinstance(error, BusyError | UsageError) else "failed"
        self._metrics.live_outcomes.labels(outcome).inc()
        _logger.warning("a live call over %s was dropped: %s", way, error)

    async def _compare(
        self, live: LiveCall, name: str, voices: asyncio.Queue[Embedding | None], tell: Tell | None
    ) -> LiveAnswer:
        """Each voice in turn, and at None the whole call."""
        with suppress(InputError):  # those of the last call will do while the store is away
            self._prompts = await asyncio.to_thread(self._read_prompts)
            live.leave_out(self._prompts)
        while True:
            voice = await voices.get()
            try:
                answer = await asyncio.to_thread(live.answer, voice)
                await self._write(live, name)
            except InputError:
                answer = live.unsure(NO_STORE, ended=voice is None)
            if voice is None:
                return answer
            if tell:
                await tell(answer)

    def _read_prompts(self) -> KnownPrompts:
        known = self._store.prompts()
        return replace(known, ignored=self._ignored or known.ignored)

    async def _write(self, live: LiveCall, name: str) -> None:
        if self._spool is not None and (unstored := live.unstored()):
            await self._spool.write(name, unstored)

    def _in_progress(self) -> int:
        return sum(not live.ended for live in self._calls.values())

    async def _push(self, live: LiveCall, pcm: bytes, last: bool) -> bool:
        samples = np.frombuffer(pcm, "<i2").astype(np.float32) / PCM_SCALE
        with self._metrics.live_steps.time():
            return await asyncio.wrap_future(self._cores.submit(live.push, samples, last))

    @contextmanager
    def _line(self, live: LiveCall) -> Iterator[None]:
        if live.call.id in self._calls:
            raise UsageError("a call with this id is in progress")
        if (count := self._in_progress()) >= self._service.max_live_calls:
            raise BusyError(f"{count} calls are in progress; see --max-live-calls")
        self._calls[live.call.id] = live
        try:
            yield
        finally:
            del self._calls[live.call.id]


@asynccontextmanager
async def taking_calls(
    service: Service, store: Store, cores: Executor, metrics: Metrics
) -> AsyncIterator[LiveCalls]:
    def keep(unstored: UnstoredCall) -> None:
        if not unstored.keep(store, service.options):
            _logger.warning("a live call is not stored, as its caller may have been forgotten")

    if service.keep_live:
        async with spooling(spool_folder(store, service.spool), keep) as spool:
            yield LiveCalls(service, store, cores, metrics, spool)
    else:
        yield LiveCalls(service, store, cores, metrics, None)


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
