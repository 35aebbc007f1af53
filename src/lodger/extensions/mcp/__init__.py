"""A client of the Model Context Protocol. Its SDK is slow to import, so nothing here does until a server is needed."""
