"""What `Host.from_plugins` and the command line build a host from."""

import copy
import importlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from toolhost._base.errors import ConfigError
from toolhost._config.finding import Search
from toolhost._config.loading import Config, read_config
from toolhost._config.losses import refuse_losses
from toolhost._plugins.discovery import discover
from toolhost._plugins.files import module_name
from toolhost._plugins.loading import Plugin

_Path = str | os.PathLike[str]


class Installation:
    """A configuration file, and the plugins and Python files under it. Each is read when first needed."""

    def __init__(
        self, config: _Path | None = None, files: Iterable[_Path] = (), relied_on: frozenset[str] = frozenset()
    ) -> None:
        self._relied_on = relied_on
        self._search = Search.here(config)
        self._given_files = [Path(file).absolute() for file in files]

    @cached_property
    def config(self) -> Config:
        """The checked configuration."""
        return self._read()

    @cached_property
    def plugins(self) -> list[Plugin]:
        """Every plugin, disabled and broken ones too."""
        return discover(self.config, self._files)

    @cached_property
    def _files(self) -> list[Path]:
        """The files of the `load` key and of `--load`. One that both name, in any spelling, is loaded once."""
        files = [*self.config.files_to_load(), *self._given_files]
        return list({os.path.realpath(file): file for file in files}.values())

    def sources(self) -> list[Path]:
        """List the files that a reload would read now, and the places where a configuration may yet appear."""
        files = [*self._search.places(), *self._given_files]
        with suppress(ConfigError):  # No reload can succeed until the configuration changes again.
            files += self._read().files_to_load()
        return files

    def host_arguments(self, given: dict[str, Any]) -> dict[str, Any]:
        """Lay a program's arguments over the file's keys. The program's `allow` is left out, to narrow a view."""
        configured = self.config.host_options()
        added = {key: [*configured.get(key, ()), *given.get(key, ())] for key in ("deny", "require", "mask")}
        plugins = [*self.plugins, *given.get("plugins", ())]
        return {**configured, **given, **added, "allow": configured.get("allow"), "plugins": plugins}

    def relying_on(self, plugin: str) -> "Installation":
        """Copy it as if `approver` named this plugin. As at a reload, no other plugin is configured again."""
        changed = copy.copy(self)
        changed._relied_on = self._relied_on | {plugin}
        changed.config = replace(self.config, also_relied_on=changed._relied_on)
        changed.plugins = discover(changed.config, self._files, self.plugins)
        return changed

    @contextmanager
    def reread(self) -> Iterator["Installation"]:
        """Read it all again. If that or the `with` block fails, the loaded files' modules are put back."""
        names = [module_name(path) for path in self._files]
        modules = {name: sys.modules[name] for name in names if name in sys.modules}
        try:
            importlib.invalidate_caches()
            fresh = copy.copy(self)
            fresh.config = self._read()
            refuse_losses(self.config, fresh.config)
            del fresh._files
            fresh._discover_after(self)
            broken_before = {plugin.name for plugin in self.plugins if plugin.error}
            for plugin in fresh.plugins:
                if plugin.error and plugin.name not in broken_before:
                    raise ConfigError(f"plugin {plugin.name} is broken: {plugin.error}")
            yield fresh
        except BaseException:
            sys.modules.update(modules)
            raise

    def _discover_after(self, last: "Installation") -> None:
        """`discover` pairs each file with its earlier load by position, so the files that stay go first."""
        loaded = dict(zip(last._files, (plugin for plugin in last.plugins if not plugin.entry_point), strict=True))
        self._files = sorted(self._files, key=lambda file: file not in loaded)
        earlier = [plugin for plugin in last.plugins if plugin.entry_point]
        earlier += [loaded[file] for file in self._files if file in loaded]
        self.plugins = discover(self.config, self._files, earlier)

    def _read(self) -> Config:
        return replace(read_config(self._search), also_relied_on=self._relied_on)
