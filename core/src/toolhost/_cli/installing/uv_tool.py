"""A uv tool's environment. uv makes it match the tool's receipt, so changes go through `uv tool install --with`."""

import os
import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from toolhost._cli.installing.origins import commit_of, lacks_its_address, read_git, read_toml
from toolhost._cli.installing.running import find_uv, run, still_needed, upgrading, written
from toolhost._cli.installing.targets import Target, without_address
from toolhost._cli.installing.venv import Plan, Venv
from toolhost._cli.requirements import Packages, needs_of

# Each list in the receipt has the option that takes it as a file.
_LISTS = {"constraints": "--constraints", "overrides": "--overrides", "build-constraint-dependencies": "-b"}


class UvTool(Venv):
    """uv has no command that adds to a tool, so it is installed again with all that its `receipt` says."""

    def __init__(self, packages: Packages, scratch: Path, receipt: Path) -> None:
        import tomlkit

        self._receipt = receipt
        self._tool = read_toml(receipt)["tool"]
        self._listed = {entry["name"]: _target(entry) for entry in self._tool["requirements"]}
        self._excluded = set(self._tool.get("excludes", ()))
        uv = [find_uv(), "--directory", str(scratch)]  # A tool takes no settings from the project that one is in.
        if options := self._tool.get("options"):
            (scratch / "uv.toml").write_text(tomlkit.dumps(options), encoding="utf-8")
        super().__init__(packages, scratch, uv + (["--config-file", str(scratch / "uv.toml")] if options else []))

    def lacks(self, package: str) -> bool:
        """A package lasts if it is installed, since uv leaves nothing else in a tool's environment."""
        return super().lacks(package) or lacks_its_address(package)

    def install(self, targets: Sequence[Target], upgrade: Collection[str], plan: Plan) -> None:
        """Add the targets to the receipt, each with the extras that it already has there."""
        for each in targets:
            name = each.package or each.requirement
            if each.source and (old := self._listed.get(name)) and old.extras:
                extras = f"{old.extras[:-1]},{each.extras[1:]}" if each.extras else old.extras
                each = Target.at(each.source, name, extras, each.editable)
            self._listed[name] = each
            self._excluded.discard(each.package)
        self._install_again(upgrade)

    def uninstall(self, packages: Sequence[str]) -> None:
        """Take the packages off the receipt. One that the bundle brings is excluded there."""
        owners = [name + each.extras for name, each in self._listed.items() if name not in packages]
        for need in needs_of(owners, self.packages):
            if need.name in packages and need.owner == "toolhost-bundle":
                self._excluded.add(need.name)
            elif need.name in packages and need.owner not in packages:
                raise still_needed(need.name, need.owner)
        self._listed = {name: each for name, each in self._listed.items() if name not in packages}
        self.install(without_address(self.packages.keys() - set(packages)), upgrade=(), plan={})

    def _install_again(self, upgrade: Collection[str]) -> None:
        # A tool has no lock, so a branch would move on. Its commit is installed, and the receipt gets it back after.
        branches = {_commit(entry): _branch(entry) for entry in self._tool["requirements"] if _commit(entry)}
        for name in self._listed.keys() & upgrade:
            for commit, branch in branches.items():
                moved = self._listed[name].requirement.replace(f"@{commit}", f"@{branch}" if branch else "")
                self._listed[name] = replace(self._listed[name], requirement=moved)
        main, *others = self._listed.values()
        added = [f"--with{'-editable' if each.editable else ''}={each.requirement}" for each in others]
        programs = Path(self._tool["entrypoints"][0]["install-path"]).parent
        env = {**os.environ, "UV_TOOL_DIR": str(self._receipt.parents[1]), "UV_TOOL_BIN_DIR": str(programs)}
        run([*self.uv, "tool", "install", *main.arguments(), *added, *self._options(), *upgrading(upgrade)], env=env)
        text = self._receipt.read_text(encoding="utf-8")
        for commit, branch in branches.items():
            text = re.sub(f"([?&]rev=){commit}", rf"\g<1>{quote(branch, safe='')}" if branch else "", text)
        self._receipt.write_text(text, encoding="utf-8")

    def _options(self) -> list[str]:
        """Give the rest of the receipt as options."""
        options = ["--python", self._tool.get("python") or f"{sys.version_info.major}.{sys.version_info.minor}"]
        for key, option in _LISTS.items():
            if entries := self._tool.get(key):
                options += [option, written(self.scratch / key, [_target(entry).requirement for entry in entries])]
        if self._excluded:
            options += ["--excludes", written(self.scratch / "excludes", self._excluded)]
        with_programs = {program.get("from") for program in self._tool["entrypoints"]} & set(list(self._listed)[1:])
        return [*options, *(f"--with-executables-from={package}" for package in with_programs)]


def _target(entry: dict[str, Any]) -> Target:
    """Write one of a receipt's requirements as the command line takes it. One from git stays at its commit."""
    name, extras = entry["name"], f"[{','.join(entry['extras'])}]" if entry.get("extras") else ""
    if "editable" in entry:
        return Target(entry["editable"] + extras, name, True, extras)
    url, inside = entry.get("url"), entry.get("subdirectory")
    if "git" in entry:
        url, _, inside = read_git(entry["git"])
        revision = _commit(entry) or _branch(entry)
        url = f"git+{url}@{revision}" if revision else f"git+{url}"
    elif path := entry.get("path") or entry.get("directory"):
        url = Path(path).as_uri()
    place = f" @ {url}" + (f"#subdirectory={inside}" if inside else "") if url else entry.get("specifier", "")
    return Target(name + extras + place + (f" ; {entry['marker']}" if "marker" in entry else ""), name, False, extras)


def _commit(entry: dict[str, Any]) -> str | None:
    return commit_of(entry["name"]) if "git" in entry else None


def _branch(entry: dict[str, Any]) -> str | None:
    return next(iter(read_git(entry["git"])[1].values()), None)
