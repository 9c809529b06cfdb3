"""The database: its schema, migrations, transactions and rows."""
