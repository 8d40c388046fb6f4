"""Why a store can't be used."""

from toolhost import ToolhostError


class StoreError(ToolhostError):
    """The store can't be used. The message is for whoever runs the host, not for a model, and has no password."""


class StoreUnavailable(StoreError):
    """The store is locked or out of reach, so a later try may work."""


class MissingTable(StoreError):
    """A statement named a table that is not there."""
