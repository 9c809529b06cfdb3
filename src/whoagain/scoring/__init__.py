"""From embeddings and context to log likelihood ratios, and from those to a decision."""
