"""Training of the text model: the only code that imports torch."""
