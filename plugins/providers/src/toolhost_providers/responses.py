"""OpenAI's Responses API."""

from base64 import b64encode
from typing import Any

from toolhost import Result
from toolhost.formats import CustomInput, Ending, Reply, ToolCall
from toolhost_providers.provider import Answered, AnyTool, Json, Provider, as_object, count, error_text
from toolhost_providers.replay import images, replayed_name, replayed_text
from toolhost_providers.schemas import dialects

# A status, or the reason that an incomplete response gives.
_ENDINGS: dict[str, Ending] = {
    "completed": "complete",
    "incomplete": "length",
    "max_output_tokens": "length",
    "content_filter": "refused",
    "refusal": "refused",
}
_MAX_IMAGE_BYTES = 20 * 2**20 * 3 // 4  # The limit is 20 MB, once in base64.


class Responses(Provider):
    """A reply is a list of output items, all of which go back, reasoning included."""

    dialect = dialects.OPENAI
    strict_dialect = dialects.OPENAI_STRICT
    has_strict_mode = True

    def define(self, tool: AnyTool, strict: bool) -> Json:
        fitted = self.translate(tool, strict)
        # `strict` is always sent: left out, the server turns it on, and models fill optional fields with junk.
        return {
            "type": "function",
            "name": tool.name,
            "description": fitted.description,
            "parameters": fitted.schema,
            "strict": strict,
        }

    def read(self, data: Any, reply: Reply) -> None:
        if isinstance(data, list):
            items = data
        elif "output" in data or data.get("object") == "response":
            items = data.get("output") or []
            _read_envelope(data, reply)
        else:
            items = [data]
        # The server refuses reasoning without the item that it led to. After a bare item, that may be still to come.
        while items and items[-1] is not data and items[-1]["type"] == "reasoning":
            items.pop()
        for item in items:
            _read_item(item, reply)
        reply.messages += items

    def results(self, answered: Answered) -> list[Json]:
        return [
            {"type": _output_type(call), "call_id": call.id, "output": _output(result)} for call, result in answered
        ]


def _read_envelope(response: Json, reply: Reply) -> None:
    said = error_text(response)
    reply.note_ending(as_object(response.get("incomplete_details")).get("reason"), _ENDINGS)
    reply.note_ending(response.get("status"), _ENDINGS, said)
    if said:
        reply.note_ending("error", _ENDINGS, said)
    reply.input_tokens = count(response.get("usage"), "input_tokens")
    reply.output_tokens = count(response.get("usage"), "output_tokens")


def _read_item(item: Json, reply: Reply) -> None:
    """Note what one output item says, and change it to how it goes back to the server."""
    if item["type"] in ("error", "tool_use") or item["type"].startswith("response."):
        raise ValueError("this is an error, a stream's event or another provider's block")
    # A user's own dump of an SDK object has a null status and the parsed values, all of which the server refuses.
    if item.get("status") is None:
        item.pop("status", None)
    item.pop("parsed_arguments", None)
    if item["type"] == "message":
        _read_message(item, reply)
    elif item["type"] in ("function_call", "custom_tool_call"):
        _read_call(item, reply)
    else:
        return  # The status of a tool that the server runs itself says nothing about the reply.
    reply.note_ending(item.get("status"), _ENDINGS)


def _read_message(item: Json, reply: Reply) -> None:
    for part in item["content"]:
        if part.get("type") == "tool_use":
            raise ValueError("this is a message of Anthropic's")
        part.pop("parsed", None)
        reply.text += part.get("text") or part.get("refusal") or ""
        if part.get("refusal"):
            reply.note_ending("refusal", _ENDINGS, part["refusal"])


def _read_call(item: Json, reply: Reply) -> None:
    if item.get("id") in reply.taken_ids:
        del item["id"]  # An item's own id is optional, and must not come twice either.
    if item["type"] == "custom_tool_call":
        call = reply.add_call(item.get("call_id"), item.get("name"), CustomInput(item.get("input") or ""))
    else:
        call = reply.add_call(item.get("call_id"), item.get("name"), item.get("arguments"))
        item.update(name=replayed_name(call.name), arguments=replayed_text(call))
    item["call_id"] = call.id
    if item.get("id"):
        reply.taken_ids.add(item["id"])


def _output_type(call: ToolCall) -> str:
    return "custom_tool_call_output" if isinstance(call.arguments, CustomInput) else "function_call_output"


def _output(result: Result) -> str | list[Json]:
    parts = [
        {"type": "input_image", "image_url": f"data:{image.media_type};base64,{b64encode(image.data).decode()}"}
        for image in images(result, _MAX_IMAGE_BYTES)
    ]
    return [{"type": "input_text", "text": result.text}, *parts] if parts else result.text
