"""What a running server holds, and how a route asks for it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

from fastapi import Depends, HTTPException
from fastapi.requests import HTTPConnection

from whoagain.callers.memory.memory import Memory
from whoagain.callers.options import LinkOptions
from whoagain.signals.words.cached import cached
from whoagain.signals.words.model import TextModel, load_model


@dataclass(frozen=True)
class Service:
    """Without a `memory` it only labels transcripts. `options` say how recordings are heard.

    `keep_live` stores the voiceprint of each live call when it ends.
    """

    memory: Memory | None = None
    text_model: TextModel = field(default_factory=load_model)
    options: LinkOptions = field(default_factory=LinkOptions)
    keep_live: bool = True
    max_live_calls: int = 50

    @cached_property
    def cached_text_model(self) -> TextModel:
        """A file is labelled again after each correction."""
        return cached(self.text_model)


async def service_of(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


TheService = Annotated[Service, Depends(service_of)]


async def memory_of(service: TheService) -> Memory:
    if service.memory is None:
        raise HTTPException(404, "this server has no store; start it with --store")
    return service.memory


async def text_model_of(service: TheService) -> TextModel:
    return service.cached_text_model


TheMemory = Annotated[Memory, Depends(memory_of)]
TheTextModel = Annotated[TextModel, Depends(text_model_of)]
