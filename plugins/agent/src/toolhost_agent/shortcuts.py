"""One question, or one saved run, with no `Agent` to keep."""

from typing import Any

from toolhost import Host
from toolhost_agent.agent import Agent
from toolhost_agent.models.base import Model
from toolhost_agent.run import Run


def ask(question: str, model: Model | str | None = None, *, host: Host | None = None, **options: Any) -> Run:
    """Ask one question. Without `host`, the installed plugins' tools are used. `options` are `Agent`'s."""
    if host is not None:
        return Agent(host, model, **options).ask(question)
    with Host.from_plugins() as own:
        return Agent(own, model, **options).ask(question)


def resume(run_id: str, model: Model | str | None = None, *, host: Host | None = None, **options: Any) -> Run:
    """Go on with a saved run, as `ask` would have. The model and `Agent`'s `options` are the run's, unless given."""
    if host is not None:
        return Agent._for_saved_run(host, run_id, model, **options).resume(run_id)
    with Host.from_plugins() as own:
        return resume(run_id, model, host=own, **options)
