"""What a running server holds, and how a route asks for it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated

from fastapi import Depends, HTTPException
from fastapi.requests import HTTPConnection

from whoagain.linking.options import LinkOptions
from whoagain.store.store import Store
from whoagain.text.model import TextModel, cached, load_model


@dataclass(frozen=True)
class Service:
    """Without a `store` it only labels transcripts. `options` say how recordings are read.

    `keep_live` stores the voiceprint of each live call when it ends, by way of the folder `spool`.
    """

    store: Store | None = None
    text_model: TextModel = field(default_factory=load_model)
    options: LinkOptions = field(default_factory=LinkOptions)
    keep_live: bool = True
    max_live_calls: int = 50
    spool: Path | None = None
    asr_model: str | None = None

    @cached_property
    def cached_text_model(self) -> TextModel:
        """A script sends a file again with each correction."""
        return cached(self.text_model)


async def service_of(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


TheService = Annotated[Service, Depends(service_of)]


async def store_of(service: TheService) -> Store:
    if service.store is None:
        raise HTTPException(404, "this server has no store; start it with --store")
    return service.store


TheStore = Annotated[Store, Depends(store_of)]
