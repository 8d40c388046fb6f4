"""The log's masking, for plugins that print or export data themselves."""

from typing import Any

from toolhost._results.result import encode
from toolhost._secrets.secrets import Secrets
from toolhost._tools.tool import AnyTool, binding_of


def mask_secrets(data: Any, tool: AnyTool | None = None) -> Any:
    """Copy a text or JSON data with its secrets masked as in the log, but nothing cut. It may be a `tool`'s arguments.

    It knows only the built-in words. `Host.masked` knows those of `mask` too, but masks less inside a text.
    """
    secrets = binding_of(tool).secret_fields.find({}, frozenset()) if tool else Secrets()
    return secrets.masked_uncut(encode(data).value)
