"""Running pip and uv."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from toolhost._base.errors import ToolhostError
from toolhost._base.own_plugins import short_name


def find_uv() -> str:
    """Give uv's path. `uv run` passes it on in `UV`."""
    if uv := shutil.which("uv") or os.environ.get("UV"):
        return uv
    raise ToolhostError("this environment is managed with uv, or has no pip, and uv is not on PATH; put it there")


def run(command: Sequence[str], **options: Any) -> None:
    """Run an installer, with its own output shown."""
    if subprocess.run(command, check=False, **options).returncode:
        raise failure()


def upgrading(packages: Iterable[str]) -> list[str]:
    """Give uv's options for taking these packages anew, even where the version is the same."""
    return [f"--{step}-package={package}" for package in packages for step in ("upgrade", "reinstall")]


def failure() -> ToolhostError:
    """Give the error that follows an installer's own."""
    return ToolhostError("the installer failed; its own message is above")


def written(file: Path, lines: Iterable[str]) -> str:
    """Write a file of requirements, and give the argument that names it."""
    file.write_text("".join(f"{line}\n" for line in sorted(lines)), encoding="utf-8")
    return file.as_uri() if " " in str(file) else str(file)  # uv would split a plain path at a space.


def still_needed(package: str, owner: str) -> ToolhostError:
    """Refuse to remove a package that uv would put back."""
    return ToolhostError(
        f"nothing was removed: {owner} needs {package}, so uv would put it back; to stop using it, run: "
        f"toolhost plugins disable {short_name(package)}"
    )
