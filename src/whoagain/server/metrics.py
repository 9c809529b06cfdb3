"""Health, and metrics for Prometheus. No label names a call or a caller."""

from time import perf_counter

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from whoagain.errors import WhoagainError
from whoagain.server.state import TheService

status = APIRouter(tags=["status"])


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Histogram(
            "whoagain_request_seconds", "HTTP requests", ["route", "status"], registry=registry
        )
        self.live_calls = Gauge("whoagain_live_calls", "Calls in progress", registry=registry)
        self.live_spooled = Gauge(
            "whoagain_live_spooled",
            "Ended calls that wait for the store",
            registry=registry,
        )
        self.live_audio = Counter(
            "whoagain_live_audio_seconds", "Live audio that has been dealt with", registry=registry
        )
        self.live_steps = Histogram(
            "whoagain_live_step_seconds",
            "How long a piece of live audio took, its wait for a core included",
            registry=registry,
        )
        self.live_outcomes = Counter(
            "whoagain_live_outcomes",
            "Live calls by their last answer, or refused or failed",
            ["outcome"],
            registry=registry,
        )


class Timing:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._requests = metrics.requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, code = perf_counter(), 500

        async def send_and_note(message: Message) -> None:
            nonlocal code
            code = message.get("status", code)
            await send(message)

        try:
            return await self._app(scope, receive, send_and_note)
        finally:
            route = getattr(scope.get("route"), "path", "other")  # its pattern, with no ids
            self._requests.labels(route, code).observe(perf_counter() - started)


@status.get("/health", summary="Whether the server and its store answer")
def health(service: TheService) -> dict[str, str]:
    try:
        if service.store:
            service.store.policy()
    except WhoagainError:  # this route needs no token, so it does not say where the store is
        raise HTTPException(503, "the store does not answer") from None
    return {"status": "ok"}


@status.get("/metrics", summary="Metrics for Prometheus", response_class=Response)
async def metrics(request: Request) -> Response:
    text = generate_latest(request.app.state.metrics.registry)
    return Response(text, media_type=CONTENT_TYPE_LATEST)
