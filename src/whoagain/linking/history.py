"""What earlier calls showed, so that a few new ones are understood as well as a large batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from whoagain.linking.agents import AgentIds
from whoagain.linking.parties import Parties
from whoagain.linking.prompts import KnownPrompts
from whoagain.linking.sides import Layout
from whoagain.records import Embedding


@dataclass(frozen=True)
class EarlierCall:
    """The two voices of a call. The caller was put on `side`, and the other is named `agent`."""

    layout: Layout
    parties: Parties
    side: int
    agent: str
    guessed: bool

    @property
    def agent_voice(self) -> Embedding:
        return next(v.embedding for side, v in self.parties.speakers.items() if side != self.side)


@dataclass(frozen=True)
class History:
    """`sides` are the caller's in the latest calls. `mixed` says that mono calls mostly were."""

    prompts: KnownPrompts = field(default_factory=KnownPrompts)
    calls: Mapping[int, EarlierCall] = field(default_factory=dict)
    sides: Mapping[Layout, Sequence[int]] = field(default_factory=dict)
    mixed: bool = False
    agent_ids: AgentIds = field(default_factory=AgentIds)
