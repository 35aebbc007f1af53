"""Memory that a service keeps. `extension.py` has all that they share, and each other file one service's API."""
