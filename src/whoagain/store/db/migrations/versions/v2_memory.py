"""Sides, prompts and agents; the user's columns; the watch list; reviewers. It only adds."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

# PostgreSQL's planner would keep samples of these, which no erasure reaches.
_UNSAMPLED = {
    "calls": ("columns", "agent_turns"),
    "agent_voiceprints": ("vector",),
    "prompts": ("codes", "ticks"),
    "watch_list": ("reason",),
}
_INDEXED = {
    "calls": ("agent", "maybe_caller", "probability"),
    "callers": ("name", "forgotten_s", "revision", "link_due", "call_count", "last_s"),
    "decisions": ("caller",),
    "decided_calls": ("caller",),
    "audit": ("time_s",),
}


def _call(primary_key: bool) -> sa.Column[int]:
    owner = sa.ForeignKey("calls.id", ondelete="CASCADE")
    return sa.Column("call", sa.Integer, owner, primary_key=primary_key, index=True)


def upgrade() -> None:
    op.add_column("calls", sa.Column("columns", sa.JSON))
    op.add_column("calls", sa.Column("agent_channel", sa.Integer))
    op.add_column("calls", sa.Column("agent_turns", sa.JSON))
    op.add_column("calls", sa.Column("side_guessed", sa.Boolean))
    op.add_column("calls", sa.Column("read_with", sa.JSON))
    op.add_column("decisions", sa.Column("reviewer", sa.Text))
    for column, kind, default in (
        ("revision", sa.Integer(), sa.text("0")),
        ("link_due", sa.Boolean(), sa.false()),
        ("call_count", sa.Integer(), sa.text("0")),
    ):
        op.add_column("callers", sa.Column(column, kind, nullable=False, server_default=default))
    op.add_column("callers", sa.Column("last_s", sa.Double))
    op.execute(
        "UPDATE callers SET (call_count, last_s) = "
        "(SELECT count(DISTINCT whole), max(date_s) FROM calls WHERE caller = callers.id)"
    )
    for table, columns in _INDEXED.items():
        for column in columns:
            op.create_index(f"ix_{table}_{column}", table, [column])
    op.create_index("ix_calls_number", "calls", ["number", "caller"])
    op.create_table(
        "agent_voiceprints",
        _call(primary_key=True),
        sa.Column("encoder", sa.Text, primary_key=True),
        sa.Column("vector", sa.LargeBinary, nullable=False),
        sa.Column("speech_s", sa.Double, nullable=False),
    )
    op.create_table(
        "prompts",
        sa.Column("id", sa.Integer, primary_key=True),
        _call(primary_key=False),
        sa.Column("codes", sa.LargeBinary, nullable=False),
        sa.Column("ticks", sa.LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    caller = sa.ForeignKey("callers.id")
    op.create_table(
        "watch_list",
        sa.Column("caller", sa.Integer, caller, primary_key=True, autoincrement=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("made_s", sa.Double, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
    )
    if op.get_bind().dialect.name == "postgresql":
        for table, columns in _UNSAMPLED.items():
            for column in columns:
                op.execute(f'ALTER TABLE {table} ALTER "{column}" SET STATISTICS 0')
