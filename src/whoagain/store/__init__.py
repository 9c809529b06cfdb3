"""The database that remembers calls, voiceprints, callers and what people decided."""
