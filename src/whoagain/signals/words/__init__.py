"""Evidence from the words of a conversation."""
