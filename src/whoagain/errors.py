"""The failures that a user can act on. Each reads as one complete line."""

from os import PathLike


class WhoagainError(Exception):
    """Base of every expected failure."""


class UsageError(WhoagainError, ValueError):
    """The request makes no sense, whatever the files hold."""


class InputError(WhoagainError):
    """A file cannot be used: `source` names it and `cause` says why."""

    def __init__(self, source: str | PathLike[str], cause: str) -> None:
        super().__init__(str(source), cause)
        self.source = str(source)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.source}: {self.cause}"
