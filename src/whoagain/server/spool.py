"""Live calls on their way to the store, kept on disk so that they outlast an outage or a kill."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from pathlib import Path
from uuid import uuid4

import numpy as np
from filelock import FileLock, Timeout
from platformdirs import user_state_path

from whoagain.errors import InputError, WhoagainError
from whoagain.live import UnstoredCall
from whoagain.records import Call, Embedding
from whoagain.runtime.files import check_writable, naming_failures, write_bytes
from whoagain.server import limits
from whoagain.store.db.hashes import keyed_hash
from whoagain.store.db.rows import read_settings
from whoagain.store.store import Store

_PREFIX = "whoagain-spool-"

_logger = logging.getLogger(__name__)


def spool_folder(store: Store, chosen: Path | None = None) -> Path:
    """It is made, or refused, before the first call needs it."""
    root = chosen or _default_folder(store)
    try:
        with naming_failures(root):
            root.mkdir(0o700, parents=True, exist_ok=True)
        check_writable(root / _PREFIX)
    except InputError as error:
        raise InputError(root, f"{error.cause}; name a folder with --spool") from None
    return root


def _default_folder(store: Store) -> Path:
    """Beside a file, so that the voiceprints are on the disk that was chosen for them."""
    if store.database.file:
        file = store.database.file.resolve()
        return file.with_name(f"{file.name}-spool")
    with store.database.reading() as db:  # a URL can change, and two can look alike
        name = keyed_hash(read_settings(db).secret, "spool")
    return user_state_path("whoagain", appauthor=False) / f"spool-{name}"


class Spool:
    """A file for each call, until `keep` has taken it. Calls go to the store in turn."""

    def __init__(self, folder: Path, keep: Callable[[UnstoredCall], None], disk: Executor) -> None:
        self._folder = folder
        self._keep = keep
        self._disk = disk
        self._waiting: dict[asyncio.Task[None], UnstoredCall] = {}
        self._turn = asyncio.Lock()
        self.is_store_away = False

    def __len__(self) -> int:
        return len(self._waiting)

    def find(self, call_id: str) -> UnstoredCall | None:
        waiting = reversed(self._waiting.values())
        return next((each for each in waiting if each.call.id == call_id), None)

    async def write(self, name: str, unstored: UnstoredCall) -> None:
        """If the disk fails, the call is still stored from memory."""
        path, content = self._folder / f"{name}.json", _encoded(unstored)
        try:
            await asyncio.wrap_future(self._disk.submit(write_bytes, path, content, private=True))
        except InputError as error:
            _logger.warning("a live call would not outlast a kill: %s", error)

    def send(self, name: str, unstored: UnstoredCall) -> None:
        task = asyncio.create_task(self._deliver(name, unstored))
        self._waiting[task] = unstored
        task.add_done_callback(self._waiting.pop)

    def discard(self, name: str) -> None:
        self._disk.submit(_remove, self._folder / f"{name}.json")

    async def drain(self) -> None:
        """Wait for the calls that have been sent so far, but not for long."""
        if self._waiting:
            await asyncio.wait([*self._waiting], timeout=limits.STORE_WAIT_S)

    async def close(self) -> None:
        if not self.is_store_away:
            await self.drain()
        if self._waiting:
            _logger.warning(
                "live calls that wait in %s for the next start: %d", self._folder.parent, len(self)
            )
        for task in self._waiting:
            task.cancel()
        await asyncio.gather(*self._waiting, return_exceptions=True)

    async def _deliver(self, name: str, unstored: UnstoredCall) -> None:
        async with self._turn:
            while not await self._is_settled(unstored):
                await asyncio.sleep(limits.RETRY_S)
            path = self._folder / f"{name}.json"
            await asyncio.wrap_future(self._disk.submit(_remove, path))

    async def _is_settled(self, unstored: UnstoredCall) -> bool:
        try:
            await asyncio.to_thread(self._keep, unstored)
        except InputError as error:
            if not self.is_store_away:
                _logger.warning("live calls are spooled until the store answers: %s", error)
            self.is_store_away = True
            return False
        except WhoagainError as error:  # such as another encoder, which no wait would mend
            _logger.warning("a live call cannot be stored: %s", error)
        self.is_store_away = False
        return True


@asynccontextmanager
async def spooling(root: Path, keep: Callable[[UnstoredCall], None]) -> AsyncIterator[Spool]:
    """Each server has a folder, which it locks, and takes over those of servers that have gone."""
    folder = root / f"{_PREFIX}{uuid4().hex}"
    lock = _lock_of(folder)
    with naming_failures(root):
        lock.acquire()
        folder.mkdir(0o700)
        for other in root.glob(f"{_PREFIX}*/"):
            with suppress(Timeout):
                _take_over(other, folder)
    with ThreadPoolExecutor(1) as disk:  # one, so that a call's writes keep their order
        spool = Spool(folder, keep, disk)
        for name, unstored in _left_in(folder):
            spool.send(name, unstored)
        try:
            yield spool
        finally:
            await spool.close()
            lock.release()
    with suppress(OSError):  # it stays while it holds a call
        folder.rmdir()
        Path(lock.lock_file).unlink()


def _lock_of(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"), blocking=False, mode=0o600)


def _take_over(other: Path, own: Path) -> None:
    with _lock_of(other), suppress(FileNotFoundError):  # another server was quicker
        for file in [*other.iterdir()]:
            if file.suffix == ".json":
                file.replace(own / file.name)
            else:
                file.unlink()  # a draft
        other.rmdir()
    other.with_suffix(".lock").unlink(missing_ok=True)


def _left_in(folder: Path) -> list[tuple[str, UnstoredCall]]:
    left = []
    for file in sorted(folder.glob("*.json")):
        try:
            left.append((file.stem, _decoded(file.read_bytes())))
        except (ValueError, LookupError, TypeError):
            _logger.warning("%s: this spooled call is damaged, and is erased", file)
            _remove(file)
    return sorted(left, key=lambda each: each[1].began_s)


def _remove(file: Path) -> None:
    try:
        file.unlink(missing_ok=True)
    except OSError as error:
        _logger.warning("%s: this spooled call cannot be erased: %s", file, error.strerror)


def _encoded(unstored: UnstoredCall) -> bytes:
    call, voice = unstored.call, unstored.voice
    fields = {
        "id": call.id,
        "consent": call.consent,
        "time": call.time and call.time.isoformat(),
        "duration_s": call.duration_s,
        "number": call.number,
        "voice": voice and [voice.vector.tolist(), voice.encoder, voice.speech_s],
        "began_s": unstored.began_s,
        "compared_s": unstored.compared_s,
        "likely_callers": sorted(unstored.likely_callers),
    }
    return json.dumps(fields).encode()


def _decoded(content: bytes) -> UnstoredCall:
    fields = json.loads(content)
    call = Call(
        fields["id"],
        None,
        fields["consent"],
        time=datetime.fromisoformat(fields["time"]),
        duration_s=fields["duration_s"],
        number=fields["number"],
    )
    voice = fields["voice"]
    return UnstoredCall(
        call,
        voice and Embedding(np.array(voice[0], np.float32), *voice[1:]),
        fields["began_s"],
        fields["compared_s"],
        frozenset(fields["likely_callers"]),
    )
