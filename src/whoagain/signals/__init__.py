"""Evidence that two things come from one speaker."""
