"""Who makes a change, and what they saw. It is refused if the store no longer shows that."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select, update

from whoagain.errors import UsageError, WhoagainError
from whoagain.store.db.schema import decided_calls, decisions
from whoagain.store.decisions import Decision, read_decisions
from whoagain.store.queries import Caller, call_ref, find_call, find_caller, read_callers

_VERSION = re.compile(r"(caller-\d{1,9})\.(\d{1,9})\.[0-9a-f]{12}")
_MAX_REVIEWER_CHARACTERS = 200


class ChangedError(WhoagainError):
    """The store has changed since the reviewer saw it."""


def version_of(caller: Caller) -> str:
    """It differs whenever the id stands for other calls. Its count lets a refusal say how."""
    refs = " ".join(sorted(row.ref for row in caller.calls))
    return f"{caller.id}.{caller.call_count}.{hashlib.sha256(refs.encode()).hexdigest()[:12]}"


@dataclass(frozen=True)
class Review:
    """Each part is optional.

    versions: of the callers that the reviewer saw
    named: a caller, and the name that they saw, which is empty for none
    unanswered: two calls, which no decision had joined or parted
    """

    reviewer: str | None = None
    versions: Sequence[str] = ()
    named: tuple[str, str] | None = None
    unanswered: tuple[str, str] | None = None

    def __post_init__(self) -> None:
        if len(self.reviewer or "") > _MAX_REVIEWER_CHARACTERS:
            raise UsageError(f"a reviewer's name has up to {_MAX_REVIEWER_CHARACTERS} characters")

    def actor(self, login: str) -> str:
        """Nothing proves a reviewer's name, so the login that vouches for it is kept too."""
        return f"{self.reviewer} via {login}" if self.reviewer else login

    def check(self, db: Connection) -> None:
        """In the change's own transaction, so that nothing comes between the two."""
        for version in self.versions:
            _check_version(db, version)
        if self.named:
            now = _caller(db, self.named[0])
            if (now.name or "") != self.named[1]:
                change = f"is now called {now.name}" if now.name else "no longer has a name"
                raise ChangedError(f"{now.id} {change}")
        if self.unanswered:
            _check_unanswered(db, *self.unanswered)

    def sign(self, db: Connection, decision: Decision) -> Decision:
        own = decisions.c.id == decision.number
        db.execute(update(decisions).where(own).values(reviewer=self.reviewer))
        return read_decisions(db, own)[0]


UNCHECKED = Review()


def _caller(db: Connection, wanted: str) -> Caller:
    return read_callers(db, find_caller(db, wanted))[0]


def _check_version(db: Connection, version: str) -> None:
    if not (seen := _VERSION.fullmatch(version)):
        raise UsageError(f"{version!r} is not a caller's version")
    now = _caller(db, seen[1])
    if version_of(now) == version:
        return
    title = f"{now.name} ({now.id})" if now.name else now.id
    calls = f"{now.call_count:,} call{'s' * (now.call_count != 1)}"
    if now.id != seen[1]:
        raise ChangedError(f"{seen[1]} has since been merged into {title}, who has {calls}")
    if now.call_count != int(seen[2]):
        raise ChangedError(f"{title} now has {calls}, not {int(seen[2]):,}")
    raise ChangedError(f"{title} now has other calls")


def _check_unanswered(db: Connection, call: str, other: str) -> None:
    ids = [find_call(db, each).id for each in (call, other)]
    about = (select(decided_calls.c.decision).where(decided_calls.c.call == id_) for id_ in ids)
    standing = decisions.c.undone_s.is_(None)
    for answer in read_decisions(db, standing, *map(decisions.c.id.in_, about))[-1:]:
        is_same = len({call_ref(id_) in answer.together for id_ in ids}) == 1
        raise ChangedError(
            f"{answer.reviewer or answer.actor} has already said that these calls are by "
            f"{'one person' if is_same else 'two people'}; to change that, undo decision "
            f"{answer.number}"
        )
