"""Label many files."""
