"""What models behind an HTTP API share: the client's set-up, and one line for each way to fail."""

import asyncio
import json
import re
from abc import abstractmethod
from collections.abc import AsyncGenerator, Generator, Iterator
from contextlib import aclosing, closing, contextmanager
from functools import cached_property
from ssl import PROTOCOL_TLS_CLIENT, SSLContext
from typing import Any

import httpx2

from toolhost.plumbing import is_loopback_url, loopback_mounts
from toolhost_agent.errors import AgentError
from toolhost_agent.models.base import Json, Model
from toolhost_agent.models.endpoint import PROVIDERS, Endpoint
from toolhost_agent.models.streams import BrokenStream, Joiner
from toolhost_agent.settings import AgentSettings

_TOO_LONG = re.compile(r"context[ _](length|window|size)|prompt is too long|too many tokens", re.IGNORECASE)
_NO_TOOLS = re.compile(r"not support (tool|function)|(tools?|tool use|function calling)'? (is|are) not supported", re.I)
_STREAM_WORD = re.compile(r"\bstream", re.IGNORECASE)
_INCONCLUSIVE_STATUSES = (401, 403, 429, 500, 502, 503, 504)
_BYTES_PER_TOKEN = 4  # This is about right for JSON and for Russian in UTF-8, and a little low for English.


