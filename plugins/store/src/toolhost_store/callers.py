"""Whose rows are whose."""

from collections.abc import Mapping
from typing import Any

from toolhost import Host

_ISSUERS_AND_TENANTS = ("iss", "issuer", "tid", "tenant", "tenant_id")


def telling_attributes(host: Host) -> list[str]:
    """Name the attributes that tell callers of one name apart: the usual ones, and the queue's `caller_attributes`."""
    configured = host.settings("approvals").get("caller_attributes", ())
    return sorted({*_ISSUERS_AND_TENANTS, *configured})


def whose(caller: str | None, attributes: Mapping[str, Any], host: Host) -> list[object]:
    """Tell a caller from all others, as JSON data: two issuers, or two tenants, may each have an alice.

    Only the telling attributes count, since the others may change with each token.
    """
    names = telling_attributes(host) if attributes else []
    return [caller, {name: attributes[name] for name in names if name in attributes}]
