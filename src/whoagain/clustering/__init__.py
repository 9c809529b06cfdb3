"""Clustering algorithms, on plain arrays."""
