"""A uv project's environment. `uv sync` makes it match `pyproject.toml`, so a change must be made there."""

import os
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from toolhost._base.errors import ToolhostError
from toolhost._base.own_plugins import FOLDERS
from toolhost._cli.installing.origins import lacks_its_address, read_git, read_toml
from toolhost._cli.installing.running import find_uv, run, still_needed, upgrading
from toolhost._cli.installing.targets import Target, found, without_address
from toolhost._cli.installing.venv import Plan, Venv
from toolhost._cli.output import note
from toolhost._cli.requirements import Packages


def find_project() -> Path | None:
    """Give the root of the uv project whose environment this is, if there is one."""
    here, name = Path(sys.prefix), os.environ.get("UV_PROJECT_ENVIRONMENT") or ".venv"
    for folder in (here.parent, Path.cwd(), *Path.cwd().parents):
        if (folder / "uv.lock").is_file() and (folder / name).resolve() == here.resolve():
            return folder
    return None


class UvProject(Venv):
    """In a workspace, it edits the member that lists toolhost, or else the one at the `root`."""

    def __init__(self, packages: Packages, scratch: Path, root: Path) -> None:
        if os.environ.get("UV_FROZEN", "").lower() in ("1", "true", "yes", "on"):  # uv would do nothing, and succeed.
            raise ToolhostError("UV_FROZEN forbids changing this project's lock; unset it for this command")
        self._lock = root / "uv.lock"
        lock = read_toml(self._lock)
        self._locked = {package["name"]: package for package in lock.get("package", ())}
        self._members = lock.get("manifest", {}).get("members", ())
        members = [each for each in self._locked.values() if each["name"] in self._members or _folder(each) == "."]
        members.sort(key=lambda each: (FOLDERS.keys().isdisjoint(_listed(each)), _folder(each) != "."))
        self._project = members[0] if members else {}
        self._folder = root / (_folder(self._project) or ".")
        super().__init__(packages, scratch, [find_uv(), "--directory", str(self._folder)])

    def lacks(self, package: str) -> bool:
        """A package lasts if it is in the lock."""
        return super().lacks(package) or package not in self._locked or lacks_its_address(package)

    def install(self, targets: Sequence[Target], upgrade: Collection[str], plan: Plan) -> None:
        """List each target in the project, and then lock and install them all in one step."""
        new = [each for each in targets if self._changes_the_list(each, upgrade)]
        # uv takes a workspace's members in place, so it refuses a plugin from a clone beside a copy of that core.
        is_copy = "directory" in self._source("toolhost-core")
        if is_copy and any(each.package in FOLDERS and each.source for each in new):
            new.insert(0, found("toolhost-core", newest="toolhost-core" in upgrade))
        used = {option for each in targets for option in self._list_for(each)}
        synced = [option.replace("--optional=", "--extra=") for option in used]
        with self._undone_on_failure():
            self._add(new)
            run([*self.uv, "sync", "--inexact", "--python", sys.executable, *synced, *upgrading(upgrade)])
        if new:
            names = ", ".join(sorted({each.package or each.requirement for each in new}))
            note(f"{self._folder / 'pyproject.toml'} now lists {names}.")

    def uninstall(self, packages: Sequence[str]) -> None:
        """Take the packages off the project's list, and out of the environment."""
        for name, owner in self._locked.items():
            for package in _listed(owner).keys() & packages if name not in packages else ():
                # In a clone of toolhost the project is the bundle, whose own tests need every plugin.
                if owner is not self._project or (name == "toolhost-bundle" and package in FOLDERS):
                    raise still_needed(package, name)
        listed = _listed(self._project)
        with self._undone_on_failure():
            for package in listed.keys() & packages:
                run([*self.uv, "remove", "--frozen", *listed[package], package])
            self._add(without_address(self.packages.keys() - set(packages)))
            # A sync would also remove the extras and groups that are in use, and the plugins among them.
            run([*self.uv, "lock"])
        super().uninstall(packages)

    def _add(self, targets: Sequence[Target]) -> None:
        for each in targets:
            run([*self.uv, "add", "--frozen", *self._list_for(each), *self._spelt(each)])

    def _list_for(self, target: Target) -> list[str]:
        """A package stays in its group or extra. A new one joins the core's, or it would take toolhost out of there."""
        lists = {name: options for name, options in _listed(self._project).items() if name in self.packages}
        return lists.get(target.package or "", lists.get("toolhost-core", []))

    def _source(self, package: str | None) -> dict[str, str]:
        return dict(self._locked.get(package, {}).get("source", {}))

    def _changes_the_list(self, target: Target, upgrade: Collection[str]) -> bool:
        if target.package is None or target.source is None or target.extras or self.lacks(target.package):
            return True
        if target.editable:
            return "editable" not in self._source(target.package)
        # A folder or a branch is upgraded where it is, but a newer wheel has another name.
        return target.package in upgrade and target.source.url.endswith(".whl")

    def _spelt(self, target: Target) -> list[str]:
        """Write a target as the project's own entries are, so that they move together and the project can be moved."""
        if target.package in self._members and target.package in _listed(self._project):
            return [f"{target.package}{target.extras}"]
        if target.source is None:
            is_inside = Path(target.requirement).is_relative_to(self._folder)
            place = f"./{Path(target.requirement).relative_to(self._folder)}" if is_inside else target.requirement
            return ["--no-workspace", *replace(target, requirement=place).arguments()]
        model = self._source(target.package) or self._source("toolhost-core")
        if "git" in model:
            # The lock holds one commit for each repository and branch, so the same branch gives the same commit.
            url, branch, _ = read_git(model["git"])
            inside = "".join(target.source.url.partition("#")[1:])
            options = [f"--{kind}={name}" for kind, name in branch.items()]
            return [*options, f"{target.package}{target.extras} @ git+{url}{inside}"]
        if (path := target.source.path) is None:
            return target.arguments()
        is_absolute = any(map(os.path.isabs, model.values()))
        place = str(path) if is_absolute else os.path.join(".", os.path.relpath(path, self._folder))
        options = ["--editable"] if target.editable or (target.package in FOLDERS and path.is_dir()) else []
        return [*options, "--no-workspace", place + target.extras]

    @contextmanager
    def _undone_on_failure(self) -> Iterator[None]:
        saved = {file: file.read_bytes() for file in (self._folder / "pyproject.toml", self._lock)}
        try:
            yield
        except BaseException:
            for file, content in saved.items():
                file.write_bytes(content)
            raise


def _folder(locked: dict[str, Any]) -> str | None:
    source: dict[str, str] = locked.get("source", {})
    return source.get("editable") or source.get("virtual")


def _listed(locked: dict[str, Any]) -> dict[str, list[str]]:
    """Give the packages that a locked one lists, each with the options that tell `uv add` in which list."""
    listed: dict[str, list[str]] = {}
    for key, option in (("dev-dependencies", "--group"), ("optional-dependencies", "--optional")):
        for name, entries in locked.get(key, {}).items():
            listed |= {entry["name"]: [f"{option}={name}"] for entry in entries}
    return listed | {entry["name"]: [] for entry in locked.get("dependencies", ())}
