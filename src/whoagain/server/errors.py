"""Every failure is answered as `{"detail": "one line"}`, with a status that says whose it is."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from whoagain.callers.memory.views import NotStoredError
from whoagain.errors import InputError, UsageError, WhoagainError
from whoagain.server.state import Service


class Refusal(BaseModel):
    detail: str


def refusal(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    # A file's name or a JSON string can hold half a surrogate pair, which UTF-8 cannot.
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status, headers)


def answer_errors(app: FastAPI, service: Service) -> None:
    store = service.memory.store.name if service.memory else None

    @app.exception_handler(WhoagainError)
    async def expected(_: Request, error: WhoagainError) -> JSONResponse:
        match error:
            case NotStoredError():
                return refusal(404, str(error))
            case InputError() if error.source == store:  # locked, full or out of reach
                return refusal(503, error.cause, {"Retry-After": "10"})
            case InputError() | UsageError():
                return refusal(422, str(error))
        return refusal(409, str(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        faults = (f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
        return refusal(422, "; ".join(faults))
