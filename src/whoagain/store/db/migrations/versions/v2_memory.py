"""Sides, prompts and agents; the user's columns; the watch list; reviewers. It only adds."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

# PostgreSQL's planner would keep samples of these, which no erasure reaches.
_UNSAMPLED = {
    "calls": ("columns",),
    "agent_examples": ("vector",),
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


def _infer_layouts() -> None:
    # A transcript's speakers are stored as calls, with made-up channels.
    recorded = "recording IS NOT NULL AND call_id NOT LIKE '%#%@%s'"
    op.execute(
        "UPDATE calls SET layout = CASE WHEN agent IS NULL THEN 'alone' ELSE 'mixed' END "
        f"WHERE heard_channel = 0 AND {recorded}"
    )
    # Where nothing showed the side, the first was guessed, so it says nothing by itself.
    op.execute(
        "UPDATE calls SET layout = 'channels', side = heard_channel "
        f"WHERE heard_channel > 0 AND {recorded} "
        f"AND EXISTS (SELECT 1 FROM calls WHERE heard_channel > 1 AND {recorded})"
    )


def upgrade() -> None:
    op.add_column("calls", sa.Column("columns", sa.JSON))
    op.add_column("calls", sa.Column("layout", sa.Text))
    op.add_column("calls", sa.Column("side", sa.Integer))
    op.add_column("calls", sa.Column("guessed", sa.Boolean))
    op.add_column("calls", sa.Column("read_with", sa.Text))
    _infer_layouts()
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
    op.create_index("ix_calls_layout", "calls", ["layout", "id"])
    op.create_table(
        "agent_examples",
        _call(primary_key=True),
        sa.Column("channel", sa.Integer, nullable=False),
        sa.Column("turns", sa.JSON, nullable=False),
        sa.Column("encoder", sa.Text),
        sa.Column("vector", sa.LargeBinary),
        sa.Column("speech_s", sa.Double),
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
