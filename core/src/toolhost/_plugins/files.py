"""Python files given with `--load`."""

import importlib.util
import os
import re
import sys
import zlib
from functools import partial
from pathlib import Path

from toolhost._base.errors import ConfigError
from toolhost._config.loading import Config
from toolhost._plugins.hooks import HookManager
from toolhost._plugins.loading import Plugin
from toolhost._tools.tool import Tool, binding_of, check_options


def load_file(path: Path, config: Config, manager: HookManager, earlier: Plugin | None = None) -> Plugin:
    """Load a Python file as a plugin. Without a hook that registers tools, it offers each one that it defines.

    At a reload, a file whose text is the same is not run again, and so keeps its state.
    """
    if not path.is_file() or path.suffix != ".py":
        raise ConfigError(f"can't load {path}: it is not a .py file")
    name = module_name(path)
    plugin = Plugin(path.stem, config.settings(path.stem), manager)
    plugin.load(partial(_import_file, name, path, earlier), earlier)
    if plugin.error:
        raise ConfigError(f"can't load {path}: {plugin.error}")
    if plugin.settings_error:
        return plugin
    if not plugin.implements("toolhost_register_tools"):
        plugin.tools = list(dict.fromkeys(item for item in vars(plugin.source).values() if isinstance(item, Tool)))
    if not plugin.tools and not plugin.hooks:
        raise ConfigError(f"{path} defines no tool; decorate a function with @tool, from toolhost")
    for tool in plugin.tools:  # Its author is at the keyboard, so a fault shows now.
        check_options(tool)
        binding_of(tool)
    return plugin


def module_name(path: Path) -> str:
    """Name the module that a file is loaded as."""
    return f"toolhost_file_{re.sub(r'[^a-zA-Z0-9]', '_', path.stem)}_{zlib.crc32(os.fsencode(path)):08x}"


def _import_file(name: str, path: Path, earlier: Plugin | None) -> object:
    source = path.read_bytes()
    if earlier and vars(earlier.source).get("__toolhost_source__") == source:
        return earlier.source
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # Its neighbours become importable, and shadow nothing.
    # A worker process runs this same text, whatever the file holds by then.
    vars(module)["__toolhost_source__"] = source
    # It is compiled afresh, since cached bytecode misses an edit made within the same second.
    exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    return module
