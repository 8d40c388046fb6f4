"""What the loop needs from a model."""

from abc import ABC, abstractmethod
from typing import Any

from toolhost import Host

Json = dict[str, Any]


class Model(ABC):
    """`format` names its replies' toolhost format; `label` is for people."""

    format: str
    label: str

    @abstractmethod
    def is_local(self) -> bool:
        """Say whether what it is sent stays on this machine."""

    @abstractmethod
    def complete(self, system: str, messages: list[Json], tools: list[Json]) -> Json:
        """Get one whole response, or raise `AgentError`."""

    def definitions(self, host: Host) -> list[Json]:
        """Write the host's tools for this model."""
        return host.tool_definitions(self.format)
