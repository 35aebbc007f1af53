"""Moving in from another agent.

Each program's package reads its home, and yields `Belonging`s. It only reads, and runs nothing. `moving.py` compares
each with what is here, and puts in what is missing.
"""
