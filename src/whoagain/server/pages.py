"""The review page and the transcript view. They read here, and change things only through /v1."""

from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, HTTPException
from fastapi.responses import FileResponse, HTMLResponse

from whoagain.formats.page import templates
from whoagain.formats.transcripts.syntax import short_clock
from whoagain.server.charts import Timeline, Waterfall
from whoagain.server.state import TheService, TheStore
from whoagain.store.queries import NotStoredError, Order
from whoagain.store.store import Store

router = APIRouter(include_in_schema=False)

_PAGE_SIZE = 50
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_STATIC = {path.name: path for path in Path(__file__).with_name("static").iterdir()}

_templates = templates("whoagain.server")
_templates.globals.update(Timeline=Timeline, Waterfall=Waterfall, clock=short_clock)
_templates.globals["link"] = lambda **query: f"/?{urlencode(query)}"


@dataclass(frozen=True)
class _Page:
    """A number out of range means the nearest page, as a merge can take the last one away."""

    total: int
    wanted: int

    @property
    def last(self) -> int:
        return max(ceil(self.total / _PAGE_SIZE), 1)

    @property
    def number(self) -> int:
        return min(max(self.wanted, 1), self.last)

    @property
    def rows(self) -> slice:
        return slice((self.number - 1) * _PAGE_SIZE, min(self.number * _PAGE_SIZE, self.total))


@dataclass(frozen=True)
class _Roster:
    search: str = ""
    order: Order = "calls"
    page: int = 1

    def values(self, store: Store) -> dict[str, Any]:
        offset = max(self.page - 1, 0) * _PAGE_SIZE
        found = store.roster(self.search, self.order, offset, _PAGE_SIZE)
        page = _Page(found.total, self.page)
        if page.rows.start != offset:
            found = store.roster(self.search, self.order, page.rows.start, _PAGE_SIZE)
        return {"search": self.search, "order": self.order, "callers": found.callers, "page": page}


@dataclass(frozen=True)
class _Panel:
    """Beside the roster stands one `caller`, with one `call` opened, or else a `panel`."""

    panel: Literal["doubts", "decisions"] = "doubts"
    caller: str | None = None
    call: str | None = None
    panel_page: int | None = None

    def values(self, store: Store) -> dict[str, Any]:
        if self.caller or self.call:
            try:
                return self._caller(store, self.caller or store.call(self.call or "").caller)
            except NotStoredError as error:
                return {"view": "missing", "problem": str(error)}
        if self.panel == "doubts":
            return {"view": "doubts", "doubts": store.doubts(_PAGE_SIZE)}
        decisions = store.decisions()[::-1]
        page = _Page(len(decisions), self.panel_page or 1)
        shown = decisions[page.rows]
        ids = store.call_ids(ref for each in shown for ref in (*each.together, *each.apart))
        return {"view": "decisions", "decisions": shown, "call_ids": ids, "panel_page": page}

    def _caller(self, store: Store, wanted: str | None) -> dict[str, Any]:
        if not wanted:
            raise NotStoredError(f"the call {self.call} has no caller")
        person = store.caller(wanted)
        calls = person.calls[::-1]
        place = next((n for n, row in enumerate(calls) if row.ref == self.call), 0)
        page = _Page(len(calls), self.panel_page or place // _PAGE_SIZE + 1)
        opened = calls[place : place + 1]
        shown = {"calls": calls[page.rows], "opened": opened, "panel_page": page}
        return {"view": "caller", "person": person, **shown}


_TheRoster = Annotated[_Roster, Depends()]
_ThePanel = Annotated[_Panel, Depends()]


@router.get("/")
def review(service: TheService, listed: _TheRoster, panel: _ThePanel) -> HTMLResponse:
    if service.store is None:
        return render("no_store.html")
    return render("review.html", **listed.values(service.store), **panel.values(service.store))


@router.get("/parts/roster")
def roster_part(store: TheStore, listed: _TheRoster) -> HTMLResponse:
    return render("roster.html", **listed.values(store))


@router.get("/parts/panel")
def panel_part(store: TheStore, panel: _ThePanel) -> HTMLResponse:
    return render("panel.html", **panel.values(store))


@router.get("/transcript")
def transcript() -> HTMLResponse:
    return render("transcript.html")


@router.get("/static/{name}")
def static(name: str) -> FileResponse:
    if name not in _STATIC:
        raise HTTPException(404)
    path = _STATIC[name]
    headers = {"Cache-Control": "no-cache"}  # or an upgrade would leave old scripts in use
    return FileResponse(path, headers=headers, media_type=_MEDIA_TYPES.get(path.suffix))


def render(template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    page = _templates.get_template(template).render(values).encode(errors="replace")
    return HTMLResponse(page, status, headers={"Cache-Control": "no-store"})
