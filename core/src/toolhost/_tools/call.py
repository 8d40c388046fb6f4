"""One validated call, as hooks, approvers and the tool itself see it."""

import math
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json

from toolhost._audit.writer import CALL_FIELDS, OWN_FIELDS
from toolhost._base.errors import ConfigError
from toolhost._base.json_data import copied
from toolhost._base.text import safe_text, warn
from toolhost._results.encoding import compact_json
from toolhost._results.result import encode
from toolhost._secrets.secrets import Secrets

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

OnProgress = Callable[[float, float | None, str | None], object]


class CallState:
    """What the gate knows of a call beyond its fields. All copies of the call share it.

    `loop` is that of the nearest async caller, and `make_view` gives the `Inject[Host]` of one of the copies. `outer`
    is the running call that made this one; a call `wrote` once one that it made began to change things. While the
    approver is asked, `handed_out` collects the copies of the arguments that it takes.
    """

    __slots__ = (
        "arrived",
        "depth",
        "ended",
        "handed_out",
        "log_fields",
        "loop",
        "make_view",
        "outer",
        "secrets",
        "wrote",
    )

    def __init__(self) -> None:
        self.arrived = time.time()
        self.depth = 0
        self.ended = self.wrote = False
        self.outer: CallState | None = None
        self.handed_out: list[dict[str, Any]] | None = None
        self.log_fields: dict[str, Any] = {}
        self.secrets: Secrets | None = None
        self.loop: AbstractEventLoop | None = None
        self.make_view: Callable[[Call], Any] | None = None

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        # A call is pickled for a worker, or for an approver's queue. Its host and loop stay behind.
        return None, {name: getattr(self, name) for name in self.__slots__} | dict.fromkeys(
            ["loop", "make_view", "outer"]
        )


class _HasState:
    """Keeps the state out of a call's fields, and so out of `dataclasses.asdict`."""

    __slots__ = ("_state",)
    _state: CallState


@dataclass(slots=True)
class Call(_HasState):
    """A call on its way through the gate. A tool gets its own by `Inject[Call]`.

    `deadline` is on the `time.monotonic()` clock: the tool's in a tool, and the hook's own in a hook. `cancelled` turns
    true once nobody waits. `caller` and `attributes` come from `Host.scoped`, and `approval_reason` from an `Ask`.
    `parent_id` is the id of the call whose tool or hook made this one.
    """

    id: str
    tool: str
    plugin: str | None = None
    source: str = "python"
    read_only: bool = False
    deadline: float = math.inf
    cancelled: bool = False
    _arguments: str = field(default="{}", repr=False)
    _on_progress: OnProgress | None = field(default=None, repr=False)
    caller: str | None = None
    attributes: dict[str, Any] = field(default_factory=dict, repr=False)
    idempotency_key: str | None = None
    approval_reason: str | None = None
    parent_id: str | None = None

    def __post_init__(self) -> None:
        self._state = CallState()  # type: ignore[misc]  # mypy overlooks the base's slot.

    @property
    def started(self) -> datetime:
        """When the call arrived, in UTC."""
        return datetime.fromtimestamp(self._state.arrived, UTC)

    @property
    def arguments(self) -> dict[str, Any]:
        """A new copy of the valid arguments, with defaults and with secrets unmasked. Empty if they were refused."""
        arguments: dict[str, Any] = from_json(self._arguments)
        if self._state.handed_out is not None:
            self._state.handed_out.append(arguments)
        return arguments

    @property
    def masked_arguments(self) -> dict[str, Any]:
        """A copy of `arguments` for an approver, with only secret fields and well-known credentials masked."""
        arguments, known = self.arguments, self._state.secrets
        secrets = known.including(arguments) if known else Secrets(arguments)
        masked: dict[str, Any] = secrets.masked_whole(arguments)
        return masked

    def scrub(self, text: str) -> str:
        """Mask the secrets in a text about this call, as the gate does in an error's message."""
        return (self._state.secrets or Secrets(self.arguments)).scrub(text)

    def remaining(self) -> float:
        """Give the seconds left until the deadline; 0 once the call is cancelled."""
        return 0.0 if self.cancelled else max(0.0, self.deadline - time.monotonic())

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Report progress to the caller, if it listens."""
        if self._on_progress and not self.cancelled:
            try:
                self._on_progress(done, total, message)
            except Exception as error:  # A listener's fault must not fail the tool.
                self._on_progress = None
                warn(f"on_progress raised {type(error).__name__}, and hears no more of this call")

    def add_log_fields(self, **fields: Any) -> None:
        """Add fields to the audit lines that this call has yet to write. They are masked and cut like arguments."""
        # The host knows a ticket only while it is pending, so an approver adds it to the lines that follow.
        if taken := (OWN_FIELDS | CALL_FIELDS) & (fields.keys() - {"ticket"}):
            raise ConfigError(f"the host writes the log's {min(taken)} itself; choose another name")
        self._state.log_fields.update(encode(fields).value)

    def approval_prompt(self) -> str:
        """Word the question for a person: each argument in full, on a line that its value can't break out of."""
        lines = [f"  {compact_json(name)}: {compact_json(value)}" for name, value in self.arguments.items()]
        owner = f" ({self.plugin})" if self.plugin else ""
        title = f"{self.tool}{owner} is about to run with {'these' if lines else 'no'} arguments{':' if lines else '.'}"
        if self.approval_reason:
            lines.append(f"Reason for asking: {self.approval_reason}")
        return "\n".join(safe_text(line, blanks=True) for line in [title, *lines])


def copy_of(call: Call, seconds: float = math.inf) -> Call:
    """Copy a call for a hook or a run, so that what it changes stays with it. Its deadline is `seconds` from now."""
    copy = Call(*_field_values(call))  # This is several times as quick as `dataclasses.replace`.
    copy._state = call._state  # type: ignore[misc]
    copy.deadline, copy.cancelled = time.monotonic() + seconds, False
    copy.attributes = copied(call.attributes)
    return copy


def state_of(call: Call) -> CallState:
    """Give the rest of the core a call's state."""
    return call._state


def view_for(call: Call) -> Any:
    """Give the caller's view of the host, for a tool's `Inject[Host]`."""
    make_view = call._state.make_view
    assert make_view is not None
    return make_view(call)


_field_values = attrgetter(*(declared.name for declared in fields(Call)))
CURRENT_CALL: ContextVar[Call | None] = ContextVar("toolhost_call", default=None)
"""The call whose tool or hook is running, by which a nested call finds its parent."""
