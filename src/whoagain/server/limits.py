"""How much the server takes. Each limit is in docs/service.md."""

from dataclasses import dataclass
from time import monotonic

from cachetools import LRUCache

MAX_BODY_BYTES = 256 * 2**20
MAX_RECORDING_BYTES = 4 * 2**30  # for a request to these paths
RECORDING_PATHS = ("/v1/jobs/", "/v1/playable")
MAX_JOBS = 20
JOB_KEPT_S = 24 * 3600  # a result that nobody fetches
MAX_OPEN_BODY_BYTES = 4096  # on the routes that need no token
MAX_MESSAGE_BYTES = 2**20
MAX_CONNECTIONS = 500
MAX_CALL_S = 4 * 3600
OPENING_S = 10  # for a stream to say which call it is, or a body to go on in a full server
IDLE_S = 300  # some systems send nothing while a call is on hold
STORE_WAIT_S = 20  # for the last answer to a live call, and again for it to be stored
RETRY_S = 1

_MAX_CLIENTS = 10_000


@dataclass(frozen=True)
class Rate:
    per_s: float
    burst: int


ADMITTED_RATE = Rate(200, 2000)
STRANGER_RATE = Rate(5, 50)


class Allowances:
    """A token bucket for each client."""

    def __init__(self, rate: Rate) -> None:
        self._rate = rate
        self._buckets = LRUCache[str, tuple[float, float]](_MAX_CLIENTS)

    def take(self, client: str) -> bool:
        now = monotonic()
        left, then = self._buckets.get(client, (self._rate.burst, now))
        left = min(left + (now - then) * self._rate.per_s, self._rate.burst)
        self._buckets[client] = (left - 1 if left >= 1 else left, now)
        return left >= 1
