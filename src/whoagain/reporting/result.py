"""`Report`: the figures, as a page, as CSV files and as plain data."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from whoagain.errors import InputError, UsageError
from whoagain.formats.source import Source
from whoagain.reporting import caller_sheets, contact_sheets
from whoagain.reporting.calls import Data, gather, local_time
from whoagain.reporting.contact import Contact, usual_period
from whoagain.reporting.labels import NONE
from whoagain.reporting.legs import Legs, stored_legs, table_legs
from whoagain.reporting.options import Every, ReportOptions
from whoagain.reporting.sheets import Sheet
from whoagain.runtime import files
from whoagain.runtime.paths import local

if TYPE_CHECKING:
    from whoagain.store.store import Store

SHARED = (("caller", "number"), ("caller", "account"), ("number", "caller"), ("account", "caller"))

# The name and the header of every table that a run may have left, in this release or an earlier.
_OUR_TABLES = re.compile(
    r"summary\.csv:calls,callers,|cluster-sizes\.csv:calls_by_the_caller,|months\.csv:month,calls,r"
    r"|(frequent-callers|caller-histories|watch-list)\.csv:caller,(calls,callbacks|name),"
    r"|callback-runs\.csv:calls_in_the_run,|callbacks-by-outcome\.csv:when,calls,called_back,"
    r"|success-(at-least|by-size|tests)\.csv:counting,|skipped\.csv:why_skipped,"
    r"|excluded\.csv:excluded_caller,|repeat-contact\.csv:within_hours,"
    r"|time-to-call-back\.csv:up_to,|voice-and-number\.csv:match,calls,"
    r"|\w+-with-many-\w+\.csv:\w+,name,such_as,"
    r"|(trend|(trend_)?by_.*)\.csv:.*,calls,called_back,rate,rate_low,rate_high\b"
)


@dataclass(frozen=True)
class Findings:
    """All that the page shows. `sheets` are by name, less the empty ones.

    `groups` has the names of each column's two sheets, and `spread` how many rows each of the
    `SHARED` sheets would have in full.
    """

    title: str
    data: Data
    contact: Contact
    every: Every
    sheets: Mapping[str, Sheet]
    groups: Mapping[str, tuple[str, str]]
    spread: Mapping[str, int]


@dataclass(frozen=True)
class Report:
    """Who calls back, how soon, and how they fare. It holds no voiceprints."""

    _findings: Findings = field(repr=False)
    _inputs: tuple[Path, ...] = field(default=(), repr=False)

    @cached_property
    def figures(self) -> dict[str, Any]:
        """Each table under its name, as a list of rows. The two of one row are that row."""
        sheets = self._findings.sheets
        single = {name: sheets[name].plain[0] for name in ("summary", "repeat-contact")}
        found = {name: single.get(name) or sheet.plain for name, sheet in sheets.items()}
        return {name if "by_" in name else name.replace("-", "_"): v for name, v in found.items()}

    def render(self) -> str:
        """The page, as HTML that needs no script and no network."""
        from whoagain.reporting.page import render

        return render(self._findings)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page."""
        target = local(path)
        check_page_name(target)
        files.refuse_to_overwrite(self._inputs, [target])
        files.write_text(target, files.TextFile(self.render()))

    def save_tables(self, folder: str | PathLike[str]) -> None:
        """Write each table as CSV, and remove the tables that an earlier report left there."""
        target = local(folder)
        if target.is_file():
            raise InputError(target, "is a file, and the tables need a folder")
        tables = {target / sheet.file_name: sheet.csv for sheet in self._findings.sheets.values()}
        files.refuse_to_overwrite(self._inputs, tables)
        for path, content in tables.items():
            files.write_bytes(path, content)
        kept = [*tables, *filter(Path.is_file, self._inputs)]
        with files.naming_failures(target):
            for path in [*filter(_is_our_table, target.glob("*.csv"))]:
                if not any(map(path.samefile, kept)):  # a name may differ in letter case alone
                    path.unlink()


def check_page_name(path: Path) -> None:
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".json", ".pdf"):
        raise UsageError(f"the report is HTML, so it cannot be saved as {path}")


def _is_our_table(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.readline(2000).removeprefix(BOM_UTF8).decode(errors="replace")
    return bool(_OUR_TABLES.match(f"{path.name}:{header}"))


def table_report(source: Source, options: ReportOptions) -> Report:
    return _report(table_legs(source, options), options, source.path, source.path)


def store_report(store: "Store", options: ReportOptions) -> Report:
    """A caller to exclude may be given by name, or by an id that was merged."""
    excluded = frozenset(store.caller(each).id for each in options.exclude)
    name = Path(store.database.name.rpartition("/")[2])
    legs = stored_legs(store.calls(), name, options)
    return _report(legs, replace(options, exclude=excluded), name, store.database.file)


def _report(legs: Legs, options: ReportOptions, name: Path, file: Path | None) -> Report:
    data = gather(legs, options)
    if (options.start or options.beyond) and not (len(data.calls) or data.skipped):
        span = [str(local_time(each).date()) for each in data.span_s or ()]
        known = f"the calls run from {' to '.join(span)}" if span else "no call has a time"
        raise InputError(name, f"no call is in that period; {known}")
    contact, every = Contact.of(data, options.within_s), options.every or usual_period(data.calls)
    groups = {by: contact_sheets.by_group(contact, by, every) for by in options.by}
    shared = [contact_sheets.shared(data.calls, *pair) for pair in SHARED]
    sheets = [
        contact_sheets.headline(data, contact),
        *(sheet for pair in groups.values() for sheet in pair),
        *(sheet for _, sheet in shared),
        *_other_sheets(data, contact, every),
    ]
    findings = Findings(
        Path(str(name)).name,
        data,
        contact,
        every,
        {sheet.name: sheet for sheet in sheets if sheet.rows},
        {by: (own.name, trend.name) for by, (own, trend) in groups.items() if own.rows},
        {sheet.name: count for count, sheet in shared},
    )
    return Report(findings, (file,) if file else ())


def _other_sheets(data: Data, contact: Contact, every: Every) -> Iterator[Sheet]:
    calls = data.calls
    has_outcomes = (calls.outcome != NONE).any()
    yield caller_sheets.summary(data)
    yield from caller_sheets.left_out(data)
    if not len(calls):
        return
    if contact.judged.any():
        yield contact_sheets.trend(contact, every)
        if contact.called_back.any():
            yield contact_sheets.time_to_call_back(contact)
        if calls.number.filled.any():
            yield contact_sheets.voice_and_number(contact)
    yield contact_sheets.watched(calls)
    yield caller_sheets.frequent_callers(data)
    yield caller_sheets.histories(contact)
    yield caller_sheets.months(data)
    yield caller_sheets.cluster_sizes(calls)
    yield caller_sheets.redial_runs(calls)
    if has_outcomes and calls.is_redial.any():
        yield caller_sheets.redials_by_outcome(calls)
    if has_outcomes:
        yield from caller_sheets.success_by_frequency(data)
