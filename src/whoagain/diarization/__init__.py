"""Who speaks when, and who said each line."""
