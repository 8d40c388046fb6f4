"""`toolhost plugins new`: a working plugin to start from."""

import re
from collections.abc import Callable, Collection
from importlib.resources import files
from pathlib import Path
from string import Template

from toolhost import ConfigError

_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "gitignore": ".gitignore",
    "plugin.py": "src/toolhost_$name/__init__.py",
    "test_plugin.py": "tests/test_$name.py",
    "evals.jsonl": "evals.jsonl",
}


def write_plugin(folder: Path, taken: Collection[str], address: Callable[[str], str]) -> str:
    """Write the plugin into `folder`, which must be new or empty, and return its name.

    `address` gives the URL of one of toolhost's packages, which the plugin's tests need and no index has.
    """
    name = folder.name.lower().replace("-", "_").removeprefix("toolhost_")
    if not re.fullmatch(r"[a-z](_?[a-z0-9]){0,39}", name) or len(name) > 40:
        raise ConfigError(f"{folder.name} can't name a plugin; use up to 40 letters, digits, _ or -, a letter first")
    if name in (*taken, "toolhost"):
        raise ConfigError(f"the name {name} is taken; choose another")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise ConfigError(f"{folder} already exists; choose another name, or move it away")
    names = {"name": name, "package": f"toolhost-{name.replace('_', '-')}"}
    names |= {part: address(f"toolhost-{part}") for part in ("core", "devkit", "providers")}
    try:
        for source, target in _FILES.items():
            path = folder / Template(target).substitute(names)
            path.parent.mkdir(parents=True, exist_ok=True)
            text = (files(__name__) / "template" / f"{source}.in").read_text(encoding="utf-8")
            path.write_text(Template(text).substitute(names), encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"can't write {folder}: {error.strerror}") from None
    return name
