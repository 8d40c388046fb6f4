"""What comes in a package of its own, and is found by an entry point when first needed, however a host was built."""

import shlex
from typing import Any

from toolhost._base.errors import ConfigError


def install_command(*names: str) -> str:
    """Give the command that installs some of toolhost's plugins by name, or other packages by requirement."""
    return shlex.join(["toolhost", "plugins", "install", *names])


def load_part(name: str, *, plugin: str, needed_by: str) -> Any:
    """Import the entry point of that name in the group `toolhost.parts`, or say how to install its `plugin`."""
    from importlib.metadata import entry_points

    for entry in entry_points(group="toolhost.parts", name=name):
        return entry.load()
    raise ConfigError(f"{needed_by} needs the {plugin} plugin; run: {install_command(plugin)}")
