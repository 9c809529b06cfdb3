"""Evaluate linking, and fit the built-in encoder and each encoder's calibration."""
