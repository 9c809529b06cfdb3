"""Evidence from the sound of a voice."""
