"""What the tests share, above all the columns and keys that programs read. None may go."""

from pathlib import Path

from support import CALLS, INTERVIEW

RELEASED = Path(__file__).with_name("released")
TABLE = CALLS.with_suffix(".csv")
AUDIO = INTERVIEW.with_suffix(".opus")

NAME = "calls.example.com"
TOKEN = "a-token-for-the-tests"
TWILIO_TOKEN = "twilio-token-for-the-tests"


def names(text):
    return text.split()


def has(value, keys):
    missing = [key for key in names(keys) if key not in value]
    assert not missing, f"missing: {missing}"
    return True


def begins(table, columns):
    """A program may count a table's columns, so new ones go last."""
    header = table.removeprefix("\ufeff").splitlines()[0].split(",")
    assert header[: len(names(columns))] == names(columns), f"the columns are {header}"
    return True


LINK_COLUMNS = (
    "call_id path caller probability note speech_s channel maybe_caller callback_of leg_of time "
    "success evidence agent"
)
CALL = (
    "ref call_id path time duration_s number success transcript linked_id caller probability "
    "evidence maybe_caller provisional note speech_s channel agent callback_of leg_of"
)
CALLER = "caller name former_ids calls"
EXPORT = f"{CALLER} voiceprints decisions audit lawful_basis retention_days"
IDENTIFIED = "answer probability caller name speech_s note evidence runners_up history"
RUNNER_UP = "caller name probability evidence"
DECISION = "number kind time actor undone caller name together apart"
RECEIPT = "number time caller calls voiceprints decisions recordings maybe_theirs"
