"""Making a reply fit to send back. A server refuses a whole request for one odd value in its history."""

import json
import re

from toolhost import Attachment, Result
from toolhost.formats import ToolCall

_IMAGE_TYPES = {"image/png", "image/jpeg", "image/gif", "image/webp"}


def replayed_name(name: str) -> str:
    """Spell a name that a model made up as servers demand of a tool's name."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name[:64]) or "unnamed"


def replayed_text(call: ToolCall) -> str:
    """Give arguments as the text of a JSON object, in the model's own spelling where that is one."""
    data = call.arguments_object()
    return call.arguments if data and isinstance(call.arguments, str) else json.dumps(data, ensure_ascii=False)


def images(result: Result, max_bytes: int) -> list[Attachment]:
    """List the attachments that a server takes as images. The others stay as their summaries in the text."""
    return [file for file in result.attachments if file.media_type in _IMAGE_TYPES and 0 < len(file.data) <= max_bytes]
