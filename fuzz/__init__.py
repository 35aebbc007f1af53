"""Fuzzing the parsers that we wrote: `python -m fuzz SECONDS [TARGET ...]`."""
