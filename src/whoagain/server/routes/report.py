"""The report on a store's calls, and its watch list."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Query
from fastapi.responses import HTMLResponse, Response

from whoagain.reporting.options import Every, ReportOptions
from whoagain.reporting.result import store_report
from whoagain.server.responses import AsciiJSON
from whoagain.server.state import TheStore
from whoagain.store.watch_list import Flag

router = APIRouter(prefix="/v1", default_response_class=AsciiJSON)

# The page carries its styles, which the server's own policy would refuse. It runs no script.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'"

_Several = Annotated[list[str] | None, Query(max_length=100)]


@router.get("/report", tags=["report"], response_model=dict[str, Any])
def report(
    store: TheStore,
    within: Annotated[str, Query(description="The window, such as 24h or 7d.")] = "7d",
    by: Annotated[list[str] | None, Query(max_length=10, description="A kept column.")] = None,
    start: Annotated[str | None, Query(alias="from", description="A month or a day.")] = None,
    end: Annotated[str | None, Query(alias="to", description="The last month or day.")] = None,
    every: Every | None = None,
    exclude: _Several = None,
    timezone: str | None = None,
    format: Literal["json", "html"] = "json",
) -> Response:
    """The figures of `whoagain report --json`, or its page. It reads every stored call."""
    options = ReportOptions.of(within, by or (), start, end, every, exclude or (), timezone)
    found = store_report(store, options)
    if format == "json":
        return AsciiJSON(found.figures)
    page = found.render().encode(errors="backslashreplace")
    return HTMLResponse(page, headers={"Content-Security-Policy": _POLICY})


@router.get("/watch-list", tags=["callers"])
def list_flags(store: TheStore) -> list[Flag]:
    """The flagged callers, the newest first."""
    return store.flags()


@router.put("/callers/{caller}/watch", tags=["callers"])
def watch_caller(caller: str, reason: Annotated[str, Body(embed=True)], store: TheStore) -> Flag:
    """Flag a caller. An answer that may be theirs then has the reason in `watch`."""
    return store.watch(caller, reason)


@router.delete("/callers/{caller}/watch", tags=["callers"], status_code=204)
def unwatch_caller(caller: str, store: TheStore) -> None:
    """Take a caller off the watch list, if they are on it."""
    store.unwatch(caller)
