"""Where a tool's calls may hold secrets: in the fields that its schema or hints mark, and in its bound arguments."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from toolhost._secrets.secrets import Secrets
from toolhost.schema.document import Document

if TYPE_CHECKING:
    from pydantic import TypeAdapter

_MAX_BOUND_ENTRIES = 50


class SecretFields:
    """`names` are the fields that are secret by their type or schema. Beside a hand-written one, `hints` count too."""

    def __init__(self, document: Document, hints: "TypeAdapter[Any] | None", bound: dict[str, Any]) -> None:
        self.names = document.secret_names()
        if hints:
            from toolhost.schema.generate import schema_of

            with suppress(Exception):  # Some hint has no schema.
                self.names |= Document(schema_of(hints)).secret_names()
        self._bound_text = _text_among(bound)
        self._all_names = document.field_names().union(self._bound_text)

    def find(self, arguments: dict[str, Any], mask: frozenset[str], text: str | None = None) -> Secrets:
        """Find the secrets among some arguments and the bound ones. `text` is their JSON, if that is at hand."""
        secrets = Secrets(arguments, self.names, self._all_names, mask, text)
        return secrets.including(self._bound_text) if self._bound_text else secrets


def _text_among(bound: dict[str, Any]) -> dict[str, Any]:
    """Pick the bound values that an error might quote a secret from: strings, and small dicts such as headers."""
    picked: dict[str, Any] = {}
    for name, value in bound.items():
        if isinstance(value, str):
            picked[name] = value
        elif isinstance(value, dict) and len(value) <= _MAX_BOUND_ENTRIES:
            picked[name] = {str(key): item for key, item in value.items() if isinstance(item, str)}
    return picked
