"""`lodger acp`: the Agent Client Protocol, by which an editor holds conversations.

To read it, take `serving.py`, `server.py`, `thread.py` and `narrator.py`.
"""
