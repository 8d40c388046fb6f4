"""The tokens of a call that waits for a person. They serve that very call when it comes again, and its nested calls."""

import time
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from toolhost import Call, Host
from toolhost_store import row_key

if TYPE_CHECKING:
    from toolhost_identity.upstream.vault import Vault

_DAY = 24 * 60 * 60
_UNDER_WAY: ContextVar[tuple[Call, ...]] = ContextVar("toolhost_identity_calls", default=())
"""This call and those around it, the innermost first, as they were before any approver's edit."""


def note_call(call: Call) -> None:
    """Note a call as it is first judged."""
    calls = _UNDER_WAY.get()
    if not calls or calls[0].id != call.id:
        _UNDER_WAY.set((call, *calls))


def may_have_waited(call: Call, host: Host) -> bool:
    """Say whether a call could be, or be part of, one that had a ticket. Plain reads are spared a look at the store."""
    is_plain_read = all(each.read_only for each in _UNDER_WAY.get()) and call.approval_reason is None
    return host.approver_plugin is not None and (call.parent_id is not None or not is_plain_read)


def keep(vault: "Vault", call: Call, host: Host, tokens: dict[str, Any]) -> None:
    """Store a waiting call's tokens."""
    vault.write(_row(call), tokens, time.time() + longest_wait(host))


def kept_for(vault: "Vault", call: Call) -> dict[str, Any]:
    """Give what `keep` stored for this call or for one around it, if that is the same caller's."""
    for each in _UNDER_WAY.get():
        if (each.caller, each.attributes) == (call.caller, call.attributes) and (tokens := vault.read(_row(each))):
            return tokens
    return {"given": {}, "came_with": None}


def longest_wait(host: Host) -> float:
    """A request has that long for its decision, and as long again to run."""
    return 2 * float(host.settings("approvals").get("expire_after", _DAY))


def _row(call: Call) -> str:
    """An approved call is repeated with all of these."""
    return row_key("kept", call.caller, call.attributes, call.session, call.fingerprint)
