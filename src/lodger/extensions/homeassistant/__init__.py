"""Home Assistant: a connection to its WebSocket API, and tools for its states and services."""
