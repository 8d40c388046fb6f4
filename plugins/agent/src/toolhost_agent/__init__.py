"""A model that uses the host's tools: `toolhost ask`, `toolhost eval`, and the same from Python."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from toolhost import Settings, hookimpl

if TYPE_CHECKING:
    import click

    from toolhost_agent.agent import Agent
    from toolhost_agent.errors import AgentError, ApprovalPending
    from toolhost_agent.event import Event
    from toolhost_agent.models import connect
    from toolhost_agent.models.base import Model
    from toolhost_agent.run import Run
    from toolhost_agent.shortcuts import ask, resume

__all__ = ["Agent", "AgentError", "ApprovalPending", "Event", "Model", "Run", "ask", "connect", "resume"]
_MODULES = {
    "Agent": "agent",
    "AgentError": "errors",
    "ApprovalPending": "errors",
    "Event": "event",
    "Model": "models.base",
    "Run": "run",
    "ask": "shortcuts",
    "connect": "models",
    "resume": "shortcuts",
}


def __getattr__(name: str) -> Any:
    """Import the public names on first use, since every `toolhost` command imports this module."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


@hookimpl
def toolhost_register_tools(settings: Settings) -> None:
    """Offer no tools, but check the settings, so that `doctor` reports wrong ones."""
    if settings:
        from toolhost_agent.settings import AgentSettings
        from toolhost_agent.today import time_zone
        from toolhost_store import check_store

        time_zone(settings.parse(AgentSettings).timezone)
        check_store(settings)
        if "store" in settings and "runs" in settings:
            raise settings.error("runs and store both say where runs are saved; remove one")


@hookimpl
def toolhost_register_commands() -> "list[click.Command]":
    """Add `ask` and `eval`."""
    from toolhost_agent.ask_command import ask
    from toolhost_agent.eval_command import evaluate

    return [ask, evaluate]
