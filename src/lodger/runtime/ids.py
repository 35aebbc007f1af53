"""Ids for sessions, inputs, questions and the like."""

import os


def new_id() -> str:
    return os.urandom(6).hex()
