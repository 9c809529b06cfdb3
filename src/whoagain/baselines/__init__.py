"""The two papers' own methods, which `--method paper` runs."""
