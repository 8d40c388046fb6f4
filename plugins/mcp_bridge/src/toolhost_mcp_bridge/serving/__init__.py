"""Offering the host's tools to MCP clients."""
