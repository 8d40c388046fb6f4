"""Models reached with the openai SDK: OpenAI, DeepSeek, compatible servers, and Ollama's native route."""

import copy
import os
import re
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai

from toolhost import Host
from toolhost_agent.models.base import Json, Model
from toolhost_agent.models.held import MAY_ANSWER, reply_schema, unpack
from toolhost_agent.models.served import ServedModel, size_in_tokens
from toolhost_agent.models.streams import ChatJoiner, Joiner, OllamaJoiner

_OPENAI_DOMAINS = (".openai.com", ".openai.azure.com")
_FORMAT_WORD = re.compile(r"format|schema|grammar", re.IGNORECASE)


class ChatModel(ServedModel):
    """Chat Completions."""

    sdk = openai
    client_types = (openai.OpenAI, openai.AsyncOpenAI)
    joiner: type[Joiner] = ChatJoiner
    _reply_schema: Json | None = None
    _may_answer = False

    def client_options(self) -> Json:
        """Give the arguments of the SDK's clients."""
        options = super().client_options()
        if self.endpoint.provider != "openai":  # The SDK would add OpenAI's own headers from the environment.
            lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
            custom = (line.partition(":")[0].strip() for line in lines)
            names = [name for name in custom if name and name.lower() != "authorization"]
            headers = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *names], openai.omit)
            options["default_headers"] = {**headers, "Authorization": f"Bearer {options['api_key']}"}
        return options

    def definitions(self, host: Host) -> list[Json]:
        """Write the tools. Ollama's have the same shape, with their limits in words."""
        return host.tool_definitions("ollama" if self.format == "ollama" or self.behind_ollama else self.format)

    def held_to(self, tools: list[Json], *, may_answer: bool) -> Model:
        """Hold the replies of a model in Ollama. Other servers' calls would come back as text if they were held so."""
        if not (tools and (self.format == "ollama" or self.behind_ollama)):
            return self
        held = copy.copy(self)
        held.client, held._streams = self.client, False
        held._reply_schema, held._may_answer = reply_schema(tools, may_answer=may_answer), may_answer
        return held

    def body(self, system: str, messages: list[Json], tools: list[Json], stream: bool) -> Json:
        """Write a request."""
        if self.format == "deepseek":  # It wants the field on every earlier reply, even one that had none.
            messages = [{"reasoning_content": "", **m} if m["role"] == "assistant" else m for m in messages]
        body = self._body(system, messages, tools)
        if self.settings.max_tokens:
            body[self._limit_key] = self.settings.max_tokens
        if self._reply_schema:
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "reply", "schema": self._reply_schema},
            }
        return {**body, "stream": True, "stream_options": {"include_usage": True}} if stream else body

    def send(self, client: Any, body: Json) -> Any:
        """Send a request."""
        return client.chat.completions.with_raw_response.create(**body)

    def adapt_to(self, error: Any, body: Json) -> bool:
        """A gateway in front of OpenAI can't be told by its address, only by its refusal of `max_tokens`."""
        if "max_tokens" in body and (error.param, error.code) == ("max_tokens", "unsupported_parameter"):
            self._limit_key = "max_completion_tokens"
            return True
        if self._reply_schema and error.status_code not in (401, 429) and _FORMAT_WORD.search(error.response.text):
            self._reply_schema = None
            return True
        return super().adapt_to(error, body)

    def checked(self, response: Json) -> Json:
        """Read a held reply as the call that it is."""
        response = super().checked(response)
        if self._reply_schema:
            match response:
                case {"message": dict(message)} | {"choices": [{"message": dict(message)}, *_]}:
                    unpack(message)
        return response

    @cached_property
    def _limit_key(self) -> str:
        """OpenAI's reasoning models refuse `max_tokens`, and many compatible servers know no other key."""
        host = urlsplit(self.endpoint.url).hostname or ""
        return "max_completion_tokens" if host.rstrip(".").endswith(_OPENAI_DOMAINS) else "max_tokens"

    def _body(self, system: str, messages: list[Json], tools: list[Json]) -> dict[str, Any]:
        closing = [MAY_ANSWER] if self._reply_schema and self._may_answer else []
        body = {"model": self.endpoint.name, "messages": [{"role": "system", "content": system}, *messages, *closing]}
        return {**body, "tools": tools} if tools else body


class OllamaModel(ChatModel):
    """Ollama's own route, the only one that can set the context size. The SDK lends its retries and timeouts."""

    joiner = OllamaJoiner

    def body(self, system: str, messages: list[Json], tools: list[Json], stream: bool) -> Json:
        """Write a request. With `truncate` off, Ollama refuses a long prompt instead of dropping the question."""
        size = self.settings.context_size
        if size_in_tokens(system, messages, tools) > 1.5 * size:  # An old server does not know `truncate`.
            raise self.too_large()
        options = {"num_ctx": size, **({"num_predict": self.settings.max_tokens} if self.settings.max_tokens else {})}
        body = {**self._body(system, messages, tools), "stream": stream, "truncate": False, "shift": False}
        return {**body, "options": options, **({"format": self._reply_schema} if self._reply_schema else {})}

    def send(self, client: Any, body: Json) -> Any:
        """Send a request."""
        return client.post("/api/chat", cast_to=httpx2.Response, body=body, stream=body["stream"])

    def check_fit(self, tokens: int) -> None:
        """Do nothing: this route refuses what does not fit."""
