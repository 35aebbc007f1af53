"""The MCP servers that an editor passes with a session."""

from acp import schema

GivenServer = schema.McpServerStdio | schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer
