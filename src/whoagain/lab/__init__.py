"""Training, metrics and experiments."""
