"""Identify a caller while they speak."""
