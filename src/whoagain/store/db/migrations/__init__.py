"""Every version of the schema. A released step is never edited: add another."""
