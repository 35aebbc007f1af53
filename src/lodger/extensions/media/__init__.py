"""What pictures and voice share.

Whatever draws, listens or speaks is a `Model`, asked through `context.consult`. So it is retried, capped, counted and
masked like any other.
"""
