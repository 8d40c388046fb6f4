"""Images and files in a result."""

from typing import Any


class Attachment:
    """An image or a file in a tool's result. It travels beside the JSON, and does not count towards the text cap."""

    __slots__ = ("data", "media_type", "name")

    def __init__(self, data: bytes, media_type: str, name: str | None = None) -> None:
        if not isinstance(data, bytes):
            raise TypeError(f"an Attachment's data must be bytes, not {type(data).__name__}")
        self.data = data
        self.media_type = media_type
        self.name = name

    def summary(self) -> dict[str, Any]:
        """Give what stands for this attachment in the result's JSON."""
        return {"attachment": self.media_type, "bytes": len(self.data), **({"name": self.name} if self.name else {})}
