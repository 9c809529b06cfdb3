"""The repeat-caller paper's own method, kept as the baseline: one Gaussian mixture a call."""
