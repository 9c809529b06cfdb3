"""Alembic runs this, inside the transaction that `whoagain.store.versions` holds."""

from alembic import context

from whoagain.store.schema import metadata
from whoagain.store.versions import VERSION_TABLE

context.configure(
    connection=context.config.attributes["connection"],
    version_table=VERSION_TABLE,
    target_metadata=metadata,  # for the names of constraints
)
context.run_migrations()
