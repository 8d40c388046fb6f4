"""Arguments and results as a span may hold them: masked, and of bounded size."""

import json
from typing import Any

from toolhost import Call, Host, Result
from toolhost.plumbing import mask_secrets

_MAX_CHARS = 20_000


def arguments_text(call: Call) -> str:
    """Give the valid arguments as JSON, with the call's secrets masked wherever they stand."""
    return _as_text(_scrubbed(mask_secrets(call.masked_arguments), call))


def result_text(call: Call, result: Result, host: Host) -> str:
    """Give a result as JSON, with the call's secrets and the values of secret keys masked."""
    return call.scrub(_as_text(mask_secrets(host.masked({"result": result.value}))["result"]))


def encodable(text: str) -> str:
    """Escape any lone surrogate. With one in a span, OTLP would fail, and lose the whole batch of spans."""
    return text.encode(errors="backslashreplace").decode()


def _scrubbed(data: Any, call: Call) -> Any:
    if isinstance(data, dict):
        return {key: _scrubbed(item, call) for key, item in data.items()}
    if isinstance(data, list):
        return [_scrubbed(item, call) for item in data]
    return call.scrub(data) if isinstance(data, str) else data


def _as_text(data: Any) -> str:
    text = json.dumps(data, ensure_ascii=False)
    # A cut text would not be JSON, and might end in half a secret.
    return text if len(text) <= _MAX_CHARS else json.dumps(f"(left out: {len(text)} characters)")
