"""What a host's ledger, its hooks and all its `Approvals` objects share."""

import os
import time
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from toolhost import Host, Settings
from toolhost_approvals.settings import ApprovalSettings
from toolhost_approvals.store.backlog import Backlog
from toolhost_approvals.store.requests import Requests
from toolhost_store import check_store

if TYPE_CHECKING:
    from toolhost_approvals.announcing.sender import Sender
    from toolhost_approvals.announcing.webhook import Webhook

_OWN_NAMES = ("approvals", "toolhost_approvals")  # The second is its name in `Host(plugins=...)`.
_PRUNE_EVERY_SECONDS = 3600


class Backend:
    """The checked settings, the requests in the store that they lead to, and the webhook's sender."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.table = settings.parse(ApprovalSettings)
        check_store(settings)
        self._webhook = _webhook(settings, self.table)
        self._requests: Requests | None = None
        self._sender: Sender | None = None
        self._store_settings = Settings()
        self._next_pruning = 0.0
        self.backlog = Backlog()

    @classmethod
    def of(cls, settings: Settings) -> "Backend":
        """Give the one backend of the host that these settings belong to."""
        return _BY_SETTINGS.get(id(settings)) or _BY_SETTINGS.setdefault(id(settings), cls(settings))

    @classmethod
    def of_host(cls, host: Host) -> "Backend":
        """Give a host's backend. One that does not have the plugin gets the defaults."""
        installed, handed_over = map(host.settings, _OWN_NAMES)
        return cls.of(handed_over if handed_over or handed_over.relied_on else installed)

    def requests(self, host: Host) -> Requests:
        """Give the host's requests. From the first time on, this process sends to the webhook."""
        store_settings = host.settings("store")
        if self._requests is None or store_settings != self._store_settings:  # A reload may name another store.
            self._requests, self._sender = Requests(host, self._settings), None
            self._store_settings = store_settings
        if self._webhook and (self._sender is None or self._sender.pid != os.getpid()):
            from toolhost_approvals.announcing.sender import Sender

            self._sender = Sender(self._webhook, self._requests)
        return self._requests

    def prune_now_and_then(self, requests: Requests) -> None:
        """Delete some of what is past keeping, if that is due."""
        if time.monotonic() >= self._next_pruning:
            self._next_pruning = time.monotonic() + _PRUNE_EVERY_SECONDS
            if requests.prune(self.table.keep_seconds):
                self._next_pruning = 0

    def send_soon(self) -> None:
        """Have the webhook, if there is one, told of what was just stored."""
        if self._sender:
            self._sender.send_soon()


# Each keeps its settings alive, so their id is not given to another object.
_BY_SETTINGS: WeakValueDictionary[int, Backend] = WeakValueDictionary()


def is_approver_of(host: Host) -> bool:
    """Say whether a host asks the queue."""
    return host.approver_plugin in _OWN_NAMES


def _webhook(settings: Settings, table: ApprovalSettings) -> "Webhook | None":
    if table.webhook is None:
        if table.webhook_secret or table.console_url:
            raise settings.error("webhook_secret and console_url are for the webhook; set webhook, or remove them")
        return None
    from toolhost_approvals.announcing.webhook import Webhook

    return Webhook(settings, table)
