"""Callers that last. `store.Store` is the way in, and `db` has the schema."""
