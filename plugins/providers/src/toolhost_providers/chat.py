"""Chat Completions, as OpenAI and DeepSeek speak it, and Ollama's native variant."""

from typing import Any

from toolhost import ToolDefinitionError
from toolhost.formats import CustomInput, Ending, Reply, ToolCall
from toolhost_providers.provider import Answered, AnyTool, Fitted, Json, Provider, as_object, count, error_text
from toolhost_providers.replay import replayed_name, replayed_text
from toolhost_providers.schemas import dialects

_ENDINGS: dict[str, Ending] = {
    "stop": "complete",
    "tool_calls": "complete",
    "function_call": "complete",
    "length": "length",
    "content_filter": "refused",
    "refusal": "refused",
    # Compatible servers and gateways have these words too.
    "eos": "complete",
    "eos_token": "complete",
    "stop_sequence": "complete",
    "end_turn": "complete",
    "tool_use": "complete",
    "max_tokens": "length",
    "model_length": "length",
}


class ChatCompletions(Provider):
    """Arguments are JSON text, and a result has no error flag: its text says so."""

    dialect = dialects.OPENAI

    def define(self, tool: AnyTool, strict: bool) -> Json:
        fitted = self.translate(tool, strict)
        function = {"name": tool.name, "description": fitted.description, "parameters": fitted.schema}
        return {"type": "function", "function": {**function, "strict": True} if strict else function}

    def read(self, data: Any, reply: Reply) -> None:
        choice = data["choices"][0] if "choices" in data else data
        message = choice.get("message", choice)
        self._read_message(message, reply)
        # A gateway reports a failure in mid-reply beside what was written so far.
        if said := error_text(choice) or error_text(data):
            reply.note_ending("error", _ENDINGS, said)
        if message.get("refusal"):
            reply.note_ending("refusal", _ENDINGS, message["refusal"])
        reply.note_ending(choice.get("finish_reason"), _ENDINGS)
        # These are Ollama's. They count in either format, since its replies can be read as both.
        reply.note_ending(data.get("done_reason"), _ENDINGS)
        if data.get("done") is False:
            reply.note_ending("not done", _ENDINGS)
        usage = data.get("usage")
        reply.input_tokens = count(usage, "prompt_tokens") or count(data, "prompt_eval_count")
        reply.output_tokens = _output_tokens(usage) or count(data, "eval_count")

    def results(self, answered: Answered) -> list[Json]:
        return [{"role": "tool", "tool_call_id": call.id, "content": result.text} for call, result in answered]

    def _read_message(self, message: Json, reply: Reply) -> None:
        if message.keys().isdisjoint(("content", "tool_calls", "refusal")) and message.get("role") != "assistant":
            raise ValueError("this is not a message")
        reply.text = _text(message.get("content") or message.get("refusal") or "")
        message["role"] = message.get("role") or "assistant"
        message.pop("parsed", None)  # The SDK's helpers add this and `parsed_arguments`, and the API has neither.
        calls = [self._read_call(as_object(call), reply) for call in message.pop("tool_calls", None) or ()]
        if calls:
            reply.messages.append({**message, "tool_calls": calls})
        elif reply.text or message.get("audio") or message.get("function_call"):
            # Without calls, the server demands content, which a refusal lacks.
            reply.messages.append({**message, "content": message.get("content") or reply.text})

    def _read_call(self, given: Json, reply: Reply) -> Json:
        """Note one call, and give it as it goes back to the server."""
        if given.get("type") == "custom":
            custom = as_object(given.get("custom"))
            call = reply.add_call(given.get("id"), custom.get("name"), CustomInput(custom.get("input") or ""))
            return {**given, "id": call.id}
        function = as_object(given.get("function"))
        call = reply.add_call(given.get("id"), function.get("name"), function.get("arguments"))
        function.pop("parsed_arguments", None)
        function.update(name=replayed_name(call.name), arguments=self._replayed_arguments(call))
        return {**given, "id": call.id, "type": "function", "function": function}

    def _replayed_arguments(self, call: ToolCall) -> str | Json:
        return replayed_text(call)


class OpenAI(ChatCompletions):
    """Chat Completions, within the limits of OpenAI's own server."""

    strict_dialect = dialects.OPENAI_STRICT
    has_strict_mode = True
    max_tools = 128


class DeepSeek(ChatCompletions):
    """Its strict mode is a beta, which is documented only for requests whose tools are all strict."""

    strict_dialect = dialects.DEEPSEEK_STRICT
    has_strict_mode = True

    def translate(self, tool: AnyTool, strict: bool) -> Fitted:
        try:
            return super().translate(tool, strict)
        except ToolDefinitionError as error:
            if not strict:
                raise
            advice = "DeepSeek wants every tool strict or none, so leave this one out, or export without strict"
            raise ToolDefinitionError(f"{error}; {advice}") from None


class Ollama(ChatCompletions):
    """Arguments are an object, and a result names its tool."""

    dialect = dialects.OLLAMA

    def results(self, answered: Answered) -> list[Json]:
        messages = super().results(answered)
        for message, (call, _) in zip(messages, answered, strict=True):
            message["tool_name"] = replayed_name(call.name)
        return messages

    def _replayed_arguments(self, call: ToolCall) -> Json:
        return call.arguments_object()


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    if any(part["type"] == "tool_use" for part in content):
        raise ValueError("this is a message of Anthropic's")
    return "".join(part.get("text") or part.get("refusal") or "" for part in content)


def _output_tokens(usage: Any) -> int:
    """Some compatible servers count thinking only in the total."""
    return max(count(usage, "completion_tokens"), count(usage, "total_tokens") - count(usage, "prompt_tokens"))
