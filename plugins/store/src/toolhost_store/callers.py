"""Whose rows are whose."""

from toolhost import Host

_ISSUERS_AND_TENANTS = ("iss", "issuer", "tid", "tenant", "tenant_id")


def telling_attributes(host: Host) -> list[str]:
    """Name the attributes that tell callers of one name apart: the usual ones, and the queue's `caller_attributes`."""
    configured = host.settings("approvals").get("caller_attributes", ())
    return sorted({*_ISSUERS_AND_TENANTS, *configured})
