"""Putting other MCP servers' tools behind the gate."""
