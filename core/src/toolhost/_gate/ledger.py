"""The way to the ledger, which is found when a call first needs it."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from toolhost._base.errors import ConfigError
from toolhost._base.optional import load_part
from toolhost._plugins.loading import Plugin
from toolhost._plugins.problems import out_of_order

if TYPE_CHECKING:
    from toolhost.once import Ledger

_PLUGIN = "approvals"
_NEEDED_BY = "a write with an idempotency key"


class LedgerPart:
    """One gate's ledger, or why it has none.

    Attributes:
        is_named: The configuration names the plugin, so it also guards what has no key of the caller's.
        in_doubt: The caller and fingerprint of this host's writes whose outcome has been unknown. Only these are looked
            up without a key. None is dropped, since the ledger may tell apart callers who share a name.
    """

    def __init__(self, plugins: list[Plugin], earlier: "LedgerPart | None") -> None:
        own = [plugin for plugin in plugins if plugin.name.removeprefix("toolhost_") == _PLUGIN]
        cause = out_of_order(own[0].name, own) if own else None
        self._problem = cause and f"{_NEEDED_BY} needs the {_PLUGIN} plugin, which {cause}"
        self._ledger: Ledger | None = None
        self._finding = threading.Lock()
        self.is_named = not cause and any(plugin.settings or plugin.settings.relied_on for plugin in own)
        self.in_doubt: set[tuple[str | None, str | None]] = earlier.in_doubt if earlier else set()

    def find(self, host: Any) -> "Ledger":
        """Give the ledger, or raise a `ConfigError` with the command that brings it."""
        if self._ledger is None:
            with self._finding:
                self._ledger = self._ledger or self._load()(host)
        return self._ledger

    def _load(self) -> "Callable[[Any], Ledger]":
        if self._problem:
            raise ConfigError(self._problem)
        try:
            make: Callable[[Any], Ledger] = load_part("ledger", plugin=_PLUGIN, needed_by=_NEEDED_BY)
        except ConfigError as error:
            self._problem = str(error)  # Looking again would read every package's metadata.
            raise
        return make
