"""Listen, and run the app under uvicorn."""

import socket

import uvicorn
from fastapi import FastAPI

from whoagain.errors import WhoagainError
from whoagain.server import limits

LOOPBACK = "127.0.0.1"

_SHUTDOWN_S = 75  # a call that is ending may wait a minute for the store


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


def server_for(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        lifespan="on",
        log_config=None,
        access_log=False,  # its lines would hold names and telephone numbers
        server_header=False,
        limit_concurrency=limits.MAX_CONNECTIONS,
        ws_max_size=limits.MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=_SHUTDOWN_S,
    )
    return uvicorn.Server(config)
