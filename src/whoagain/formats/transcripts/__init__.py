"""Transcript files: recognise one, read it, and hand it back with speakers."""
