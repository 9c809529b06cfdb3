"""The shapes of the answers, which OpenAPI shows."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from whoagain.callers.live.call import LiveAnswer
from whoagain.callers.memory.export import plain_identification


class RunnerUp(BaseModel):
    caller: str
    name: str | None
    probability: float
    evidence: dict[str, float]


class Identified(BaseModel):
    """Whose voice this is. It is a suggestion, never authentication."""

    answer: Literal["known", "new", "unsure"]
    probability: float | None = Field(
        description="Of the caller if known, of a new caller if new, else of the first runner-up."
    )
    caller: str | None
    name: str | None
    speech_s: float
    note: str = Field(description="Why there is no voice to compare.")
    evidence: dict[str, float] = Field(description="Adds up to the log odds against a new caller.")
    runners_up: list[RunnerUp]
    history: list[dict[str, Any]] = Field(description="The known caller's calls.")


class LiveIdentified(Identified):
    call_id: str
    ended: bool
    provisional: bool = Field(description="True until the call has been stored and linked.")

    @classmethod
    def of(cls, live: LiveAnswer) -> Self:
        found = plain_identification(live.found)
        return cls(**found, call_id=live.call_id, ended=live.ended, provisional=live.provisional)


class Added(BaseModel):
    stored: bool
    note: str = Field(description="Why it was not stored, or has no caller.")
    call: dict[str, Any] | None = Field(description="Its caller is provisional until a link.")
