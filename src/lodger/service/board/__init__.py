"""The board, as a profile works it."""
