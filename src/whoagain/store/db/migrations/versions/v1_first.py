"""The first schema."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

# PostgreSQL's planner would keep samples of these, which no erasure reaches.
_UNSAMPLED = {
    "voiceprints": ("vector",),
    "callers": ("name",),
    "decisions": ("name",),
    "calls": ("call_id", "path", "time", "number", "transcript", "linked_id"),
}


def _call() -> sa.Column[int]:
    owner = sa.ForeignKey("calls.id", ondelete="CASCADE")
    return sa.Column("call", sa.Integer, owner, primary_key=True, index=True)


def upgrade() -> None:
    settings = op.create_table(
        "settings",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.JSON, nullable=False),
    )
    op.bulk_insert(settings, [{"name": "secret", "value": secrets.token_hex(32)}])
    op.create_table(
        "callers",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("name", sa.Text),
        sa.Column("merged_into", sa.Integer, sa.ForeignKey("callers.id"), index=True),
        sa.Column("anchor", sa.Integer),
        sa.Column("forgotten_s", sa.Double),
    )
    op.create_table(
        "calls",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("key", sa.Text, nullable=False, unique=True),
        sa.Column("recording", sa.Text, index=True),
        sa.Column("whole", sa.Text, nullable=False, index=True),
        sa.Column("date_s", sa.Double, nullable=False, index=True),
        sa.Column("added_s", sa.Double, nullable=False),
        sa.Column("call_id", sa.Text, nullable=False, index=True),
        sa.Column("path", sa.LargeBinary),
        sa.Column("time", sa.Text),
        sa.Column("duration_s", sa.Double),
        sa.Column("number", sa.Text),
        sa.Column("success", sa.Boolean),
        sa.Column("transcript", sa.Text),
        sa.Column("channel", sa.Integer),
        sa.Column("linked_id", sa.Text, index=True),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("failed", sa.Boolean, nullable=False),
        sa.Column("speech_s", sa.Double),
        sa.Column("heard_channel", sa.Integer),
        sa.Column("agent", sa.Text),
        sa.Column("caller", sa.Integer, sa.ForeignKey("callers.id"), index=True),
        sa.Column("maybe_caller", sa.Integer, sa.ForeignKey("callers.id")),
        sa.Column("probability", sa.Double),
        sa.Column("evidence", sa.JSON, nullable=False),
        sa.Column("provisional", sa.Boolean, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "voiceprints",
        _call(),
        sa.Column("encoder", sa.Text, primary_key=True),
        sa.Column("vector", sa.LargeBinary, nullable=False),
        sa.Column("speech_s", sa.Double, nullable=False),
    )
    op.create_table(
        "decisions",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("made_s", sa.Double, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("undone_s", sa.Double),
        sa.Column("caller", sa.Integer, sa.ForeignKey("callers.id")),
        sa.Column("name", sa.Text),
        sqlite_autoincrement=True,
    )
    decision = sa.ForeignKey("decisions.id", ondelete="CASCADE")
    op.create_table(
        "decided_calls",
        sa.Column("decision", sa.Integer, decision, primary_key=True),
        _call(),
        sa.Column("side", sa.Integer, nullable=False),
        sa.Column("caller", sa.Integer, sa.ForeignKey("callers.id")),
    )
    op.create_table(
        "suppressions",
        sa.Column("mark", sa.Text, primary_key=True),
        sa.Column("reason", sa.Text, nullable=False),
    )
    op.create_table(
        "audit",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("time_s", sa.Double, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("detail", sa.JSON, nullable=False),
        sqlite_autoincrement=True,
    )
    if op.get_bind().dialect.name == "postgresql":
        for table, columns in _UNSAMPLED.items():
            for column in columns:
                op.execute(f'ALTER TABLE {table} ALTER "{column}" SET STATISTICS 0')
