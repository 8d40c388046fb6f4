"""A run's dealings with the approvals queue. Every function blocks."""

from toolhost import ConfigError, Host, Result
from toolhost_agent.errors import AgentError
from toolhost_agent.turn import Turn
from toolhost_approvals import Request, Waiters

_KIND = "agent"


def missed_a_decision(host: Host, run_id: str, turn: Turn) -> bool:
    """Let the decisions on a saved run's tickets find it, and say whether one came too early for that."""
    if not Waiters.are_kept_by(host):
        return False
    waiters = Waiters(host, _KIND)
    missed = [ticket for ticket in turn.tickets if waiters.add(ticket, run_id)]
    if missed:
        end_expired_calls(host, turn)
    return bool(missed)


def runs_that_waited(host: Host, request: Request) -> list[str]:
    """Give the ids of the runs that a decision is for."""
    waiters = Waiters(host, _KIND)
    run_ids = waiters.of(request.id)
    if run_ids and host.caller != request.caller:
        raise ConfigError(f"request {request.id} is {request.caller!r}'s; use host.scoped(caller=request.caller)")
    if run_ids and waiters.status(request.id) == "running":  # The model would be told that the outcome is unknown.
        raise AgentError(f"the call of request {request.id} is going on elsewhere; resume it again later", "run_busy")
    return run_ids


def end_expired_calls(host: Host, turn: Turn) -> None:
    """Repeated, such a call would get a new ticket, and a run that nobody decides on would wait for ever."""
    waiters = Waiters(host, _KIND)
    for call in turn.waiting:
        if waiters.status(str(turn.ticket(call))) == "expired":
            message = f"{turn.checked[call.id].tool} did not run, since its request for approval expired"
            turn.results[call.id] = Result.failure("not_approved", message)
