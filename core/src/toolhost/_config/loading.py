"""Reading `toolhost.toml`."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from toolhost._audit.file import STDERR, LogFile
from toolhost._base.errors import ConfigError
from toolhost._base.limits import Limits
from toolhost._base.text import read_text, suggestion
from toolhost._config.finding import Search
from toolhost._config.settings import Settings

_NOT_FOR_THE_HOST = ("disable", "lint", "load", "plugins")


class Config(Settings):
    """The checked top level of the file. It has only the keys that the file sets."""

    def settings(self, plugin: str, *, relied_on: bool = False) -> Settings:
        """Give a plugin its own table."""
        table = self.get("plugins", {}).get(plugin)
        return Settings(table, name=plugin, file=self.file, explicit=self.explicit, relied_on=relied_on)

    def files_to_load(self) -> list[Path]:
        """Give the Python files that `load` lists."""
        return [self.path(file) for file in self.get("load", ())]

    def ignored_lint(self) -> dict[str, list[str]]:
        """Give the rules that are switched off, by a tool's pattern."""
        return dict(self.get("lint", {}).get("ignore", {}))

    def host_options(self) -> dict[str, Any]:
        """Give the keys that are arguments of `Host`, with the log's place worked out."""
        return {key: value for key, value in self.items() if key not in _NOT_FOR_THE_HOST} | {"log": self.log_file()}

    def log_file(self) -> LogFile:
        """Say where the log goes: TOOLHOST_LOG, else the `log` key, else the default beside this file."""
        if place := os.environ.get("TOOLHOST_LOG"):
            return LogFile(place)
        if place := self.get("log"):
            return LogFile(place if place == STDERR else self.path(place))
        return LogFile(folder=self.path("."))


class _HostArguments(Settings):
    def error(self, problem: str) -> ConfigError:
        return ConfigError(f"Host: {problem}")


def checked_limits(given: Mapping[str, Any], other_names: Iterable[str]) -> Limits:
    """Check the limits that `Host` was given, as the file's are. `other_names` are its other arguments."""
    defaults = asdict(Limits())
    for name in given:
        if name not in defaults:
            raise ConfigError(f"Host: {name} is unknown; {suggestion(name, [*other_names, *defaults], 'arguments')}")
    if all(value is defaults[name] for name, value in given.items()):  # A host that sets none is spared pydantic.
        return Limits()
    from toolhost._config.keys import ConfigKeys

    keys = _HostArguments(given).parse(ConfigKeys)
    return Limits(**{name: getattr(keys, name) for name in given})


def read_config(search: Search) -> Config:
    """Find the file, and read it. With no file, the defaults apply."""
    file = search.file()
    if file is None:
        return Config()
    from toolhost._config.keys import ConfigKeys

    config = Config(parse_toml(read_text(file), file), file=file, explicit=search.named is not None)
    config.update(config.parse(ConfigKeys).model_dump(exclude_unset=True, exclude={"plugins"}))
    if "load" in config:
        config.require_named("load runs code")
    return config


def parse_toml(text: str, file: Path) -> dict[str, Any]:
    """Parse the text of `file`, or raise a `ConfigError`."""
    import tomllib

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = "; put a Windows path in single quotes" if "\\" in str(error) or "hex value" in str(error) else ""
        raise ConfigError(f"{file} is not valid TOML: {error}{hint}") from None
