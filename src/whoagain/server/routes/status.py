"""Health and metrics."""

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from whoagain.errors import WhoagainError
from whoagain.server.state import TheService

router = APIRouter(tags=["status"])


@router.get("/health", summary="Whether the server and its store answer")
def health(service: TheService) -> dict[str, str]:
    try:
        if service.memory:
            service.memory.policy()
    except WhoagainError:  # this route needs no token, so it does not say where the store is
        raise HTTPException(503, "the store does not answer") from None
    return {"status": "ok"}


@router.get("/metrics", summary="Metrics for Prometheus", response_class=Response)
async def metrics(request: Request) -> Response:
    text = generate_latest(request.app.state.metrics.registry)
    return Response(text, media_type=CONTENT_TYPE_LATEST)
