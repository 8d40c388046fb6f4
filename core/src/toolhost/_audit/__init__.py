"""Writing and reading `tool_calls.log`."""
