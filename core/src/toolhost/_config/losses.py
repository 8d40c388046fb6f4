"""What a reload must not lose. A file that was emptied or cut short is valid TOML, and allows more than the whole."""

from toolhost._base.errors import ConfigError
from toolhost._base.text import warn
from toolhost._config.loading import Config

_WHAT_TO_DO = "put it back, or restart if that is meant"
# Without one of these keys the host allows or shows more. Each has the value that says so on purpose.
_GUARDING_LISTS = {"allow": '["*"]', "deny": "[]", "mask": "[]", "isolate": "[]"}


def refuse_losses(old: Config, new: Config, relied_on: set[str]) -> None:
    """Raise a `ConfigError` if the file in force, or a guard that it set up, has gone."""
    if old.file is None:
        return
    if new.file != old.file:
        change = f"has given way to {new.file}" if new.file else "has gone"
        raise ConfigError(f"{old.file} {change}; undo that, or restart if it is meant")
    if old and not new:
        raise ConfigError(f"{old.file} has lost all that it set; {_WHAT_TO_DO}")
    for name in old.get("require", ()):
        if name not in new.get("require", ()):
            raise new.error(f"require no longer lists {name}; {_WHAT_TO_DO}")
    if old.get("approver") and not new.get("approver"):
        # Otherwise the terminal or an MCP client would be asked, and a caller could approve their own call.
        raise new.error(f"approver has gone; {_WHAT_TO_DO}")
    for name in sorted(relied_on):
        _compare_tables(old, new, name)
    for key, no_guard in _GUARDING_LISTS.items():
        if old.get(key) is not None and new.get(key) is None:
            raise new.error(f"{key} has gone; put it back, or write {key} = {no_guard} if that is meant")


def _compare_tables(old: Config, new: Config, plugin: str) -> None:
    """A cut between two entries looks just like the removal of the last, so that is allowed, but not in silence."""
    before, now = old.settings(plugin), new.settings(plugin)
    if before and not now:
        raise now.error(f"the table has gone, though the host relies on this plugin; {_WHAT_TO_DO}")
    for key, entries in before.items():
        if not (isinstance(entries, list) and entries):
            continue
        if key not in now:
            raise now.error(f"{key} has gone; put it back, or write {key} = [] if none is meant")
        if isinstance(now[key], list) and len(now[key]) < len(entries):
            warn(f"[plugins.{plugin}]: {key} is down from {len(entries)} to {len(now[key])}")
