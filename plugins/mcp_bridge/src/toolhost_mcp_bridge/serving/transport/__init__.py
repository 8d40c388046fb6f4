"""MCP's Streamable HTTP, in front of the SDK's handlers.

The SDK's own transport spends several tasks and streams on each request, which cost more than the whole gate. Here a
request is answered in the task that it came in.
"""
