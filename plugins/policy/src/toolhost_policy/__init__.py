"""Rules, rate limits and redaction for toolhost's calls. It is all set in `[plugins.policy]`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from toolhost import Settings, hookimpl

if TYPE_CHECKING:
    import click

    from toolhost import Host

__all__ = ["access", "usage"]


def access(
    host: "Host", caller: str | None = None, attributes: Mapping[str, Any] | None = None
) -> list[dict[str, Any]]:
    """Say who can do what, as `toolhost policy access --json` does. Each report has `caller`, `through` and `tools`."""
    from toolhost_policy.policy import Policy
    from toolhost_policy.trying.access import reports

    return reports(Policy(host.settings("policy")), host, caller, attributes)


def usage(host: "Host", most: int = 10) -> list[dict[str, Any]]:
    """Give, for each rate of each limit, its `name`, its `amount` and its `most` fullest `counts`.

    A count has its `id`, whom it is `of`, and how much is `used`. This blocks, and raises `ToolhostError` if they can't
    be read.
    """
    from toolhost_policy.policy import Policy
    from toolhost_policy.trying.usage import usage_of

    return usage_of(Policy(host.settings("policy")), host, most)


@hookimpl
def toolhost_configure(settings: Settings) -> object:
    """Give the hooks that the settings call for. With no settings, nothing is imported and no call is touched."""
    if not settings and not settings.relied_on:
        return None
    from toolhost_policy.policy import Policy

    policy = Policy(settings)
    return [policy, *policy.guards()]


@hookimpl
def toolhost_register_commands() -> "list[click.Command]":
    """Add `toolhost policy`."""
    from toolhost_policy.commands import policy

    return [policy]
