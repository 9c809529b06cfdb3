"""The review page and the transcript view. They read here, and change things only through /v1.

The charts' positions are in percent of their width.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate
from math import ceil
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, HTTPException
from fastapi.responses import FileResponse, HTMLResponse

from whoagain.asr.languages import NAMES
from whoagain.audio.decoding import AUDIO_SUFFIXES
from whoagain.formats.page import templates
from whoagain.formats.transcripts.syntax import short_clock
from whoagain.server import limits, uploads
from whoagain.server.state import TheService, TheStore
from whoagain.store.queries import Caller, NotStoredError, Order, StoredCall
from whoagain.store.review import version_of
from whoagain.store.store import Store

_TICKS = 5
_DAY = timedelta(days=1)
_UNDATED_PLACES = 20
_SMALLEST_WATERFALL = 4.0  # so that weak evidence looks weak


router = APIRouter(include_in_schema=False)

_PAGE_SIZE = 50
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_STATIC = {path.name: path for path in Path(__file__).with_name("static").iterdir()}

_templates = templates("whoagain.server")
_templates.globals["link"] = lambda **query: f"/?{urlencode(query)}"


@dataclass(frozen=True)
class Timeline:
    """One axis for all the callers on a page. Calls stand at the time on their own clock."""

    start: datetime | None = None
    step: timedelta = _DAY

    @classmethod
    def of(cls, callers: Sequence[Caller]) -> "Timeline":
        days = [time.date() for caller in callers for time in caller.times]
        if not days:
            return cls()
        span = max(days) - min(days) + _DAY
        unit = timedelta(hours=1) if span == _DAY else _DAY
        return cls(datetime.fromordinal(min(days).toordinal()), unit * ceil(span / unit / _TICKS))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        if self.start is None:
            return []
        is_long = self.step > 60 * _DAY
        usual = "%H:%M" if self.step < _DAY else "%b %Y" if is_long else "%d %b"
        first = "%b %Y" if is_long else "%d %b %Y"
        steps = range(min(_TICKS, (datetime.max - self.start) // self.step + 1))
        return [
            (100 * n / _TICKS, (self.start + n * self.step).strftime(usual if n else first))
            for n in steps
        ]

    def dots(self, caller: Caller) -> list[tuple[float, StoredCall]]:
        """Of calls that fall on one spot, the least sure. With no times, they stand in a row."""
        calls = [row for row in caller.calls if row.leg_of is None]
        if self.start is None:
            places = max(_UNDATED_PLACES, len(calls))
            placed = [((n + 0.5) / places, row) for n, row in enumerate(calls)]
        else:
            placed = [
                ((row.call.time.replace(tzinfo=None) - self.start) / (_TICKS * self.step), row)
                for row in calls
                if row.call.time
            ]
        placed.sort(key=lambda pair: -(pair[1].probability or 0))
        return [*{round(200 * share) / 2: row for share, row in placed}.items()]


@dataclass(frozen=True)
class Bar:
    name: str
    weight: float
    left: float
    width: float
    end: float


@dataclass(frozen=True)
class Waterfall:
    """Each bar starts where the last ended. `total` runs from `zero`, even odds, to their sum."""

    zero: float
    bars: list[Bar]
    total: Bar

    @classmethod
    def of(cls, evidence: Mapping[str, float]) -> "Waterfall":
        sums = [*accumulate(evidence.values(), initial=0.0)]
        lowest = min(*sums, -_SMALLEST_WATERFALL)
        scale = 100 / (max(*sums, _SMALLEST_WATERFALL) - lowest)

        def bar(name: str, start: float, end: float) -> Bar:
            left, width, to = min(start, end) - lowest, abs(end - start), end - lowest
            return Bar(name, end - start, *(round(each * scale, 2) for each in (left, width, to)))

        bars = [*map(bar, evidence, sums, sums[1:])]
        return cls(round(-lowest * scale, 2), bars, bar("total", 0, sums[-1]))


_templates.globals.update(Timeline=Timeline, Waterfall=Waterfall, clock=short_clock)
_templates.globals.update(version_of=version_of)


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
            doubts = store.doubts(_PAGE_SIZE)
            names = store.names(row.caller or "" for d in doubts for row in (d.call, d.other))
            return {"view": "doubts", "doubts": doubts, "names": names}
        decisions = store.decisions()[::-1]
        page = _Page(len(decisions), self.panel_page or 1)
        shown = decisions[page.rows]
        refs = [ref for each in shown for ref in (*each.together, *each.apart)]
        names = store.names([*refs, *(each.caller or "" for each in shown)])
        labels = {"call_ids": store.call_ids(refs), "names": names}
        return {"view": "decisions", "decisions": shown, "panel_page": page, **labels}

    def _caller(self, store: Store, wanted: str | None) -> dict[str, Any]:
        if not wanted:
            raise NotStoredError(f"the call {self.call} has no caller")
        person = store.caller(wanted)
        calls = person.calls[::-1]
        place = next((n for n, row in enumerate(calls) if row.ref == self.call), 0)
        page = _Page(len(calls), self.panel_page or place // _PAGE_SIZE + 1)
        opened = calls[place : place + 1]
        shown = {"calls": calls[page.rows], "opened": opened, "panel_page": page}
        names = store.names(row.maybe_caller or "" for row in calls[page.rows])
        return {"view": "caller", "person": person, "names": names, **shown}


_TheRoster = Annotated[_Roster, Depends()]

_ThePanel = Annotated[_Panel, Depends()]


@router.get("/")
def review(service: TheService, listed: _TheRoster, panel: _ThePanel) -> HTMLResponse:
    if service.store is None:
        return transcript(service)
    return render(
        "review.html", has_store=True, **listed.values(service.store), **panel.values(service.store)
    )


@router.get("/parts/roster")
def roster_part(store: TheStore, listed: _TheRoster) -> HTMLResponse:
    return render("roster.html", **listed.values(store))


@router.get("/parts/panel")
def panel_part(store: TheStore, panel: _ThePanel) -> HTMLResponse:
    return render("panel.html", **panel.values(store))


@router.get("/transcript")
def transcript(service: TheService) -> HTMLResponse:
    return render(
        "transcript.html",
        has_store=service.store is not None,
        recordings=sorted(AUDIO_SUFFIXES),
        languages=NAMES,
        transcript_bytes=uploads.MAX_BYTES,
        recording_bytes=limits.MAX_RECORDING_BYTES - uploads.MAX_BYTES,
    )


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
