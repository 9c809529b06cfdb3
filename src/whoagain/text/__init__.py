"""The text model: tokens, windows, sentences and speaker profiles."""
