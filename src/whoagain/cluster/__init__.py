"""Turn evidence about pairs into speakers."""
