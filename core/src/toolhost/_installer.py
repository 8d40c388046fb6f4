"""Installing and removing plugins in the environment that toolhost runs in, and switching them in `toolhost.toml`."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path

from toolhost._errors import ConfigError, ToolhostError
from toolhost._text import read_text


def install(targets: Sequence[str], *, editable: bool) -> None:
    """Install paths, wheels, URLs or names. It never upgrades, which could swap our core for a namesake."""
    arguments = []
    for target in targets:
        name = re.split(r"[^\w.-]", target, maxsplit=1)[0].lower().replace("_", "-")
        if target.startswith("-"):
            raise ConfigError(f"{target} is not a plugin; give a folder, a wheel, a git URL or a package's name")
        if Path(target).is_file() or (Path(target) / "pyproject.toml").exists() or (Path(target) / "setup.py").exists():
            target = str(Path(target).absolute())  # a bare folder name would be looked up in an index
        elif target.startswith((".", "/", "~")):
            raise ConfigError(f"{target} is neither a wheel nor a folder with a pyproject.toml")
        elif name == "toolhost" and "@" not in target:
            raise ConfigError("toolhost on PyPI is another project; install ours by path, git URL or wheel file")
        arguments += ["--editable", target] if editable else [target]
    _run("install", arguments, with_pip=[], with_uv=["--no-sources"])


def uninstall(distributions: Sequence[str]) -> None:
    """Remove distributions."""
    _run("uninstall", distributions, with_pip=["--yes"], with_uv=[])


def _run(action: str, arguments: Sequence[str], with_pip: list[str], with_uv: list[str]) -> None:
    if importlib.util.find_spec("pip"):
        command = [sys.executable, "-P", "-m", "pip", action, *with_pip, *arguments]
    elif uv := shutil.which("uv") or os.environ.get("UV"):
        command = [uv, "pip", action, "--python", sys.executable, *with_uv, *arguments]
    else:
        raise ToolhostError(f"this environment has no pip, and uv is not on PATH; run: {sys.executable} -m ensurepip")
    if subprocess.run(command, check=False).returncode:
        raise ToolhostError(f"the {action} failed; the installer's own message is above")


def managed_by_uv_project() -> bool:
    """Say whether `uv run` and `uv sync` will put this environment back as a lock file has it."""
    return (Path(sys.prefix).parent / "uv.lock").exists()


def managed_by_uv_tool() -> bool:
    """Say whether this is an environment of `uv tool install`."""
    return (Path(sys.prefix) / "uv-receipt.toml").exists()


def set_disabled(file: Path, name: str, disabled: bool) -> bool:
    """Add `name` to the file's `disable` list or take it out, keeping comments. Say whether that changed anything."""
    import tomlkit

    text = read_text(file) if file.exists() else ""
    try:
        listed = tomllib.loads(text).get("disable", [])
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{file} is not valid TOML: {error}") from None
    if not isinstance(listed, list):
        raise ConfigError(f"{file}: disable must be a list of plugin names")
    if (name in listed) == disabled:
        return False
    document = tomlkit.parse(text)
    names = document.setdefault("disable", tomlkit.array())
    if disabled:
        names.append(name)
    while not disabled and name in names:
        names.remove(name)
    _replace(file.resolve(), tomlkit.dumps(document))
    return True


def _replace(file: Path, text: str) -> None:
    """Swap the file in whole, so that a full disk can't leave half of it."""
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        windows_lines = file.exists() and b"\r" in file.read_bytes()
        draft.write_text(text, encoding="utf-8", newline="\r\n" if windows_lines else "\n")
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise ConfigError(f"can't write {file}: {error.strerror}") from None
