"""Finding the caller's view, and the tools to list."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from toolhost import ConfigError, Host

Source = Host | Callable[[Any], Host | Awaitable[Host]]
"""A host, or a function from a run's context to the caller's view."""


def checked(source: Source) -> Source:
    """Refuse a wrong first argument now, and not in the middle of a run."""
    if not isinstance(source, Host) and not callable(source):
        raise ConfigError(f"give a Host, or a function from the run's context to a view; got {type(source).__name__}")
    return source


def view_of(source: Source, context: object) -> Host:
    """Give the view for a sync run."""
    view = source if isinstance(source, Host) else source(context)
    if inspect.iscoroutine(view):
        view.close()
        raise ConfigError("the function that gives the view is async, so the run must be async too")
    return _as_view(view)


async def aview_of(source: Source, context: object) -> Host:
    """Give the view for an async run."""
    view = source if isinstance(source, Host) else source(context)
    return _as_view(await view if inspect.isawaitable(view) else view)


def in_session(view: Host, run: object) -> Host:
    """Make the framework's run or thread the session, unless the program gave one."""
    return view if view.session or run in (None, "") else view.scoped(session=str(run))


def listed_host(source: Source, given: Host | None) -> Host:
    """Give the host whose tools to list before there is any run."""
    if given is not None:
        return _as_view(given)
    if isinstance(source, Host):
        return source
    raise ConfigError("this framework lists its tools before any run, so say whose: tools(function, host=host)")


def definitions(host: Host) -> list[dict[str, Any]]:
    """Give each offered tool's `name`, `description` and `parameters`."""
    return [definition["function"] for definition in host.tool_definitions("openai")]


def _as_view(view: object) -> Host:
    if not isinstance(view, Host):
        raise ConfigError(f"a view must be a Host, such as host.scoped(caller=...); got {type(view).__name__}")
    return view
