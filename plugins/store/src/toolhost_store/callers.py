"""Whose rows are whose."""

from toolhost import Host

_ISSUERS_AND_TENANTS = ("iss", "issuer", "tid", "tenant", "tenant_id")
_QUEUE_NAMES = ("approvals", "toolhost_approvals")  # A host that is handed the module knows it by the second.


def telling_attributes(host: Host) -> list[str]:
    """Name the attributes that tell callers of one name apart: the usual ones, and the queue's `caller_attributes`."""
    configured = [name for queue in _QUEUE_NAMES for name in host.settings(queue).get("caller_attributes", ())]
    return sorted({*_ISSUERS_AND_TENANTS, *configured})
