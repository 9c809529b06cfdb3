"""What `whoagain.open_store` returns: the part of `Store` that is promised to Python programs."""

from typing import Any, Self

from whoagain.errors import UsageError
from whoagain.store.decisions import Decision
from whoagain.store.privacy import Receipt
from whoagain.store.queries import Caller
from whoagain.store.store import Store


class CallerStore:
    """An open store. Its methods do what `whoagain callers` and `whoagain forget` do.

    A caller is given by id, present or merged, or by name; a call by its ref or its own id.
    One that the store does not have raises a `WhoagainError` that is also a `LookupError`.
    """

    def __init__(self, _store: Store) -> None:
        self._store = _store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._store.__exit__(failure)

    def close(self) -> None:
        self._store.close()

    def callers(self) -> list[Caller]:
        """The most frequent first."""
        return sorted(self._store.callers(), key=lambda each: -each.call_count)

    def caller(self, caller: str) -> Caller:
        return self._store.caller(*_texts(caller))

    def name(self, caller: str, name: str) -> Decision:
        """An empty name takes the name away."""
        return self._store.name(*_texts(caller, name))

    def merge(self, caller: str, *others: str) -> Decision:
        """These callers are one person. The merged ids still resolve."""
        return self._store.merge(*_texts(caller, *others))

    def split(self, caller: str, *calls: str) -> Decision:
        """These calls of the caller's are one other person's."""
        return self._store.split(*_texts(caller, *calls))

    def same(self, call: str, other: str) -> Decision:
        """These two calls are by one person."""
        return self._store.same(*_texts(call, other))

    def different(self, call: str, other: str) -> Decision:
        """These two calls are by two people."""
        return self._store.different(*_texts(call, other))

    def undo(self, number: int | None = None) -> Decision:
        """Take back the decision with that number, or else the latest."""
        if not isinstance(number, int | None):
            raise UsageError(f"undo takes a decision's number, not {type(number).__name__}")
        return self._store.undo(number)

    def watch(self, caller: str, reason: str) -> None:
        """Put a caller on the watch list. Answers that may be theirs then have it in `watch`."""
        self._store.watch(*_texts(caller, reason))

    def unwatch(self, caller: str) -> None:
        self._store.unwatch(*_texts(caller))

    def export(self, caller: str, *, vectors: bool = False) -> dict[str, Any]:
        """All that the store holds about one person. Only `vectors` adds their voiceprints."""
        (wanted,) = _texts(caller)
        return self._store.export(wanted, vectors)

    def forget(self, caller: str) -> Receipt:
        """Erase a caller and their calls, for good and without asking."""
        return self._store.forget(*_texts(caller))


def _texts(*values: str) -> tuple[str, ...]:
    for value in values:
        if not isinstance(value, str):
            raise UsageError(f"give an id or a name as a string, not {type(value).__name__}")
    return values
