"""Turn raw scores into likelihood ratios and probabilities."""
