"""A model's call, as the gate reads it."""

from dataclasses import dataclass

from toolhost import Host
from toolhost.formats import ToolCall


@dataclass(frozen=True)
class CheckedCall:
    """What the loop must know before a call runs.

    Attributes:
        call: The call as the model made it.
        tool: The tool that would run, which a forwarder only names.
        fingerprint: What equal calls share. A call that the gate refuses has no meaning, so its spelling stands in.
        read_only: None if the tool is not offered.
    """

    call: ToolCall
    tool: str
    fingerprint: str
    read_only: bool | None

    @classmethod
    def of(cls, call: ToolCall, host: Host) -> "CheckedCall":
        """Ask the gate. That runs the tool's validators, so do it once for a call."""
        meta = host.check(call.name, call.arguments).meta
        tool = host.tools.get(meta["tool"])
        fingerprint = meta.get("fingerprint") or repr((call.name, call.arguments))
        return cls(call, meta["tool"], fingerprint, tool.read_only if tool else None)

    @property
    def is_write(self) -> bool:
        """Whether its tool is known, and changes things."""
        return self.read_only is False
