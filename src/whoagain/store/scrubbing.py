"""When the database's files are rewritten after an erasure: at once, later, or on closing."""

import logging
from threading import Lock, Timer

from whoagain.errors import InputError
from whoagain.store.db.database import Database
from whoagain.store.db.rows import read_settings, write_settings

# How long a rewrite waits for other transactions. Everybody else waits behind it meanwhile.
PATIENCE_S = 3.0
DELAY_S = 300.0

_UNSCRUBBED = "erased data is still in the database's files"

_logger = logging.getLogger(__name__)


class Scrubber:
    """The store's `scrub_due` stays set until a rewrite is verified, so any process can finish."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._timer: Timer | None = None
        self._is_closed = False
        self._warned: str | None = None
        self._timer_lock, self._one_at_a_time = Lock(), Lock()

    def attempt(self) -> str | None:
        """Rewrite now if that is due. The answer is why it could not be done, for a receipt."""
        with self._one_at_a_time:
            try:
                obstacle = self._scrub()
            except InputError as error:  # on a full disk, the store must still answer
                obstacle = error.cause
        if obstacle:
            self.schedule()
        return obstacle and f"{_UNSCRUBBED}: {obstacle}"

    def attempt_or_warn(self) -> None:
        pending = self.attempt()
        if pending not in (None, self._warned):
            _logger.warning("%s: %s", self._database.name, pending)
        self._warned = pending

    def schedule(self) -> None:
        """Leave the rewrite to another thread, or to `close` if that comes first."""
        with self._timer_lock:
            if self._timer is None and not self._is_closed:
                self._timer = Timer(DELAY_S, self._when_due)
                self._timer.daemon = True
                self._timer.start()

    def close(self, finish: bool) -> None:
        with self._timer_lock:
            self._is_closed, timer, self._timer = True, self._timer, None
        if timer:
            timer.cancel()
            if finish:
                self.attempt_or_warn()
        with self._one_at_a_time:  # a rewrite that is under way still needs the database
            pass

    def _when_due(self) -> None:
        with self._timer_lock:
            self._timer = None
        self.attempt_or_warn()

    def _scrub(self) -> str | None:
        with self._database.reading() as db:
            before = read_settings(db)
        if not before.scrub_due:
            return None
        if obstacle := self._database.scrub(PATIENCE_S):
            return obstacle
        with self._database.writing() as db:
            if read_settings(db).era == before.era:  # or more was erased meanwhile
                write_settings(db, scrub_due=False)
        return None
