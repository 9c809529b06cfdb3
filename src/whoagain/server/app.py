"""Put the routes, the pages and the guards together, and run them under uvicorn."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import FastAPI

from whoagain.errors import WhoagainError
from whoagain.runtime.executors import threads
from whoagain.server import limits, pages
from whoagain.server.access import Access, sign_in
from whoagain.server.audiosocket import serving_audiosocket
from whoagain.server.connections import Connection
from whoagain.server.guards import Guards
from whoagain.server.jobs import Jobs
from whoagain.server.live_calls import taking_calls
from whoagain.server.metrics import Metrics, Timing, status
from whoagain.server.responses import Refusal, answer_errors
from whoagain.server.routes import callers, labels, live, recordings, report, twilio
from whoagain.server.state import Service

LOOPBACK = "127.0.0.1"

_SHUTDOWN_S = 75  # a call that is ending may wait a minute for the store


def create_app(
    service: Service, access: Access, audiosocket: socket.socket | None = None
) -> FastAPI:
    metrics = Metrics()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
        async with AsyncExitStack() as stack:
            # Two pools, so that a live call never waits behind a long upload.
            live_cores, upload_cores = (stack.enter_context(threads(None)) for _ in range(2))
            jobs = Jobs()
            stack.push_async_callback(asyncio.to_thread, jobs.close)
            live_calls = None
            if service.store:
                live_calls = await stack.enter_async_context(
                    taking_calls(service, service.store, live_cores, metrics)
                )
            if live_calls and audiosocket:
                await stack.enter_async_context(serving_audiosocket(audiosocket, live_calls))
            yield {"live_calls": live_calls, "upload_cores": upload_cores, "jobs": jobs}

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
    app.state.repeats = callers.Repeats()
    answer_errors(app, service)
    for routes in (labels, recordings, live, twilio, callers, report, pages):
        app.include_router(routes.router)
    app.include_router(labels.recording_router)
    app.include_router(status)
    if access.token:
        app.include_router(sign_in)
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


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise WhoagainError(f"cannot listen on {host} port {port}: {cause}") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def page_url(listener: socket.socket) -> str:
    """A browser cannot open the address that stands for all of the machine's."""
    return url_of(listener).replace("//0.0.0.0:", f"//{LOOPBACK}:").replace("[::]", "[::1]") + "/"


def server_for(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        http=Connection,
        lifespan="on",
        log_config=None,
        access_log=False,  # its lines would hold names and telephone numbers
        server_header=False,
        limit_concurrency=limits.MAX_CONNECTIONS,
        ws_max_size=limits.MAX_MESSAGE_BYTES,
        ws_ping_timeout=None,  # in a busy server, the pong waits behind the audio
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=_SHUTDOWN_S,
    )
    return uvicorn.Server(config)
