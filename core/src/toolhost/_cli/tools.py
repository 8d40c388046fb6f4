"""`list`, `show` and `export`: what the allowed tools are."""

import shlex
import sys
from contextlib import suppress
from typing import Any

import click

from toolhost._base.errors import EXIT_STATUS, ToolhostError
from toolhost._cli.context import CommandContext, context_of
from toolhost._cli.output import note
from toolhost._gate.catalog import usable_tools
from toolhost._results.encoding import compact_json
from toolhost._tools.tool import as_offered, validator_of
from toolhost._tools.tool_info import ToolInfo
from toolhost.schema.describe import describe_value
from toolhost.schema.document import Document, branches, choices, own_types

_SAMPLES = {
    "date": "2026-01-31",
    "date-time": "2026-01-31T09:30:00Z",
    "time": "09:30:00Z",
    "duration": "P1D",
    "email": "name@example.com",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uri": "https://example.com",
    "uuid": "00000000-0000-4000-8000-000000000000",
}


def complete_tool(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    """Complete a tool's name in the shell."""
    with suppress(ToolhostError):
        return [name for name in context_of(ctx).host.tools if name.startswith(incomplete)]
    return []


@click.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with each tool's schema.")
@click.pass_obj
def list_tools(context: CommandContext, as_json: bool) -> None:
    """List the allowed tools."""
    out = context._output
    entries = [context.host.tool_info(name) for name in context.host.tools]
    if as_json:
        out.json([_as_data(entry) for entry in usable_tools(entries)])
    elif not entries:
        note(
            "No tools. See `toolhost plugins available` or use --load FILE.py, and check `allow` with: toolhost doctor"
        )
    else:
        rows = [(e.tool.name, e.plugin, _access(e), " ".join(e.tool.description.split())) for e in entries]
        out.table(["TOOL", "PLUGIN", "ACCESS", "DESCRIPTION"], rows)


def _access(entry: ToolInfo) -> str:
    traits = {
        "read-only": entry.tool.read_only,
        "needs approval": entry.needs_approval,
        "may need approval": entry.may_ask and not entry.needs_approval,
        "auto-approved": not (entry.tool.read_only or entry.needs_approval or entry.may_ask or entry.tool.forwards),
        "as the tool called": entry.tool.forwards,
        "private": entry.tool.private,
        "isolated": entry.isolated,
    }
    return ", ".join(trait for trait, applies in traits.items() if applies)


def _as_data(entry: ToolInfo) -> dict[str, Any]:
    tool = entry.tool
    return {
        "name": tool.name,
        "plugin": entry.plugin,
        "description": tool.description,
        "schema": tool.schema,
        "read_only": tool.read_only,
        "needs_approval": entry.needs_approval,
        "may_ask": entry.may_ask,
        "private": tool.private,
        "isolate": entry.isolated,
        "timeout": tool.timeout,
    }


@click.command()
@click.argument("name", shell_complete=complete_tool)
@click.pass_obj
def show(context: CommandContext, name: str) -> None:
    """Show a tool's parameters, its limits and an example call."""
    out, host = context._output, context.host
    if name not in host.all_tools and (error := host.check(name).error):
        note(f"error: {error.message}")
        sys.exit(EXIT_STATUS[error.code])
    entry = host.tool_info(name)
    validator = validator_of(entry.tool)
    document = validator.document
    out.line(name, bold=True)
    out.line(f"plugin {entry.plugin}; {_access(entry)}; deadline {entry.timeout:g} s\n")
    out.paragraph(entry.tool.description)
    out.line("\nParameters" if validator.properties else "\nNo parameters", bold=True)
    for field, node in validator.properties.items():
        merged = document.merged(node)
        need = "required" if field in validator.required else "optional"
        default = f", default {compact_json(merged['default'])}" if validator.has_usable_default(node) else ""
        out.paragraph(f"{field} ({need}{default}): {describe_value(node, document)}", "  ")
        out.paragraph(merged.get("description", ""), "      ")
    offered = validator_of(as_offered(entry.tool)).document  # It may require what the whole schema leaves open.
    pairs = [
        f"{field}={value if isinstance(value, str) else compact_json(value)}"
        for field, value in _sample(offered.root, offered, "").items()
    ]
    options = [word for file in context.load for word in ("--load", file)]
    options += ["--config", context.config] if context.config else []
    out.line("\nExample", bold=True)
    out.line("  " + shlex.join(["toolhost", *options, "call", name, *pairs]))


def _sample(node: Any, document: Document, name: str, depth: int = 0) -> Any:
    """Make up a value for `node`, with only what is required. It can't satisfy every pattern."""
    node = document.merged(node)
    if depth and (given := node.get("examples") or choices(node)):
        return given[0]
    kind = next(iter(own_types(node)), "object" if depth == 0 else None)
    first = next(iter(branches(node)), None)
    if depth > 4:
        return None
    if kind is None and first:
        return _sample(first, document, name, depth + 1)
    if kind == "object":
        fields = document.properties(node) | document.merged(first).get("properties", {})
        required = [*node.get("required", ()), *document.merged(first).get("required", ())]
        return {field: _sample(fields.get(field), document, field, depth + 1) for field in required}
    if kind == "array":
        return [_sample(node.get("items"), document, name, depth + 1)] * min(node.get("minItems") or 1, 10)
    if kind in ("integer", "number"):
        least = node.get("minimum", node.get("exclusiveMinimum", 0) + 1)
        return min(least, node.get("maximum", least))
    return True if kind == "boolean" else _SAMPLES.get(node.get("format", ""), name.upper())


@click.command()
@click.option(
    "--format",
    default="openai",
    show_default=True,
    help="openai, openai-responses, deepseek, anthropic, ollama, gemini, mcp, or another package's.",
)
@click.option("--strict", is_flag=True, help="Follow the provider's strict mode, where it has one.")
@click.pass_obj
def export(context: CommandContext, format: str, strict: bool) -> None:
    """Print the allowed tools' definitions for a provider."""
    out = context._output
    definitions = context.host.tool_definitions(format, strict)
    out.json(definitions)
    out.flush()
    note(f"{len(context.host.offered_tools)} tools, {len(compact_json(definitions))} characters as compact JSON")
