"""What a host and its worker process send each other."""

from dataclasses import dataclass
from typing import Any

from toolhost import Result
from toolhost.remote import Failure


@dataclass(frozen=True)
class Start:
    """The first message. `definition` is the pickled tool with the host's services.

    `files` says where each of the host's modules lies. `sources` has the text of `--load`ed ones as it was loaded.
    """

    definition: bytes
    files: dict[str, str | None]
    sources: dict[str, bytes]
    memory_limit_mb: int


@dataclass(frozen=True)
class Request:
    """One call, which has so many `seconds`. `parts` are the pickled `Call`, its arguments and its own services."""

    parts: bytes
    seconds: float


@dataclass(frozen=True)
class Finished:
    """The end of a call, with the fields that the tool added to its audit line."""

    outcome: Result | Failure
    log_fields: dict[str, Any]
    out_of_memory: bool


@dataclass(frozen=True)
class Progress:
    """A tool's report."""

    done: float
    total: float | None
    message: str | None


@dataclass(frozen=True)
class HostRequest:
    """A use of `Inject[Host]`: a member of the caller's view, after narrowing it by each of `scopes`.

    `arguments` is None for a property. The answer is a pickled pair of the value and the exception.
    """

    scopes: tuple[dict[str, Any], ...]
    member: str
    arguments: tuple[tuple[Any, ...], dict[str, Any]] | None
