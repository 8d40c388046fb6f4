"""Installing and removing plugins in the environment that toolhost runs in."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from toolhost._base.errors import ConfigError, ToolhostError
from toolhost._base.optional import install_command
from toolhost._cli.output import note
from toolhost._cli.own_plugins import FOLDERS, own_package, package_at, source_of
from toolhost._cli.requirements import Need, Packages, installed_packages, needs_of

# The packages that an install would add or replace, each with its version, or "" if the installer does not tell.
Plan = dict[str, str]

# An installer is sent here for a package of ours that can't be found. It then fails only if it needs that one.
_NOWHERE = "not-found-beside-the-core"


def install(targets: Sequence[str], *, editable: bool) -> None:
    """Install paths, wheels, URLs or names, unless that would break a package that is there.

    It never asks for an upgrade, which could swap our core for a namesake.
    """
    packages = installed_packages()
    arguments, unnamed = [], set(FOLDERS)
    for target in targets:
        package, words = _read_target(target, packages, editable=editable)
        arguments += words
        if words and package:
            unnamed.discard(package)
    if not arguments:
        return
    installer = _Installer()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        plan = installer.plan([*arguments, *_off_the_index(unnamed, packages, installer, folder)], folder)
        # Those of ours that come along are named too, so that they are used in place if the core is.
        for package in sorted(unnamed & plan.keys()):
            arguments += _own_arguments(package, "", editable=False)
        arguments += _off_the_index(unnamed - plan.keys(), packages, installer, folder)
        # pip and uv both resolve the targets alone, so they are told what the packages that stay require.
        staying = packages.keys() - plan.keys()
        needs = [need for need in needs_of(staying, packages) if need.owner in staying and need.allows(need.found)]
        arguments += ["--constraint", _written(folder / "needs.txt", set(map(str, needs)))]
        conflicts = [need for need in needs if plan.get(need.name) and not need.allows(plan[need.name])]
        if conflicts and installer.dry_run(arguments).returncode:
            raise _conflict_error(conflicts, plan)
        installer.run("install", arguments)


def uninstall(distributions: Sequence[str]) -> None:
    """Remove distributions."""
    _Installer().run("uninstall", distributions)


def _read_target(target: str, packages: Packages, *, editable: bool) -> tuple[str | None, list[str]]:
    """Give our package that a target is, if any, and the installer's arguments for it."""
    named = re.fullmatch(r"\s*([\w.-]+)\s*(\[[^\]]*\])?\s*([(<>=!~;].*)?", target)
    if not named or not (package := own_package(named[1])):
        target = _checked(target)
        return package_at(target), ["--editable", target] if editable else [target]
    if named[3]:
        raise ConfigError(f"{named[1]} comes from where the core did, so it has no other version; give only its name")
    if package in packages and not named[2] and not editable:
        return package, []
    return package, _own_arguments(package, named[2] or "", editable=editable)


def _own_arguments(package: str, extras: str, *, editable: bool) -> list[str]:
    source = source_of(package)
    if source is None:
        raise _not_found(package)
    if editable and source.folder is None:
        raise ConfigError(f"the core did not come from a clone; for --editable, give the folder of {package} in one")
    if editable or source.in_place:
        return ["--editable", f"{source.folder}{extras}"]
    return [f"{package}{extras} @ {source.url}"]


def _off_the_index(own: Iterable[str], packages: Packages, installer: "_Installer", folder: Path) -> list[str]:
    """Give the arguments that keep the installer from looking in an index, should a target need one of `own`."""
    present, addresses = {}, []
    for package in own:
        if package in packages:
            present[package] = packages[package].version
        else:
            source = source_of(package)
            addresses.append(f"{package} @ {source.url if source else (folder / _NOWHERE / package).as_uri()}")
    return ["--constraint", _written(folder / "absent.txt", addresses), *installer.keep(present, folder)]


def _written(file: Path, lines: Iterable[str]) -> str:
    file.write_text("".join(f"{line}\n" for line in sorted(lines)), encoding="utf-8")
    return file.as_uri() if " " in str(file) else str(file)  # uv would split a plain path at a space.


