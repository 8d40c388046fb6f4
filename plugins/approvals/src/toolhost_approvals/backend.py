"""What a host's hooks and all its `Approvals` objects share."""

import os
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from toolhost import Host, Settings
from toolhost_approvals.settings import ApprovalSettings
from toolhost_approvals.store.requests import Requests
from toolhost_store import check_store

if TYPE_CHECKING:
    from toolhost_approvals.announcing.sender import Sender
    from toolhost_approvals.announcing.webhook import Webhook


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

    def send_soon(self) -> None:
        """Have the webhook, if there is one, told of what was just stored."""
        if self._sender:
            self._sender.send_soon()


# Each keeps its settings alive, so their id is not given to another object.
_BY_SETTINGS: WeakValueDictionary[int, Backend] = WeakValueDictionary()


def backend_of(settings: Settings) -> Backend:
    """Give the one backend of the host that these settings belong to."""
    return _BY_SETTINGS.get(id(settings)) or _BY_SETTINGS.setdefault(id(settings), Backend(settings))


def _webhook(settings: Settings, table: ApprovalSettings) -> "Webhook | None":
    if table.webhook is None:
        if table.webhook_secret or table.console_url:
            raise settings.error("webhook_secret and console_url are for the webhook; set webhook, or remove them")
        return None
    from toolhost_approvals.announcing.webhook import Webhook

    return Webhook(settings, table)
