"""MCP's two transports, stdio and Streamable HTTP, in front of the SDK's handlers.

The SDK's own pass each request through several tasks and streams, which cost more than the whole gate. Here it has one.
"""
