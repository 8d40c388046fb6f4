"""Checks of a host as a whole, which it makes at its start and `doctor` repeats."""

from collections.abc import Collection

from toolhost._base.errors import ConfigError
from toolhost._gate.catalog import Catalog
from toolhost._plugins.hooks import in_order
from toolhost._plugins.loading import Plugin, describe_failure


def check_setup(plugin: Plugin, catalog: Catalog, require: Collection[str]) -> list[str]:
    """Give the warnings of a plugin's `check_setup` hook, or raise a `ConfigError`, as a crash does too."""
    warnings: list[str] = []
    for hook in in_order(plugin.hooks, "toolhost_check_setup"):
        # Withheld tools count too, or a `deny` would make sound settings look wrong.
        tools = list((catalog.withheld | catalog.allowed).values())
        try:
            answer = hook.given(tools=tools, required=plugin.name in require)() or []
            warnings += [answer] if isinstance(answer, str) else answer
        except ConfigError:
            raise
        except (Exception, SystemExit) as error:
            raise ConfigError(f"plugin {plugin.name} could not check the setup: {describe_failure(error)}") from error
    return [f"plugin {plugin.name}: {warning}" for warning in warnings]


def isolation_problems(catalog: Catalog) -> list[str]:
    """Say that some tools can't run, if they are isolated and nothing provides worker processes."""
    isolated = [name for name, info in catalog.allowed.items() if info.isolated]
    if not isolated:
        return []
    from toolhost.remote import find_workers

    try:
        find_workers()
    except ConfigError as error:
        return [f"{', '.join(isolated)} can't run: {error}"]
    return []
