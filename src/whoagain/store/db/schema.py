"""The tables as this release knows them. A change here needs a step in `migrations`.

Moments are seconds since 1970. A call's own time is ISO text, since SQLite drops time zones.
"""

from collections.abc import Collection

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    ColumnElement,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    false,
    or_,
)


def storable(text: str) -> str:
    """PostgreSQL takes no NUL, and neither database the stray bytes of a file's name."""
    return text.replace("\0", "\ufffd").encode(errors="backslashreplace").decode()


class _UserText(TypeDecorator[str]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and storable(value)


def _call() -> Column[int]:
    owner = ForeignKey("calls.id", ondelete="CASCADE")
    return Column("call", Integer, owner, primary_key=True, index=True)


# A migration on SQLite can change only the constraints that have names.
metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)

settings = Table(
    "settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)

# No row is ever deleted, so no id is given twice.
callers = Table(
    "callers",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("name", _UserText, index=True),
    Column("merged_into", Integer, ForeignKey("callers.id"), index=True),  # never a merged one
    Column("anchor", Integer),  # a call that a merged id had, and that it follows
    Column("forgotten_s", Double, index=True),
    # Kept by `mark_changed`, so that no request reads all the callers.
    Column("revision", Integer, nullable=False, server_default="0", index=True),  # of the store
    Column("link_due", Boolean, nullable=False, server_default=false(), index=True),
    Column("call_count", Integer, nullable=False, server_default="0", index=True),
    Column("last_s", Double, index=True),
)

# One row a leg.
calls = Table(
    "calls",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("key", Text, nullable=False, unique=True),  # keyed hash of its path, id and time
    Column("recording", Text, index=True),  # keyed hash of the file's content
    Column("whole", Text, nullable=False, index=True),  # shared by the legs of one call
    Column("date_s", Double, nullable=False, index=True),  # what retention counts from
    Column("added_s", Double, nullable=False),
    # As given.
    Column("call_id", _UserText, nullable=False, index=True),
    Column("path", LargeBinary),
    Column("time", Text),
    Column("duration_s", Double),
    Column("number", _UserText),
    Column("success", Boolean),
    Column("transcript", _UserText),
    Column("channel", Integer),
    Column("linked_id", _UserText, index=True),
    Column("columns", JSON(none_as_null=True)),  # the user's own, by name
    # As found in the recording.
    Column("note", _UserText, nullable=False),
    Column("failed", Boolean, nullable=False),
    Column("speech_s", Double),
    Column("heard_channel", Integer),
    Column("agent", _UserText, index=True),
    Column("layout", Text),  # channels, directions, mixed or alone
    Column("side", Integer),  # the caller's, in that layout
    Column("guessed", Boolean),  # whether too little spoke for that side
    Column("read_with", Text),  # the run's options, as JSON; unknown for version 1
    # As last linked.
    Column("caller", Integer, ForeignKey("callers.id"), index=True),
    Column("maybe_caller", Integer, ForeignKey("callers.id"), index=True),
    Column("probability", Double, index=True),
    Column("evidence", JSON, nullable=False),
    Column("provisional", Boolean, nullable=False),
    Index("ix_calls_layout", "layout", "id"),
    Index("ix_calls_number", "number", "caller"),
    sqlite_autoincrement=True,
)

# A call has two while the store is being moved to another encoder, or was moved under a hold.
voiceprints = Table(
    "voiceprints",
    metadata,
    _call(),
    Column("encoder", Text, primary_key=True),
    Column("vector", LargeBinary, nullable=False),  # little-endian float32
    Column("speech_s", Double, nullable=False),
)

# Where an agent speaks, in a few of their calls. There is a vector only if the policy allows it.
agent_examples = Table(
    "agent_examples",
    metadata,
    _call(),
    Column("channel", Integer, nullable=False),
    Column("turns", JSON, nullable=False),  # the start and the end of each, in seconds
    Column("encoder", Text),
    Column("vector", LargeBinary),
    Column("speech_s", Double),
)

# Audio fingerprints. Each is erased with the call that it was cut from, unless the user gave it.
prompts = Table(
    "prompts",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("call", Integer, ForeignKey("calls.id", ondelete="CASCADE"), index=True),
    Column("codes", LargeBinary, nullable=False),  # little-endian int32, as are the ticks
    Column("ticks", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)

# A flag stays with the id that it was put on, and so counts for whoever that is merged into.
watch_list = Table(
    "watch_list",
    metadata,
    Column("caller", Integer, ForeignKey("callers.id"), primary_key=True, autoincrement=False),
    Column("reason", _UserText, nullable=False),
    Column("made_s", Double, nullable=False),
    Column("actor", _UserText, nullable=False),
)

decisions = Table(
    "decisions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("made_s", Double, nullable=False),
    Column("actor", _UserText, nullable=False),
    Column("undone_s", Double),
    Column("caller", Integer, ForeignKey("callers.id"), index=True),
    Column("name", _UserText),
    Column("reviewer", _UserText),  # who said so, where several people share the `actor`
    sqlite_autoincrement=True,
)

# Side 0 is one person, and no call on side 1 is theirs. `caller` is whose the call was before.
decided_calls = Table(
    "decided_calls",
    metadata,
    Column("decision", Integer, ForeignKey("decisions.id", ondelete="CASCADE"), primary_key=True),
    _call(),
    Column("side", Integer, nullable=False),
    Column("caller", Integer, ForeignKey("callers.id"), index=True),
)

# Keyed hashes (`mark`) of calls that may not come back.
suppressions = Table(
    "suppressions",
    metadata,
    Column("mark", Text, primary_key=True),
    Column("reason", Text, nullable=False),
)

# It outlives `forget`, so it holds counts and the store's own ids, and nothing about a person.
audit = Table(
    "audit",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("time_s", Double, nullable=False, index=True),
    Column("actor", _UserText, nullable=False),
    Column("action", Text, nullable=False),
    Column("detail", JSON, nullable=False),
    sqlite_autoincrement=True,
)


def with_aliases(ids: Collection[int]) -> ColumnElement[bool]:
    """The rows of `callers` with these ids, and those that were merged into them."""
    return or_(callers.c.id.in_(ids), callers.c.merged_into.in_(ids))
