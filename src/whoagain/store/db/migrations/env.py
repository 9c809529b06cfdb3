"""Alembic runs this, inside the transaction that `whoagain.store.db.database` holds."""

from alembic import context

from whoagain.store.db.database import VERSION_TABLE
from whoagain.store.db.schema import metadata

context.configure(
    connection=context.config.attributes["connection"],
    version_table=VERSION_TABLE,
    target_metadata=metadata,  # for the names of constraints
)
context.run_migrations()
