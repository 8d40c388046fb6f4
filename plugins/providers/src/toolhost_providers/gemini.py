"""Gemini's generateContent API."""

import json
import re
import secrets
from typing import Any

from toolhost import Result
from toolhost.formats import Ending, Reply
from toolhost_providers.provider import Answered, AnyTool, Json, Provider, as_object, count
from toolhost_providers.replay import replayed_name
from toolhost_providers.schemas import dialects

_FILTERS = (
    *("safety", "recitation", "language", "blocklist", "prohibited_content", "spii", "model_armor", "escalation"),
    *("image_safety", "image_prohibited_content", "image_recitation"),
)
_ENDINGS: dict[str, Ending] = {
    "stop": "complete",
    "max_tokens": "length",
    "continuation": "length",
    **dict.fromkeys(_FILTERS, "refused"),
}


class _LocalId(str):
    """The id of a call that came without the field. It is never sent, since Vertex AI refuses the field."""


class Gemini(Provider):
    """All declarations make one tool. Parts go back whole, since `thoughtSignature` must."""

    dialect = dialects.GEMINI
    max_tools = 512

    def define(self, tool: AnyTool, strict: bool) -> Json:
        fitted = self.translate(tool, strict)
        return {"name": tool.name, "description": fitted.description, "parametersJsonSchema": fitted.schema}

    def gather(self, written: list[tuple[AnyTool, Json]]) -> list[Json]:
        return [{"functionDeclarations": super().gather(written)}] if written else []

    def read(self, data: Any, reply: Reply) -> None:
        usage = {_camel_case(key): value for key, value in as_object(_field(data, "usageMetadata")).items()}
        reply.input_tokens = count(usage, "promptTokenCount", "toolUsePromptTokenCount")
        reply.output_tokens = count(usage, "candidatesTokenCount", "thoughtsTokenCount")
        feedback = as_object(_field(data, "promptFeedback"))
        if blocked := _field(feedback, "blockReason"):
            detail = _field(feedback, "blockReasonMessage") or "the prompt was blocked"
            reply.note_ending(blocked, {str(blocked).lower(): "refused"}, detail)
        candidate = data["candidates"][0] if data.get("candidates") else data
        reply.note_ending(_field(candidate, "finishReason"), _ENDINGS, _field(candidate, "finishMessage"))
        content = candidate if "parts" in candidate else candidate.get("content")
        if content is None and not reply.stop_reason:
            raise ValueError("there is neither content nor a reason for having none")
        parts = [part for part in (content or {}).get("parts") or () if _has_content(part)]
        for part in parts:
            if call := _field(part, "functionCall"):
                _read_call(call, reply)
                # A stream's piece has only some of the arguments, and the defaults would stand in for the rest.
                if _field(call, "willContinue") or _field(call, "partialArgs"):
                    reply.note_ending("partial call", _ENDINGS)
            elif not part.get("thought"):
                reply.text += part.get("text") or ""
        if parts:
            reply.messages.append({"role": "model", "parts": parts})

    def results(self, answered: Answered) -> list[Json]:
        parts = []
        for call, result in answered:
            sent_id = {} if isinstance(call.id, _LocalId) else {"id": call.id}
            answer = {"name": replayed_name(call.name), **sent_id, "response": _response(result)}
            parts.append({"functionResponse": answer})
        return [{"role": "user", "parts": parts}]


def _field(holder: Json, name: str) -> Any:
    """Read a field as the API spells it, or as a dump of the SDK's object does."""
    return next((value for key, value in holder.items() if value is not None and _camel_case(key) == name), None)


def _camel_case(key: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), key)


def _has_content(part: Json) -> bool:
    """The server may end a reply with an empty part, and refuses to take one back."""
    return any(value for key, value in part.items() if key != "thought")


def _read_call(given: Json, reply: Reply) -> None:
    call_id = given.get("id", _LocalId(f"call_{secrets.token_hex(8)}"))
    call = reply.add_call(call_id, given.get("name"), given.get("args"))
    given["name"] = replayed_name(call.name)
    if "id" in given:
        given["id"] = call.id
    if call.arguments is not None:
        given["args"] = call.arguments_object()


def _response(result: Result) -> Json:
    key = "output" if result.ok else "error"
    # Gemini takes `$ref` for the name of an attached file, and refuses the request. Inside a text it is harmless.
    if '"$ref"' in result.text:
        return {key: result.text}
    try:
        data = json.loads(result.text)  # The text is capped, and the value is not.
    except ValueError:
        return {key: result.text}
    return {key: data if result.ok else as_object(data).get("error", data)}
