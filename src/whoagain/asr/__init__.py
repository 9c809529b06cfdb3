"""Speech recognition with word times."""
