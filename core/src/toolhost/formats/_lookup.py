"""Finding a format by its entry point. Only the one that is asked for is imported."""

from functools import cache
from typing import TYPE_CHECKING

from toolhost._base.errors import ConfigError
from toolhost._base.optional import install_command
from toolhost._base.text import suggestion
from toolhost.formats._format import Format

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


def format_names() -> tuple[str, ...]:
    """Name the installed formats."""
    return tuple(sorted({entry.name for entry in _entries()}))


@cache
def format_named(name: str) -> Format:
    """Import a format, or raise `ConfigError`. A name that two packages claim belongs to neither."""
    entries = [entry for entry in _entries() if entry.name == name]
    if not entries:
        raise _missing(name)
    if len(entries) > 1:
        packages = " and ".join(sorted(map(_package_of, entries)))
        raise ConfigError(f"{packages} each have a format named {name}; uninstall one, or rename its format")
    [entry] = entries
    try:
        found = entry.load()(name)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise ConfigError(f"the format {name} of {_package_of(entry)} is broken: {cause}") from error
    if not isinstance(found, Format):
        raise ConfigError(f"the format {name} of {_package_of(entry)} must be a subclass of toolhost.formats.Format")
    return found


def _missing(name: str) -> ConfigError:
    hint = suggestion(str(name), format_names(), "formats")
    if "toolhost-providers" not in map(_package_of, _entries()):
        hint = f"the model providers' formats need the providers plugin; run: {install_command('providers')}"
    return ConfigError(f"there is no format named {name}; {hint}")


def _entries() -> list["EntryPoint"]:
    from importlib.metadata import entry_points

    return list(entry_points(group="toolhost.formats"))


def _package_of(entry: "EntryPoint") -> str:
    return entry.dist.name if entry.dist else entry.module