def _not_found(package: str) -> ToolhostError:
    return ToolhostError(
        f"nothing was installed: {package} is on no index, and toolhost can't tell where the core came from, or it is "
        f"not there. Give its wheel, or its folder in a clone: {install_command(f'CLONE/{FOLDERS[package]}')}"
    )


def _checked(target: str) -> str:
    if target.startswith("-"):
        raise ConfigError(f"{target} is not a plugin; give a folder, a wheel, a git URL or a package's name")
    if Path(target).is_file() or (Path(target) / "pyproject.toml").exists() or (Path(target) / "setup.py").exists():
        return str(Path(target).absolute())  # A bare folder name would be looked up in an index.
    if target.startswith((".", "/", "~")):
        raise ConfigError(f"{target} is neither a wheel nor a folder with a pyproject.toml")
    name = re.split(r"[^\w.-]", target, maxsplit=1)[0]
    if name.lower() == "toolhost" and "@" not in target:
        raise ConfigError("toolhost on PyPI is another project; install ours by path, git URL or wheel file")
    return target


def _conflict_error(conflicts: list[Need], plan: Plan) -> ToolhostError:
    lines = {f"  it brings {need.name} {plan[need.name]}, but {need.owner} needs {need}" for need in conflicts}
    advice = "Choose another version, remove the package that it conflicts with, or give it an environment of its own."
    return ToolhostError(
        "\n".join(["nothing was installed, since it would break what is here:", *sorted(lines), advice])
    )


class _Installer:
    """pip if this environment has it, and otherwise uv."""

    def __init__(self) -> None:
        self._is_pip = importlib.util.find_spec("pip") is not None
        if self._is_pip:
            pip = [sys.executable, "-P", "-m", "pip"]
            self._commands = {"install": [*pip, "install"], "uninstall": [*pip, "uninstall", "--yes"]}
        elif uv := shutil.which("uv") or os.environ.get("UV"):
            here = ["--python", sys.executable]
            install = [uv, "pip", "install", *here, "--no-sources"]
            self._commands = {"install": install, "uninstall": [uv, "pip", "uninstall", *here]}
        else:
            problem = "this environment has no pip, and uv is not on PATH"
            raise ToolhostError(f"{problem}; run: {sys.executable} -m ensurepip")

    def run(self, action: str, arguments: Sequence[str]) -> None:
        """Install or uninstall, with the installer's own output shown."""
        if subprocess.run([*self._commands[action], *arguments], check=False).returncode:
            raise _failure(action)

    def dry_run(self, arguments: Sequence[str]) -> "subprocess.CompletedProcess[str]":
        """Resolve an install without making it."""
        command = [*self._commands["install"], "--dry-run", *arguments]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", check=False)

    def plan(self, arguments: Sequence[str], folder: Path) -> Plan:
        """Find out what installing would change. `folder` is for temporary files."""
        report = folder / "report.json"
        done = self.dry_run([*arguments, *(["--report", str(report)] if self._is_pip else ["--color", "never"])])
        if done.returncode and (missing := re.search(rf"{_NOWHERE}[/\\](toolhost[\w-]+)", done.stdout)):
            raise _not_found(missing[1])
        if done.returncode:
            note(done.stdout.rstrip())
            raise _failure("install")
        if report.exists():
            added = [item["metadata"] for item in json.loads(report.read_bytes())["install"]]
            return {canonicalize_name(package["name"]): package["version"] for package in added}
        listed = re.findall(r"(?m)^ [+~] ([\w.-]+)(?:==(\S+))?", done.stdout)
        return {canonicalize_name(name): version for name, version in listed}

    def keep(self, versions: dict[str, str], folder: Path) -> list[str]:
        """Give the arguments that make it use these packages as they are installed."""
        file = folder / "present.txt"
        if self._is_pip:
            return ["--constraint", _written(file, [f"{name}=={version}" for name, version in versions.items()])]
        # uv asks an index even about a package that is installed, unless it is told that nothing needs it.
        return ["--override", _written(file, [f"{name}; sys_platform == 'never'" for name in versions])]


def _failure(action: str) -> ToolhostError:
    return ToolhostError(f"the {action} failed; the installer's own message is above")
