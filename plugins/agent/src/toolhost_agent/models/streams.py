"""Joining a stream's pieces into the response that the server would have sent whole.

The SDKs' own helpers are not used, since they would complete a call's broken JSON.
"""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator

from toolhost_agent.models.base import Json
from toolhost_agent.models.deltas import joined, merge


class BrokenStream(Exception):
    """The stream stopped before its last event, or a part of it can't be read."""


class Joiner(ABC):
    """Reads one response's body. A server may ignore the wish for a stream, so a body with no events is read whole."""

    def __init__(self, timeout: float) -> None:
        self._deadline = time.monotonic() + timeout
        self._body = bytearray()
        self._line_start = 0
        self._data: list[bytes] = []
        self._has_events = False
        self._error: Json | None = None
        self.response: Json = {}
        self.message: Json = {}
        self.ended = False

    def feed(self, data: bytes) -> Iterator[str]:
        """Take the next bytes, and yield the text that they complete."""
        if time.monotonic() > self._deadline:  # The client's own timeout starts anew with each byte.
            raise TimeoutError
        searched = len(self._body)
        self._body += data
        while (end := self._body.find(b"\n", searched)) >= 0:
            line = bytes(self._body[self._line_start : end]).removesuffix(b"\r")
            searched = self._line_start = end + 1
            if (event := self.event_ended_by(line)) and (text := self._take(event)):
                yield text

    def finish(self) -> Json:
        """Give the whole response, or the server's error. A body that is not a JSON object is a `ValueError`."""
        list(self.feed(b"\n\n"))
        if not self._has_events:
            whole = json.loads(self._body.decode("utf-8-sig", errors="replace"))
            if not isinstance(whole, dict):
                raise ValueError("this is not a JSON object")
            return whole
        if self._error:
            return self._error
        if not self.ended:
            raise BrokenStream
        response: Json = joined(self.whole())
        return response

    def event_ended_by(self, line: bytes) -> bytes | None:
        """Read a line of server-sent events, and give the data of the event that it ends, if it ends one."""
        if line.startswith(b"data:"):
            self._data.append(line.removeprefix(b"data:"))
        if line or not self._data:
            return None
        event, self._data = b"\n".join(self._data).strip(), []
        return None if event == b"[DONE]" else event

    @abstractmethod
    def add(self, event: Json) -> str | None:
        """Take one event, and give the text in it. A wrong shape may raise what indexing it does."""

    @abstractmethod
    def whole(self) -> Json:
        """Put the response together."""

    def _take(self, data: bytes) -> str | None:
        self._has_events = True
        try:
            event = json.loads(data.decode(errors="replace"))
            if event.get("error") or self._error:
                self._error = self._error or event
                return None
            text = self.add(event)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise BrokenStream from None
        return text if isinstance(text, str) else None


class ChatJoiner(Joiner):
    """Chat Completions. It has ended once a chunk has given the `finish_reason`."""

    def __init__(self, timeout: float) -> None:
        super().__init__(timeout)
        self._choice: Json = {}
        self._calls: list[Json] = []
        self._latest: dict[object, Json] = {}

    def add(self, event: Json) -> str | None:
        """Take a chunk."""
        merge(self.response, {"usage": event.get("usage")})
        if not event.get("choices"):
            return None
        choice = event["choices"][0]
        delta = choice.get("delta") or {}
        for piece in delta.pop("tool_calls", None) or ():
            self._add_to_call(piece)
        merge(self.message, delta)
        merge(self._choice, {"error": choice.get("error")})
        if choice.get("finish_reason") and not self.ended:
            self._choice["finish_reason"], self.ended = choice["finish_reason"], True
        content = delta.get("content")
        return "".join(part.get("text") or "" for part in content) if isinstance(content, list) else content

    def whole(self) -> Json:
        """Put the response together."""
        message = {"role": "assistant", **self.message, "tool_calls": self._calls}
        return {**self.response, "choices": [{**self._choice, "message": message}]}

    def _add_to_call(self, piece: Json) -> None:
        """Some servers give every call the same index, or none. There, a piece with a name and a new id starts one."""
        index, function = piece.pop("index", None), piece.get("function") or {}
        call = self._latest.get(index)
        if call is None or (function.get("name") and piece.get("id") and piece["id"] != call.get("id")):
            call = self._latest[index] = {"function": {"name": ""}}
            self._calls.append(call)
        name = function.pop("name", None) or ""
        if name != call["function"]["name"]:  # A name may come in parts, or again in each piece.
            call["function"]["name"] += name
        merge(call, piece)


class OllamaJoiner(Joiner):
    """Ollama's own route: a JSON object on each line, with each call whole."""

    def event_ended_by(self, line: bytes) -> bytes | None:
        """Take each line for an event, unless the first is no piece of a reply."""
        if self._has_events:
            return line.strip()
        try:
            return line if json.loads(line)["done"] is False else None
        except (ValueError, LookupError, TypeError, RecursionError):
            return None

    def add(self, event: Json) -> str | None:
        """Take a line."""
        message = event.pop("message", None) or {}
        merge(self.message, message)
        self.response, self.ended = event, event.get("done") is True
        return message.get("content")

    def whole(self) -> Json:
        """Put the response together."""
        return {**self.response, "message": {"role": "assistant", **self.message}}


class MessagesJoiner(Joiner):
    """Anthropic's Messages API. It has ended at `message_stop`, if it has given a `stop_reason`."""

    def __init__(self, timeout: float) -> None:
        super().__init__(timeout)
        self._blocks: dict[int, Json] = {}

    def add(self, event: Json) -> str | None:
        """Take an event."""
        match event.get("type"):
            case "message_start":
                self.response = event["message"]
            case "content_block_start":
                merge(self._blocks.setdefault(event["index"], {}), event["content_block"])
                opening: str | None = event["content_block"].get("text")
                return opening
            case "content_block_delta":
                delta: Json = {key: value for key, value in event["delta"].items() if key != "type"}
                merge(
                    self._blocks[event["index"]], {"citations": [delta["citation"]]} if "citation" in delta else delta
                )
                return delta.get("text")
            case "message_delta":
                merge(self.response, {**event["delta"], "usage": event.get("usage")})
            case "message_stop":
                self.ended = bool(self.response.get("stop_reason"))
        return None

    def whole(self) -> Json:
        """Put the response together. A call's input stays text, so that the gate judges what the model wrote."""
        for block in self._blocks.values():
            if written := joined(block.pop("partial_json", ""), "partial_json"):
                block["input"] = written
        return {**self.response, "content": list(self._blocks.values())}
