"""What a host's hooks and all its `Approvals` objects share."""

from weakref import WeakValueDictionary

from toolhost import Host, Settings
from toolhost_approvals.settings import ApprovalSettings
from toolhost_approvals.store.requests import Requests
from toolhost_store import check_store


class Backend:
    """The checked settings, and the requests in the store that they lead to."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.table = settings.parse(ApprovalSettings)
        check_store(settings)
        self._requests: Requests | None = None
        self._store_settings = Settings()

    def requests(self, host: Host) -> Requests:
        """Give the host's requests. A reload may have named another store."""
        store_settings = host.settings("store")
        if self._requests is None or store_settings != self._store_settings:
            self._requests, self._store_settings = Requests(host, self._settings), store_settings
        return self._requests


# Each keeps its settings alive, so their id is not given to another object.
_BY_SETTINGS: WeakValueDictionary[int, Backend] = WeakValueDictionary()


def backend_of(settings: Settings) -> Backend:
    """Give the one backend of the host that these settings belong to."""
    return _BY_SETTINGS.get(id(settings)) or _BY_SETTINGS.setdefault(id(settings), Backend(settings))