class ServedModel(Model):
    """A model reached through an official SDK, which retries and times out.

    `sdk` is that SDK's module, `client_types` are its sync and async clients, and `joiner` reads its streams.
    """

    sdk: Any
    client_types: tuple[Any, Any]
    joiner: type[Joiner]

    def __init__(self, endpoint: Endpoint, settings: AgentSettings) -> None:
        self.endpoint, self.settings = endpoint, settings
        self.format, self.label = endpoint.provider, f"{endpoint.provider}:{endpoint.name}"
        self._loopback = is_loopback_url(endpoint.url)
        self._streams = True

    @abstractmethod
    def body(self, system: str, messages: list[Json], tools: list[Json], stream: bool) -> Json:
        """Write a request."""

    @abstractmethod
    def send(self, client: Any, body: Json) -> Any:
        """Send a request with either client. It gives, or awaits, the HTTP response or the SDK's wrapper of it."""

    def client_options(self) -> Json:
        """Give the arguments of the SDK's clients."""
        return {
            "base_url": self.endpoint.url,
            "api_key": self.endpoint.key or "none",
            "timeout": httpx2.Timeout(self.settings.timeout, connect=10),
            "max_retries": self.settings.retries,
        }

    @cached_property
    def client(self) -> Any:
        """The SDK's sync client. No proxy or redirect may carry a local model's data away."""
        if self._loopback:
            http_client = httpx2.Client(trust_env=False, verify=self._certificates)
        else:
            http_client = self.sdk.DefaultHttpxClient(verify=self._certificates, mounts=loopback_mounts())
        return self.client_types[0](**self.client_options(), http_client=http_client)

    def _async_client(self) -> Any:
        """Make a client for one request, since an async one is tied to a loop, and a model outlives loops."""
        if self._loopback:
            http_client = httpx2.AsyncClient(trust_env=False, verify=self._certificates)
        else:
            http_client = self.sdk.DefaultAsyncHttpxClient(verify=self._certificates, mounts=loopback_mounts())
        return self.client_types[1](**self.client_options(), http_client=http_client)

    @cached_property
    def _certificates(self) -> SSLContext:
        if self._loopback and self.endpoint.url.startswith("http://"):
            return SSLContext(PROTOCOL_TLS_CLIENT)  # Loading the trusted ones is slow, and plain HTTP needs none.
        return httpx2.create_ssl_context(trust_env=not self._loopback)

    def is_local(self) -> bool:
        """Say whether the server is on loopback, and is known not to be an Ollama that relays to a cloud model."""
        if not self._loopback or self.endpoint.name.lower().endswith(("-cloud", ":cloud")):
            return False
        listed = self._ollama_entry("tags")
        return listed is not None and not listed.get("remote_host")

    def complete(self, system: str, messages: list[Json], tools: list[Json]) -> Json:
        """Ask the model."""
        return _last(list(self.stream(system, messages, tools, whole=True)))

    async def acomplete(self, system: str, messages: list[Json], tools: list[Json]) -> Json:
        """Ask the model, on the running loop."""
        return _last([piece async for piece in self.astream(system, messages, tools, whole=True)])

    def stream(
        self, system: str, messages: list[Json], tools: list[Json], *, whole: bool = False
    ) -> Generator[str | Json]:
        """Ask the model for a stream or, with `whole`, for one response."""
        with self._worded_failures():
            response = self.request(system, messages, tools, not whole)
        with self._worded_failures(has_answered=True), closing(response):
            joiner = self.joiner(self.settings.timeout)
            for data in response.iter_bytes():
                yield from joiner.feed(data)
            joined = self.checked(joiner.finish())
        self.check_fit(size_in_tokens(system, messages, tools))
        yield joined

    async def astream(
        self, system: str, messages: list[Json], tools: list[Json], *, whole: bool = False
    ) -> AsyncGenerator[str | Json]:
        """Do what `stream` does, on the running loop."""
        async with await asyncio.to_thread(self._async_client) as client:
            with self._worded_failures():
                response = await self._arequest(client, system, messages, tools, not whole)
            with self._worded_failures(has_answered=True):
                async with aclosing(response):
                    joiner = self.joiner(self.settings.timeout)
                    async for data in response.aiter_bytes():
                        for text in joiner.feed(data):
                            yield text
                joined = self.checked(joiner.finish())
        await asyncio.to_thread(self.check_fit, size_in_tokens(system, messages, tools))
        yield joined

    def request(self, system: str, messages: list[Json], tools: list[Json], stream: bool = False) -> httpx2.Response:
        """Send a request, and again if the server refuses something that it can do without."""
        while True:
            body = self.body(system, messages, tools, stream and self._streams)
            try:
                return _http_response(self.send(self.client, body))
            except self.sdk.APIStatusError as error:
                if not self.adapt_to(error, body):
                    raise

    async def _arequest(
        self, client: Any, system: str, messages: list[Json], tools: list[Json], stream: bool
    ) -> httpx2.Response:
        while True:
            body = self.body(system, messages, tools, stream and self._streams)
            try:
                return _http_response(await self.send(client, body))
            except self.sdk.APIStatusError as error:
                if not self.adapt_to(error, body):
                    raise

    def adapt_to(self, error: Any, body: Json) -> bool:
        """Leave out of later requests what the server refused in `body`, and say whether there was such a thing."""
        if body.get("stream") and error.status_code not in (401, 429) and _STREAM_WORD.search(error.response.text):
            self._streams = False
            return True
        return False

    @contextmanager
    def _worded_failures(self, *, has_answered: bool = False) -> Iterator[None]:
        where = self.endpoint.shown_url
        try:
            yield
        except (self.sdk.APITimeoutError, httpx2.TimeoutException, TimeoutError):
            raise AgentError(f"{where} gave no answer in time; raise timeout under [plugins.agent]") from None
        except (self.sdk.APIConnectionError, httpx2.RequestError, BrokenStream):
            if has_answered:
                broke = f"the stream from {where} broke off, so none of that reply's calls ran"
                raise AgentError(f"{broke}; ask again, or pass --no-stream", "broken_stream") from None
            start = "run `ollama serve`" if self.endpoint.provider == "ollama" else "start it"
            raise AgentError(f"can't reach a server at {where}; {start}, or pass --base-url", "no_server") from None
        except self.sdk.APIStatusError as error:
            raise self._refused(error.status_code, error.response.text) from None
        except UnicodeError:
            raise AgentError("the conversation holds a broken character; ask again in UTF-8") from None
        except (ValueError, RecursionError):
            raise AgentError(f"{where} answered with something that is not a JSON object; check --base-url") from None

    def checked(self, response: Json) -> Json:
        """Give a whole response, or raise the error that it holds."""
        if response.get("error"):
            raise self._refused(200, json.dumps(response))
        return response

    def check_fit(self, tokens: int) -> None:
        """Catch what Ollama's compatible routes hide: on overflow they drop messages, and answer anyway."""
        running = self._ollama_entry("ps") if tokens > 1000 and self._loopback else None
        size = running.get("context_length") if running else None
        if isinstance(size, int) and 0 < size < tokens:
            raise AgentError(
                f"the prompt (about {tokens} tokens) is too large for the context, so Ollama dropped part of it; "
                f"use --model ollama:{self.endpoint.name}, which can set the context size",
                "context_overflow",
            )

    @cached_property
    def behind_ollama(self) -> bool:
        """Whether a local Ollama serves this model, and so drops most schema keywords on any route."""
        return self._loopback and bool(self._ollama_entry("tags"))

    def too_large(self) -> AgentError:
        """Word an overflow."""
        remedy = "raise --context-size, " if self.endpoint.provider == "ollama" else ""
        return AgentError(
            f"the prompt is too large for the model's context; {remedy}offer fewer tools with --allow, or ask less",
            "context_overflow",
        )

    def _ollama_entry(self, route: str) -> Json | None:
        """Find this model in one of Ollama's lists. Any other server gives {}, and one that won't say gives None."""
        url = f"{self.endpoint.url.removesuffix('/v1')}/api/{route}"
        headers = {"Authorization": f"Bearer {self.endpoint.key}"} if self.endpoint.key else {}
        try:
            response = httpx2.get(url, headers=headers, timeout=5, trust_env=False, verify=self._certificates)
            if response.status_code in _INCONCLUSIVE_STATUSES:
                return None
            models = response.json()["models"]
            names = (self.endpoint.name.lower(), f"{self.endpoint.name.lower()}:latest")
            return next((model for model in models if model["name"].lower() in names), {})
        except httpx2.TimeoutException:
            return None
        except (httpx2.HTTPError, ValueError, LookupError, TypeError, AttributeError):
            return {}

    def _refused(self, status: int, body: str) -> AgentError:
        provider, name, where = self.endpoint.provider, self.endpoint.name, self.endpoint.shown_url
        said = _error_text(body)
        said = (said.replace(self.endpoint.key, "***") if self.endpoint.key else said)[:300]
        if status == 401:
            return AgentError(f"{where} refused the key ({said}); check {PROVIDERS[provider].key_variable}", "bad_key")
        if status == 403:
            return AgentError(
                f"{where} answered 403 ({said}); check that your account may use {name} here", "forbidden"
            )
        if status != 429 and _TOO_LONG.search(said):
            return self.too_large()
        if _NO_TOOLS.search(said):
            return AgentError(f"{name} does not support tools ({said}); choose a model that does", "no_tool_support")
        if "model" in said.lower() and (status == 404 or "not exist" in said.lower()):
            remedy = f"run: ollama pull {name}" if provider == "ollama" else "check its name"
            return AgentError(f"{where} has no model {name} ({said}); {remedy}", "no_model")
        remedy = {
            402: "add credit",
            404: "check the model's name and --base-url, which for openai usually ends in /v1",
            429: "wait, or check your quota",
        }.get(status, "try again later" if status >= 500 else "check the model and its settings")
        return AgentError(f"{where} answered {status} ({said}); {remedy}")


def size_in_tokens(*parts: object) -> int:
    """Estimate a prompt's size, with no tokenizer."""
    text = json.dumps(parts, ensure_ascii=False, separators=(",", ":"))
    return len(text.encode(errors="replace")) // _BYTES_PER_TOKEN


def _http_response(sent: Any) -> httpx2.Response:
    response: httpx2.Response = getattr(sent, "http_response", sent)
    return response


def _last(pieces: list[str | Json]) -> Json:
    assert isinstance(pieces[-1], dict)
    return pieces[-1]


def _error_text(body: str) -> str:
    try:
        error = json.loads(body)["error"]
        body = str(error["message"] if isinstance(error, dict) else error)
    except (ValueError, LookupError, TypeError):
        pass
    return " ".join(body.split())
