"""Work that outlasts its request. It reports its progress, and can be stopped at each report."""

import logging
from asyncio import CancelledError  # no `Exception`, so no stage takes it for a failure
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Lock, Timer
from typing import Any

from fastapi import HTTPException

from whoagain.errors import WhoagainError
from whoagain.runtime.progress import watching
from whoagain.server import limits

_logger = logging.getLogger(__name__)


@dataclass
class Job:
    """`done` of `total` counts within the `stage`. A `total` of zero is not known yet."""

    stage: str = "waiting"
    done: int = 0
    total: int = 0
    result: Any = None
    failure: str | None = None
    is_cancelled: bool = False
    future: Future[None] = field(default_factory=Future)
    expiry: Timer | None = None

    def report(self, title: str, done: int, total: int) -> None:
        if self.is_cancelled:
            raise CancelledError
        self.stage, self.done, self.total = title.partition(" ")[0], done, total


class Jobs:
    """Slow jobs have a queue of their own, so that no transcript waits for hours of audio."""

    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._lock = Lock()
        self._quick, self._slow = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    def start(
        self, id_: str, work: Callable[[], object], release: Callable[[], None], is_slow: bool
    ) -> Job:
        """`release` is called once the job no longer needs its files, whether it ran or not."""
        with self._lock:
            if id_ in self._jobs:  # the answer to the first request was lost
                release()
                return self._jobs[id_]
            if not self._make_room():
                release()
                raise HTTPException(503, "the server has too many jobs", {"Retry-After": "10"})
            job = self._jobs[id_] = Job()
            job.future = (self._slow if is_slow else self._quick).submit(self._run, id_, job, work)
        job.future.add_done_callback(lambda _: release())
        return job

    def get(self, id_: str) -> Job:
        if job := self._jobs.get(id_):
            return job
        raise HTTPException(404, "no such job; it has expired, or the server has restarted")

    def remove(self, id_: str) -> None:
        if job := self._jobs.pop(id_, None):
            job.is_cancelled = True
            job.future.cancel()
            if job.expiry:
                job.expiry.cancel()

    def close(self) -> None:
        for id_ in [*self._jobs]:
            self.remove(id_)
        self._quick.shutdown()
        self._slow.shutdown()

    def _make_room(self) -> bool:
        """A result that nobody has fetched gives way to new work."""
        ended = [id_ for id_, job in [*self._jobs.items()] if job.future.done()]
        if ended and len(self._jobs) >= limits.MAX_JOBS:
            self.remove(ended[0])
        return len(self._jobs) < limits.MAX_JOBS

    def _run(self, id_: str, job: Job, work: Callable[[], object]) -> None:
        try:
            job.report("reading", 0, 0)
            with watching(job.report):
                job.result = work()
        except CancelledError:
            return
        except WhoagainError as error:
            job.failure = str(error)
        except Exception:
            _logger.exception("a job failed")
            job.failure = "the server failed; its log says more"
        if not job.is_cancelled:
            job.expiry = Timer(limits.JOB_KEPT_S, self.remove, [id_])
            job.expiry.daemon = True
            job.expiry.start()
