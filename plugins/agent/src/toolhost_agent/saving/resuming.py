"""Whether a saved run may go on, with the host and the model that are at hand."""

from collections.abc import Callable

from toolhost import Host
from toolhost_agent.models.base import Model
from toolhost_agent.saving.record import Progress


def why_not_resumable(saved: Progress, host: Host, model: Model, private_allowed: Callable[[], bool]) -> str | None:
    """Say how going on here would get round a guard or waste an approval, if it would."""
    if saved.format != model.format:
        return f"its conversation is in the {saved.format} format; use {saved.run.model}, or a model of that provider"
    if saved.has_private and not private_allowed():
        return "it may hold a private tool's result; use a local model, or pass --allow-private"
    waiting = [saved.turn.checked[call.id] for call in saved.turn.waiting] if saved.turn else []
    if waiting and saved.approver and saved.approver != host.approver_plugin:
        return f"it waits for the approver {saved.approver}, which this host does not ask; use the same --config"
    for call in waiting:
        if call.read_only is None:
            return f"it waits to call {call.tool}, which is not offered; use the same --config, --load and --allow"
    return None
