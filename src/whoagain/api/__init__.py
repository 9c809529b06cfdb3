"""The public functions. Each imports the store or the audio stages only if it needs them."""
