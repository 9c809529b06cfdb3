"""Put the routes, the pages and the guards together."""

import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from whoagain.server import limits, sign_in
from whoagain.server.access import Access
from whoagain.server.audiosocket import serving_audiosocket
from whoagain.server.errors import Refusal, answer_errors
from whoagain.server.guards import Guards
from whoagain.server.metrics import Metrics, Timing
from whoagain.server.review import pages
from whoagain.server.routes import callers, labels, live, recordings, status, twilio
from whoagain.server.state import Service
from whoagain.server.switchboard import Switchboard
from whoagain.signals.runtime import threads


def create_app(
    service: Service, access: Access, audiosocket: socket.socket | None = None
) -> FastAPI:
    metrics = Metrics()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
        async with AsyncExitStack() as stack:
            # Two pools, so that a live call never waits behind a long upload.
            live_cores, upload_cores = (stack.enter_context(threads(None)) for _ in range(2))
            switchboard = None
            if service.memory:
                switchboard = Switchboard(service, service.memory, live_cores, metrics)
            if switchboard and audiosocket:
                await stack.enter_async_context(serving_audiosocket(audiosocket, switchboard))
            yield {"switchboard": switchboard, "upload_cores": upload_cores}

    app = _App(
        title="whoagain",
        summary="Who said each line, and have we heard this caller before?",
        version=version("whoagain"),
        lifespan=lifespan,
        docs_url=None,  # the stock pages load their scripts from a CDN
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        max_body_size=limits.MAX_BODY_BYTES,
        responses={"4XX": {"model": Refusal}},
    )
    app.state.service, app.state.access, app.state.metrics = service, access, metrics
    answer_errors(app, service)
    for routes in (labels, recordings, live, twilio, callers, status, pages):
        app.include_router(routes.router)
    if access.token:
        app.include_router(sign_in.router)
    app.add_middleware(Guards, access)
    app.add_middleware(Timing, metrics)
    return app


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """With the token, which the guards check and so no route declares."""
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}] if self.state.access.token else []
        return schema
