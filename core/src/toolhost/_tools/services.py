"""What tools inject: the `Service` for each type. Opening and closing them is the work of `_execution`."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Literal, NewType, get_args

from toolhost._base.errors import ConfigError, ToolDefinitionError
from toolhost._tools.call import Call
from toolhost._tools.signature import read_signature

Now = NewType("Now", datetime)
"""`Inject[Now]` is the time of the call, in UTC. A test pins it with `Host(services={Now: moment})`."""


@dataclass(frozen=True)
class Service:
    """Says how to supply `Inject[type]`.

    Args:
        type: The type that tools ask for.
        open: Returns the value; or yields it once, and cleans up in `finally`. It may be async, or return an async
            context manager for the value, and may take `Inject[...]` itself.
        per: "call" opens it for each call, where the tool runs; "host" opens it once, and closes it with the host.
            An async one opens once on each event loop that uses it.
        in_host: For an isolated tool, open it in the host's process, and send the worker only its value.
    """

    type: Any
    open: Callable[..., Any]
    per: Literal["call", "host"] = "call"
    in_host: bool = False

    def __post_init__(self) -> None:
        if self.per not in ("call", "host"):
            raise ToolDefinitionError(f'per must be "call" or "host", not {self.per!r}')
        if not callable(self.open):
            name, kind = type_name(self.type), type(self.open).__name__
            raise ToolDefinitionError(f"the service for {name} needs a function, not a {kind}; pass it without ()")

    def __hash__(self) -> int:
        return hash((self.type, self.per))  # `open` may be an object that has no hash.

    @cached_property
    def _needs(self) -> dict[str, Any]:
        if isinstance(self.open, Constant) or inspect.isbuiltin(self.open) or _is_builtin_type(self.open):
            return {}
        return read_signature(self.open).injected

    @cached_property
    def _yields(self) -> bool:
        innermost = inspect.unwrap(self.open)
        return inspect.isgeneratorfunction(innermost) or inspect.isgeneratorfunction(type(innermost).__call__)


def yields(service: Service) -> bool:
    """Say whether a service's `open` is a plain generator function, beneath any decorators."""
    return service._yields


def needs_of(service: Service) -> dict[str, Any]:
    """Give the types that a service injects, by parameter."""
    return service._needs


def _is_builtin_type(value: Any) -> bool:
    return isinstance(value, type) and not any(map(inspect.isfunction, (value.__init__, value.__new__)))  # type: ignore[misc]


@dataclass(frozen=True, eq=False)
class Constant:
    """The `open` of a value that was given ready-made, and so is neither opened nor closed."""

    value: Any

    def __call__(self) -> Any:
        """Give the value."""
        return self.value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


def as_services(values: Mapping[Any, Any] | None) -> list[Service]:
    """Read a `services=` argument: each value is the thing itself, or a `Service`."""
    if values and not isinstance(values, Mapping):
        raise ConfigError("services must be a dict by type, such as {Connection: Service(Connection, connect)}")
    return [
        value if isinstance(value, Service) else Service(kind, Constant(value))
        for kind, value in (values or {}).items()
    ]


def ready_made(kind: Any, services: Iterable[Service]) -> list[Any]:
    """List the values of one type that were given as they are."""
    return [each.open.value for each in services if each.type == kind and isinstance(each.open, Constant)]


def pinned_now(services: Iterable[Service]) -> float | None:
    """Give the moment that some services have for `Now`, if they have a ready-made one, as a Unix time."""
    given = {service.type: service.open for service in services}.get(Now)
    return given.value.timestamp() if isinstance(given, Constant) and isinstance(given.value, datetime) else None


def type_name(kind: Any) -> str:
    """Name a service's type in a message."""
    name = str(getattr(kind, "__name__", kind))
    return f"{name}[{', '.join(map(type_name, get_args(kind)))}]" if get_args(kind) else name


def _now() -> datetime:
    return datetime.now(UTC)


class Services:
    """The service for each type. Of two for one type the later wins, and a caller's table wins over its `host`'s."""

    def __init__(self, services: Iterable[Service] = (), host: "Services | None" = None) -> None:
        self.host = host
        self.by_type = {} if host else {Now: Service(Now, _now)}
        self.by_type.update((service.type, service) for service in services)

    def find(self, kind: Any) -> "tuple[Service, Services]":
        """Give the service for a type, and the table in which to look for what it needs.

        What a host shares among its callers is never made of one caller's services.
        """
        if service := self.by_type.get(kind):
            return service, self
        if self.host:
            service = self.host.find(kind)[0]
            return service, self.host if service.per == "host" else self
        raise ToolDefinitionError(
            f"nothing supplies Inject[{type_name(kind)}]; register a Service for it, or pass it in services="
        )

    def needed_for(
        self, kinds: Iterable[Any], trail: tuple[Any, ...] = (), *, in_worker: bool = False
    ) -> list[Service]:
        """List the services behind `kinds`. Raises `ToolDefinitionError` if one is missing or needs itself.

        A tool that is `in_worker` does not need what a service that stays in the host is made of.
        """
        found = []
        for kind in kinds:
            if kind is Call:
                continue
            service, table = self.find(kind)
            if service in trail:
                raise ToolDefinitionError(f"the service for {type_name(kind)} needs itself")
            needs = {} if in_worker and service.in_host else needs_of(service)
            found += [service, *table.needed_for(needs.values(), (*trail, service), in_worker=in_worker)]
        return found
