"""Whose rows are whose."""

from collections.abc import Mapping
from typing import Any

from toolhost import Host

_ISSUERS_AND_TENANTS = ("iss", "issuer", "tid", "tenant", "tenant_id")


def telling_attributes(host: Host) -> list[str]:
    """Name the attributes that tell callers of one name apart: the usual ones, and the queue's `caller_attributes`."""
    configured = host.settings("approvals").get("caller_attributes", ())
    return sorted({*_ISSUERS_AND_TENANTS, *configured})


def telling_values(attributes: Mapping[str, Any], host: Host) -> dict[str, Any]:
    """Pick a caller's telling attributes, in the order of their names. The others may change with each token."""
    return {name: attributes[name] for name in telling_attributes(host) if name in attributes} if attributes else {}
