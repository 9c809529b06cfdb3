"""Which column of a call table plays which role. Headings are as `column_key` spells them."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from whoagain.errors import InputError, UsageError
from whoagain.formats.asterisk import is_asterisk
from whoagain.formats.dates import DateOrderError
from whoagain.formats.tables import Table, column_key

# Each role's headings, in order of preference.
HEADINGS = {
    "path": (
        *("path", "filepath", "audiopath", "recordingpath", "audiofile", "recordingfile"),
        *("filename", "file", "recording", "audio", "wav", "folder"),
    ),
    "call_id": ("callid", "uniqueid", "callsid", "sid", "contactid", "id"),
    "time": (
        *("time", "datetime", "starttime", "calltime", "timestamp", "startedat", "callstart"),
        *("starttimeutc", "timeutc", "timestamputc", "initiationtimestamp", "calldate"),
        *("startdate", "date", "start", "started", "when", "datecreated", "createdat", "created"),
    ),
    "duration": (
        *("duration", "durations", "durationsec", "durationsecs", "durationseconds"),
        *("callduration", "durationms", "durationmin", "durationmins", "durationminutes"),
        *("billsec", "seconds", "length"),
    ),
    "number": (
        *("callernumber", "phonenumber", "customernumber", "customerphone", "callerphone"),
        *("callerid", "calleridnum", "callingnumber", "fromnumber", "ani", "phone", "telephone"),
        *("tel", "msisdn", "from", "src", "clid", "cli", "number"),
    ),
    "success": (
        *("success", "successful", "succeeded", "callsuccess", "tasksuccess", "resolved"),
        *("solved", "outcome", "resolution", "result", "status"),
    ),
    "consent": (
        *("voiceprintconsent", "biometricconsent", "voiceconsent", "consent", "consented"),
        *("hasconsent", "consentgiven"),
    ),
    "transcript": ("transcript", "callertranscript", "transcription", "transcripttext", "text"),
    "channel": ("callerchannel", "customerchannel", "audiochannel", "channel"),
    "linked_id": ("linkedid", "parentcallsid", "parentcallid", "initialcontactid", "parentid"),
}
# These often head something else, so values that do not fit are no error.
_VAGUE = {
    *("start", "started", "when", "created", "seconds", "length", "channel"),
    *("outcome", "resolution", "result", "status"),
}

_Value = TypeVar("_Value")

_logger = logging.getLogger(__name__)


def checked_roles(chosen: Mapping[str, str]) -> dict[str, str]:
    roles = {column_key(role): role for role in HEADINGS}
    for role in chosen:
        if column_key(role) not in roles:
            raise UsageError(f"unknown column role {role!r}; the roles are {', '.join(HEADINGS)}")
    return {roles[column_key(role)]: heading.strip() for role, heading in chosen.items()}


@dataclass(frozen=True)
class Columns:
    """`chosen` maps a role to the user's heading, or to "" if the role is not to be read."""

    table: Table
    chosen: Mapping[str, str]

    def __post_init__(self) -> None:
        for heading in filter(None, self.chosen.values()):
            self._key(heading)

    def keys(self, role: str) -> list[str]:
        if role in self.chosen:
            return [self._key(self.chosen[role])] if self.chosen[role] else []
        taken = {column_key(heading) for heading in self.chosen.values()}
        if is_asterisk(self.table):
            taken.add("channel")  # the line, such as SIP/100
        if self.table.first_of(("sid", "callsid")):
            taken.add("status")  # whether Twilio connected the call
        return [key for key in HEADINGS[role] if key in self.table.header and key not in taken]

    def cells(self, key: str) -> dict[int, str]:
        return {row.number: row.cells[key] for row in self.table.rows}

    def text(self, role: str) -> dict[int, str]:
        return self.read(role, self.cells)

    def named(self, name: str) -> dict[int, str]:
        """The cells under a heading, or else those of the role with that name."""
        if column_key(name) not in self.table.header and name in HEADINGS and self.keys(name):
            return self.text(name)
        return self.cells(self._key(name))

    def values(self, role: str, parse: Callable[[str], _Value]) -> dict[int, _Value]:
        return self.read(role, lambda key: self.parsed(key, parse))

    def parsed(self, key: str, parse: Callable[[str], _Value]) -> dict[int, _Value]:
        values = {}
        for row in self.table.rows:
            try:
                values[row.number] = parse(row.cells[key])
            except ValueError as error:
                cause = f"row {row.number}: {key} {error}"
                raise InputError(self.table.source.path, cause) from error
        return values

    def read(self, role: str, parse: Callable[[str], dict[int, _Value]]) -> dict[int, _Value]:
        """What `parse` makes of the role's first column that fits, by row number."""
        for key in self.keys(role):
            try:
                return parse(key)
            except DateOrderError:
                raise
            except InputError as error:
                if role in self.chosen or key not in _VAGUE:
                    raise
                _logger.warning("%s; so the column %r is not read as %s", error, key, role)
        return {}

    def _key(self, heading: str) -> str:
        if column_key(heading) not in self.table.header:
            names = ", ".join(filter(None, self.table.header))
            cause = f"no column is named {heading!r}; the columns are {names}"
            raise InputError(self.table.source.path, cause)
        return column_key(heading)
