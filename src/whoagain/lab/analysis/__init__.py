"""Section 5 of the text paper: what a model's pair scores do and do not follow."""
