"""Reading `toolhost.toml`."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from toolhost._audit.file import STDERR, LogFile
from toolhost._base.errors import ConfigError
from toolhost._base.limits import Limits
from toolhost._base.text import read_text, suggestion
from toolhost._config.finding import Search
from toolhost._config.settings import Settings

_NOT_FOR_THE_HOST = ("disable", "lint", "load", "plugins")


@dataclass(frozen=True)
class Config:
    """The checked configuration. `options` has only the keys that the file sets.

    `also_relied_on` has the plugins that a program's own `require` and `approver` name.
    """

    options: Settings
    also_relied_on: frozenset[str] = frozenset()

    @property
    def file(self) -> Path | None:
        """The file in use, if any."""
        return self.options.file

    def settings(self, plugin: str) -> Settings:
        """Give a plugin its own table."""
        table = self.options.get("plugins", {}).get(plugin)
        named = plugin in plugins_relied_on(self.options) | self.also_relied_on
        return Settings(table, name=plugin, file=self.file, explicit=self.options.explicit, relied_on=named)

    def files_to_load(self) -> list[Path]:
        """Give the Python files that `load` lists."""
        return [self.options.path(file) for file in self.options.get("load", ())]

    def host_options(self) -> dict[str, Any]:
        """Give the keys that are arguments of `Host`, with the log's place worked out."""
        options = {key: value for key, value in self.options.items() if key not in _NOT_FOR_THE_HOST}
        return {**options, "log": self.log_file()}

    def limits(self) -> Limits:
        """Give the limits that the file sets, and the defaults for the rest."""
        return Limits(
            **{field.name: self.options[field.name] for field in fields(Limits) if field.name in self.options}
        )

    def log_file(self) -> LogFile:
        """Say where the log goes: TOOLHOST_LOG, else the `log` key, else the default beside this file."""
        if place := os.environ.get("TOOLHOST_LOG"):
            return LogFile.at(place)
        if place := self.options.get("log"):
            return LogFile.at(place if place == STDERR else self.options.path(place))
        return LogFile.default(self.options.path("."))


def plugins_relied_on(options: Mapping[str, Any]) -> frozenset[str]:
    """Give the plugins that `require` and `approver` name, among a file's keys or a host's arguments."""
    require = options.get("require") or ()
    names = [require] if isinstance(require, str) else list(require)
    return frozenset(name for name in [*names, options.get("approver")] if isinstance(name, str))


class _HostArguments(Settings):
    def error(self, problem: str) -> ConfigError:
        return ConfigError(f"Host: {problem}")


def checked_limits(given: Mapping[str, Any], other_names: Iterable[str]) -> Limits:
    """Check the limits that `Host` was given, as the file's are. `other_names` are its other arguments."""
    names = [field.name for field in fields(Limits)]
    for name in given:
        if name not in names:
            raise ConfigError(f"Host: {name} is unknown; {suggestion(name, [*other_names, *names], 'arguments')}")
    if not given:
        return Limits()
    from toolhost._config.keys import ConfigKeys

    keys = _HostArguments(given).parse(ConfigKeys)
    return Limits(**{name: getattr(keys, name) for name in given})


def read_config(search: Search) -> Config:
    """Find the file, and read it. With no file, the defaults apply."""
    file, explicit = search.file(), search.named is not None
    if file is None:
        return Config(Settings())
    import tomllib

    from toolhost._config.keys import ConfigKeys

    try:
        options = Settings(tomllib.loads(read_text(file)), file=file, explicit=explicit)
    except tomllib.TOMLDecodeError as error:
        hint = "; put a Windows path in single quotes" if "\\" in str(error) or "hex value" in str(error) else ""
        raise ConfigError(f"{file} is not valid TOML: {error}{hint}") from None
    options.update(options.parse(ConfigKeys).model_dump(exclude_unset=True, exclude={"plugins"}))
    if "load" in options:
        options.require_named("load runs code")
    return Config(options)
