"""The Model Context Protocol's tool shapes."""

import copy
from base64 import b64encode
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from toolhost import Attachment, Parameters, Result, ToolDefinitionError
from toolhost.formats import Reply, ToolCall
from toolhost.plumbing import compact_json
from toolhost.schema import Schema, document_of
from toolhost_providers.provider import Answered, AnyTool, Json, Provider
from toolhost_providers.schemas import dialects
from toolhost_providers.schemas.arrays import with_items

_MOUNTED = "toolhost/mcp"


class MCP(Provider):
    """A "reply" is a `tools/call` request or its params, and the only message to send is the call's result."""

    dialect = dialects.MCP

    def define(self, tool: AnyTool, strict: bool) -> Json:
        if _MOUNTED in tool.meta:
            return _mounted_definition(tool, copy.deepcopy(tool.meta[_MOUNTED]))
        definition = {"name": tool.name, "description": tool.description, "inputSchema": self._schema(tool, strict)}
        if output := _object_output(tool.output_schema):
            definition["outputSchema"] = with_items(output)
        hints = {"readOnlyHint": tool.read_only}
        if tool.idempotent:
            hints["idempotentHint"] = True
        return {**definition, "annotations": hints}

    def read(self, data: Any, reply: Reply) -> None:
        params = data.get("params", data)
        if not isinstance(params["name"], str):
            raise TypeError("a tool's name is text")
        reply.calls.append(ToolCall(str(data.get("id", "")), params["name"], params.get("arguments")))

    def results(self, answered: Answered) -> list[Json]:
        return [_call_tool_result(result) for _, result in answered]

    def _schema(self, tool: AnyTool, strict: bool) -> Schema:
        if Parameters(tool).generated:
            with suppress(ToolDefinitionError):  # One that is too large to inline keeps its references.
                return self.translate(tool, strict).schema
        return _input_schema(tool.schema)


def _input_schema(schema: Schema) -> Schema:
    completed: Schema = with_items({**copy.deepcopy(schema), "type": "object"})
    return completed


def _mounted_definition(tool: AnyTool, own: Json) -> Json:
    """Give what a tool's own MCP server said of it, as far as that still holds: the tool may have been reshaped.

    `own` has the rest of that `definition`, and the `name` that it was for. If the server's `inputSchema` had to be
    reworded, it has both that and the `schema` that was made of it. Whether the tool is read-only stays our verdict.
    """
    schema = own["inputSchema"] if own.get("schema") == tool.schema else tool.schema
    definition: Json = {"name": tool.name, "description": tool.description, "inputSchema": _input_schema(schema)}
    definition.update(own["definition"])
    hints = definition["annotations"] = {**definition.get("annotations", {}), "readOnlyHint": tool.read_only}
    if not tool.description:
        del definition["description"]
    if tool.output_schema is None:
        definition.pop("outputSchema", None)
    if tool.name != own["name"]:  # A client would show the old title in place of the new name.
        definition.pop("title", None)
        hints.pop("title", None)
    return definition


def _call_tool_result(result: Result) -> Json:
    if result.error:
        return {"content": [{"type": "text", "text": result.error.message}], "isError": True}
    value = result.value
    text = value if isinstance(value, str) and result.text.startswith('"') else result.text
    content = [{"type": "text", "text": text}, *map(_block, result.attachments)]
    if result.attachments and text == compact_json(result.attachments[0].summary()):
        return {"content": content[1:], "isError": False}
    structured = value if isinstance(value, dict) else {"result": value}
    return {"content": content, "structuredContent": structured, "isError": False}


def _block(attachment: Attachment) -> Json:
    data, kind = b64encode(attachment.data).decode(), attachment.media_type.partition("/")[0]
    if kind in ("image", "audio"):
        return {"type": kind, "data": data, "mimeType": attachment.media_type}
    uri = f"attachment:///{quote(attachment.name or 'file')}"
    return {"type": "resource", "resource": {"uri": uri, "mimeType": attachment.media_type, "blob": data}}


def _object_output(schema: Schema | None) -> Schema | None:
    """Older revisions take only an object. A result that may or may not be one gets no schema."""
    if schema is None:
        return None
    document = document_of(schema)
    types = document.types(document.root)
    schema = copy.deepcopy(schema)
    if types == {"object"}:
        return {**schema, "type": "object"}
    if not types or "object" in types or {} in schema.get("anyOf", ()):
        return None
    shared: Schema = {key: schema.pop(key) for key in ("$schema", "$defs", "definitions") if key in schema}
    return {"type": "object", "properties": {"result": schema}, "required": ["result"], **shared}
