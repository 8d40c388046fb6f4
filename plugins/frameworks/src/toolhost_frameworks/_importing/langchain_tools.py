"""LangChain's tools, as ours."""

import inspect
import json
from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pydantic import ValidationError

from toolhost import Attachment, Call, Inject, Tool, ToolDefinitionError, ToolError
from toolhost_frameworks._extras import needing
from toolhost_frameworks._importing.options import ReadOnly, our_name, read_only_among

with needing("frameworks[langchain]"):
    from langchain_core.messages import ToolMessage
    from langchain_core.tools import BaseTool, InjectedToolCallId, StructuredTool, ToolException
    from langchain_core.tools.base import get_all_basemodel_annotations
    from langchain_core.utils.function_calling import convert_to_openai_tool


def from_langchain(
    tools: BaseTool | Iterable[BaseTool], /, *, read_only: ReadOnly = False, prefix: str = ""
) -> list[Tool[..., Any]]:
    """Make a list of tools from one LangChain tool, or from several.

    Each needs approval, unless `read_only` is True or has a pattern that matches its name. `prefix` goes before names.
    """
    given: list[Any] = list(tools) if isinstance(tools, Iterable) and not isinstance(tools, BaseTool) else [tools]
    for tool in given:
        if not isinstance(tool, BaseTool):
            raise ToolDefinitionError(f"from_langchain takes LangChain's tools, not a {type(tool).__name__}")
    harmless = read_only_among([tool.name for tool in given], read_only)
    return [_imported(tool, our_name(prefix, tool.name), read_only=tool.name in harmless) for tool in given]


def _imported(tool: BaseTool, name: str, *, read_only: bool) -> Tool[..., Any]:
    schema = _schema_of(tool)
    if isinstance(tool, StructuredTool) and "config" in schema.get("properties", {}):
        raise ToolDefinitionError(
            f"tool {tool.name!r} is unusable: LangChain never passes it its argument config; rename that parameter"
        )
    # Invoked with bare arguments, a tool returns its own value. Only a message says that it handled an error.
    as_message = _wants_call_id(tool) or tool.handle_tool_error or tool.handle_validation_error

    def request(call: Call, arguments: dict[str, Any]) -> dict[str, Any]:
        if as_message or arguments.get("type") == "tool_call":
            return {"type": "tool_call", "id": call.id, "name": tool.name, "args": arguments}
        return arguments

    # The odd name leaves every ordinary one free for the tool's own parameters.
    def run(_toolhost_call: Inject[Call], **arguments: Any) -> Any:
        with _errors_told(tool):
            return _value(tool.invoke(request(_toolhost_call, arguments)))

    async def arun(_toolhost_call: Inject[Call], **arguments: Any) -> Any:
        with _errors_told(tool):
            return _value(await tool.ainvoke(request(_toolhost_call, arguments)))

    # A tool that was made from functions has an `_arun` whether or not one of them is async.
    is_async = getattr(tool, "coroutine", type(tool)._arun is not BaseTool._arun)
    return Tool(name, tool.description, arun if is_async else run, schema, read_only=read_only, fill_defaults=False)


def _schema_of(tool: BaseTool) -> dict[str, Any]:
    if isinstance(tool.args_schema, dict):
        return tool.args_schema
    schema: dict[str, Any] = convert_to_openai_tool(tool)["function"]["parameters"]
    # LangChain would drop a misspelt argument silently, and let a model set one that is meant to be injected.
    is_open = getattr(tool.args_schema, "model_config", {}).get("extra") == "allow"
    return {**schema, "additionalProperties": is_open and not _injected(tool)}


def _injected(tool: BaseTool) -> dict[str, Any]:
    """Give the annotations of the parameters that are hidden from the model."""
    model = tool.get_input_schema()
    shown = tool.tool_call_schema
    if isinstance(shown, dict):
        return {}
    fields = get_all_basemodel_annotations(model)
    return {name: fields[name] for name in fields.keys() - get_all_basemodel_annotations(shown).keys()}


def _wants_call_id(tool: BaseTool) -> bool:
    """Say whether the tool is injected its call's id. Nothing else can be supplied, so a need for it is refused."""
    wanted = False
    for name, annotation in _injected(tool).items():
        marks = getattr(annotation, "__metadata__", ())
        if any(mark is InjectedToolCallId or isinstance(mark, InjectedToolCallId) for mark in marks):
            wanted = True
        elif inspect.signature(tool.get_input_schema()).parameters[name].default is inspect.Parameter.empty:
            raise ToolDefinitionError(
                f"tool {tool.name!r} is unusable: LangChain injects its {name}, which a host can't supply; "
                "write a tool that takes an Inject[...] parameter and calls it"
            )
    return wanted


@contextmanager
def _errors_told(tool: BaseTool) -> Iterator[None]:
    """Pass on the errors that LangChain means for the model. Any other stays in the log."""
    try:
        yield
    except ToolException as error:
        raise ToolError(str(error)) from None
    except ValidationError as error:
        if error.title != tool.get_input_schema().__name__:  # It is about the tool's own data, not its arguments.
            raise
        problems = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()]
        raise ToolError("; ".join(problems)) from None


def _value(output: Any) -> Any:
    if isinstance(output, ToolMessage):
        if output.status == "error":
            raise ToolError(output.text)
        output = _structured(output.content)
    return [_part(block) for block in output] if isinstance(output, list) else output


def _structured(content: Any) -> Any:
    """A message holds a dict or a list as JSON text, in which redaction would find no keys."""
    if isinstance(content, str) and content.startswith(("{", "[")):
        with suppress(ValueError):
            data = json.loads(content)
            if json.dumps(data, ensure_ascii=False) == content:  # Any other spelling is the tool's own text.
                return data
    return content


def _part(block: Any) -> Any:
    match block:
        case {"type": "image" | "audio" | "file", "base64": str(data), "mime_type": str(media_type)}:
            return Attachment(b64decode(data), media_type)
        case {"type": "image_url", "image_url": {"url": str(url)}} if url.startswith("data:") and ";base64," in url:
            media_type, _, data = url.removeprefix("data:").partition(";base64,")
            return Attachment(b64decode(data), media_type)
    return block
