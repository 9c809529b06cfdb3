"""Share tasks among threads, processes or the workers of a Dask scheduler, all in one way."""

import logging
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib.util import find_spec
from itertools import islice
from math import ceil
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from whoagain.errors import InputError, UsageError, WhoagainError
from whoagain.runtime.logs import Logged, collecting_logs

MAX_IN_FLIGHT = 1000
KILLED = "its worker was killed, perhaps for lack of memory"

_CONNECT_S = 10
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")

_T = TypeVar("_T")
_R = TypeVar("_R")
_loading = Lock()


_logger = logging.getLogger(__name__)


def as_they_end(
    pool: Executor, task: Callable[[_T], _R], items: Iterable[_T]
) -> Iterator[tuple[int, _R | None]]:
    """Each item's place and its result, which is None if the item's worker was killed."""
    waiting = enumerate(items)
    running: dict[Future[_R], int] = {}
    try:
        while True:
            for place, item in islice(waiting, MAX_IN_FLIGHT - len(running)):
                running[_submit(pool, task, item)] = place
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                is_lost = isinstance(future.exception(), BrokenExecutor)
                yield running.pop(future), None if is_lost else future.result()
    finally:
        for future in running:
            future.cancel()


def in_order(
    pool: Executor,
    task: Callable[[_T], _R],
    items: Sequence[_T],
    step: Callable[[], None] = lambda: None,
) -> list[_R | None]:
    """`step` is called as each ends."""
    results: list[_R | None] = [None] * len(items)
    for place, result in as_they_end(pool, task, items):
        results[place] = result
        step()
    return results


def _submit(pool: Executor, task: Callable[[_T], _R], item: _T) -> Future[_R]:
    try:
        return pool.submit(task, item)
    except BrokenExecutor as error:
        refused = Future[_R]()
        refused.set_exception(error)
        return refused


@contextmanager
def dask_workers(address: str) -> Iterator[Executor]:
    """The workers of the scheduler at `address`. The task of one that dies goes to another."""
    if not find_spec("distributed"):
        raise WhoagainError(
            'a scheduler needs the dask extra: in a checkout, pip install ".[dask]"'
        )
    from distributed import Client

    if not address.strip():  # Dask would start a cluster of its own
        raise UsageError("the scheduler needs an address, such as tcp://10.0.0.5:8786")
    try:
        client: Any = Client(address, timeout=_CONNECT_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except (ValueError, TypeError, RuntimeError) as error:
        raise UsageError(
            f"{address}: not a scheduler's address that can be used: {error}"
        ) from None
    except OSError as error:
        raise InputError(address, "no Dask scheduler answers there") from error
    with client:
        if not client.nthreads():
            _logger.warning("%s has no workers yet; waiting for one", address)
        # Not pure, or a file that has changed would get the answer from before.
        yield _DaskExecutor(client.get_executor(pure=False), address)


class _DaskExecutor(Executor):
    """Dask's own executor, made to fail and to log as a local one does."""

    def __init__(self, executor: Executor, address: str) -> None:
        self._executor = executor
        self._gone = InputError(address, "the scheduler has gone, or has cancelled the work")

    def submit(self, fn: Callable[..., _R], /, *args: Any, **kwargs: Any) -> Future[_R]:
        # A scheduler opens what passes through it, and so would load the models too.
        sealed = pickle.dumps(partial(fn, *args, **kwargs))
        try:
            theirs = self._executor.submit(_run_sealed, sealed)
        except Exception as error:  # a closed client raises nothing narrower
            raise self._gone from error
        ours = Future[_R]()
        ours.set_running_or_notify_cancel()  # closing the client is what cancels
        theirs.add_done_callback(partial(self._pass_on, ours))
        return ours

    def _pass_on(self, ours: Future[_R], theirs: Future[tuple[_R, Logged]]) -> None:
        from distributed import KilledWorker

        if theirs.cancelled():
            ours.set_exception(self._gone)
        elif error := theirs.exception():
            ours.set_exception(BrokenExecutor() if isinstance(error, KilledWorker) else error)
        else:
            result, logged = theirs.result()
            for level, message in logged:
                _logger.log(level, "%s", message)
            ours.set_result(result)


def _run_sealed(sealed: bytes) -> tuple[object, Logged]:
    with _loading:  # so that a worker's threads do not each load the model
        _prepare_worker()
        task = pickle.loads(sealed)
    with collecting_logs() as logged:
        return task(), logged


@cache
def _prepare_worker() -> None:
    threadpool_limits(1)  # whole inputs are the parallel work
    logging.getLogger("whoagain").setLevel(logging.INFO)


def usable_cores() -> int:
    """Those that the process may run on, or fewer if its CPU time is limited."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_quotas()])


def _quotas() -> Iterator[int]:
    """In cores, of the process's control group and each above it, up to a container's own."""
    try:
        groups = [line.split(":", 2) for line in _OWN_CGROUPS.read_text().splitlines()]
    except OSError:  # only Linux has them
        return
    for _, controllers, name in groups:
        if not controllers:  # version 2
            root, files = _CGROUPS, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            root, files = _CGROUPS / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        own = Path(name.lstrip("/"))
        for group in (own, *own.parents):
            with suppress(OSError, ValueError):  # no limit is `max`, or -1
                text = " ".join((root / group / file).read_text() for file in files)
                quota_us, period_us = map(int, text.split())
                if quota_us > 0:
                    yield ceil(quota_us / period_us)


@contextmanager
def threads(jobs: int | None) -> Iterator[Executor]:
    pool = ThreadPoolExecutor(jobs or usable_cores())
    try:
        with threadpool_limits(1):  # whole inputs are the parallel work
            yield pool
    finally:
        pool.shutdown(cancel_futures=True)
