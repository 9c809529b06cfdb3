"""A conversation as a chain of moves."""

STAY, RETURN, PASS = range(3)
MOVES = 3
HISTORY_CHANGES = 3
HISTORIES = 2**HISTORY_CHANGES
