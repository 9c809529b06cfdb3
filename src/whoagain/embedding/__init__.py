"""Speaker embeddings. `models` is the way in, and the place to add a voice model."""
