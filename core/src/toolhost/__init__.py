"""One gate between a model and its tools: allowlist, validation, approval, a deadline, and an audit line."""

from toolhost._call import Call
from toolhost._command_context import CommandContext
from toolhost._errors import ConfigError, ToolDefinitionError, ToolError, ToolhostError, ToolValidationError
from toolhost._hookspecs import hookimpl
from toolhost._host import Host
from toolhost._registry import ToolRegistry
from toolhost._results import Attachment, CallError, Result
from toolhost._schema.signature import Inject
from toolhost._services import Now, Service
from toolhost._settings import Settings
from toolhost._text import decode_text, read_text, safe_text
from toolhost._tool import Tool, schema_from_function, tool

__all__ = [
    "Attachment",
    "Call",
    "CallError",
    "CommandContext",
    "ConfigError",
    "Host",
    "Inject",
    "Now",
    "Result",
    "Service",
    "Settings",
    "Tool",
    "ToolDefinitionError",
    "ToolError",
    "ToolRegistry",
    "ToolValidationError",
    "ToolhostError",
    "decode_text",
    "hookimpl",
    "read_text",
    "safe_text",
    "schema_from_function",
    "tool",
]
