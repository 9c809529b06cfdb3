"""Fitting of the built-in voice encoder."""
