"""Make room for a new connection, so that silent ones cannot shut the others out."""

import asyncio
from math import inf
from time import monotonic

from uvicorn.protocols.http.h11_impl import H11Protocol

from whoagain.server import limits

_CROWDED_TENTHS = 9  # short of full, as the request of a closed connection counts a little longer


class Connection(H11Protocol):
    """uvicorn counts a connection that never sends a request, and waits for it for ever."""

    _heard_s = inf

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._heard_s = monotonic()
        if (extra := len(self.connections) - limits.MAX_CONNECTIONS * _CROWDED_TENTHS // 10) > 0:
            others = (each for each in self.connections if isinstance(each, Connection))
            silent = [each for each in others if each is not self and each._is_silent()]
            for longest in sorted(silent, key=lambda each: each._heard_s)[:extra]:
                self.connections.discard(longest)
                longest.transport.abort()

    def data_received(self, data: bytes) -> None:
        self._heard_s = monotonic()
        super().data_received(data)

    def _is_silent(self) -> bool:
        """It has no request in progress, or has stopped in the middle of a body."""
        if self.cycle is None or self.cycle.response_complete:
            return not self.transport.get_write_buffer_size()
        is_awaited = self.cycle.more_body and self.transport.is_reading()
        return is_awaited and monotonic() - self._heard_s > limits.OPENING_S
