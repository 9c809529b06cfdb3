"""Counts and times for Prometheus. No label names a call or a caller."""

from time import perf_counter

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Histogram(
            "whoagain_request_seconds", "HTTP requests", ["route", "status"], registry=registry
        )
        self.live_calls = Gauge("whoagain_live_calls", "Calls in progress", registry=registry)
        self.live_audio = Counter(
            "whoagain_live_audio_seconds", "Live sound that has been dealt with", registry=registry
        )
        self.live_steps = Histogram(
            "whoagain_live_step_seconds",
            "How long a piece of live sound took, its wait for a core included",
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
        started, status = perf_counter(), 500

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self._app(scope, receive, send_and_note)
        finally:
            route = getattr(scope.get("route"), "path", "other")  # its pattern, with no ids
            self._requests.labels(route, status).observe(perf_counter() - started)
