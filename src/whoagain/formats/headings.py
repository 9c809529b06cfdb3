"""The headings by which a call table's columns get their roles, as `column_key` spells them."""

from functools import cache
from itertools import product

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
# These say less than a composed heading does: a bare "number" may count the rows.
_LAST = _VAGUE | {"number", "date", "calldate", "startdate", "datecreated", "createdat"}

_CUSTOMER = "customer customers caller callers client clients contact member patient external"
_ORIGIN = "from source calling callingparty originating"
_PHONE = "phone telephone tel mobile mobilephone cell cellphone"
_NUMBER = "number num no nr"
_ZONE = "- utc gmt local localtime"
_CALL = "call interaction conversation contact session"
# A composed heading is one word of each part, where - is none. So "Customer phone number" is
# one, and neither "Agent phone number" nor "Account number" is.
_COMPOSED: dict[str, list[tuple[str, ...]]] = {
    "path": [
        ("- call", "recording audio wav", "- file", "- name path location"),
        ("sound media", "file", "- name path"),
        ("file", "location"),
    ],
    # Rows that share an id are one call, so it must not be a customer's or a day's.
    "call_id": [
        ("- unique", "call interaction conversation", "id uuid guid identifier reference ref"),
        ("uuid",),
    ],
    "time": [
        (f"- {_CALL}", "start started", "datetime dateandtime time timestamp stamp at", _ZONE),
        ("- call", "datetime dateandtime time timestamp", "- ofcall", _ZONE),
        (_CALL, "start started", _ZONE),
        ("- call", "- start", "date", "- ofcall", _ZONE),
        ("start", _ZONE),
    ],
    "duration": [
        (
            f"- total recording {_CALL}",
            "duration length",
            "- ofcall",
            "- in",
            "- s sec secs seconds ms milliseconds min mins minutes hhmmss hmmss mmss",
        )
    ],
    "number": [
        (f"{_CUSTOMER} {_ORIGIN} -", _PHONE, f"{_NUMBER} -", "- e164"),
        (f"caller callers external callerid {_ORIGIN}", _NUMBER, "- e164"),
        (_CUSTOMER, "ani cli msisdn callerid"),
    ],
    "success": [
        ("- was is", "call issue problem case", "resolved solved successful outcome resolution"),
        ("was is", "resolved solved successful"),
    ],
    "transcript": [("call caller customer", "transcript transcription", "- text")],
    "channel": [("caller callers customer customers client", "- audio", "channel side")],
    "linked_id": [("parent original initial linked", _CALL, "id uuid")],
}
_DIALLED = "to destination called calledparty dialled dialed"


@cache
def headings_of(role: str) -> tuple[str, ...]:
    """In order of preference. Consent is never guessed: consent to a recording is not enough."""
    composed = [key for parts in _COMPOSED.get(role, ()) for key in _composed(*parts)]
    first = [key for key in HEADINGS[role] if key not in _LAST]
    last = [key for key in HEADINGS[role] if key in _LAST]
    return tuple(dict.fromkeys([*first, *(key for key in composed if key not in last), *last]))


def is_certain(role: str, key: str) -> bool:
    """Whether a value that does not fit is an error, and not a sign of some other column."""
    return key in HEADINGS[role] and key not in _VAGUE


def is_origin(key: str) -> bool:
    """Such a column has our own number where we made the call."""
    return key in ("src", "clid") or key.startswith(tuple(_ORIGIN.split()))


def dialled_headings() -> list[str]:
    return ["to", "tonumber", "dst", *_composed(_DIALLED, f"- {_PHONE}", f"- {_NUMBER}")]


def _composed(*parts: str) -> list[str]:
    return ["".join(words).replace("-", "") for words in product(*map(str.split, parts))]
