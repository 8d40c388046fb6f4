"""Installing and removing plugins, through whatever manages the environment that toolhost runs in."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from toolhost._base.errors import ToolhostError
from toolhost._base.own_plugins import FOLDERS
from toolhost._cli.installing.targets import found, own_package, read_target
from toolhost._cli.installing.uv_project import UvProject, find_project
from toolhost._cli.installing.uv_tool import UvTool
from toolhost._cli.installing.venv import Venv
from toolhost._cli.requirements import installed_packages


def install(texts: Sequence[str], *, editable: bool, upgrade: bool) -> None:
    """Install names, folders, wheels or URLs. Each package of ours that comes along is given its address."""
    with _environment() as environment:
        packages = environment.packages
        if not (editable or upgrade):
            texts = [text for text in texts if not (package := own_package(text)) or environment.lacks(package)]
        targets = [read_target(text, packages, editable=editable, upgrade=upgrade) for text in texts]
        if not targets:
            return
        named = {target.package for target in targets if target.package}
        # Our packages share one version, so they move together.
        newest = upgrade and not named.isdisjoint(FOLDERS)
        present = packages.keys() & FOLDERS.keys()
        moved = present if newest else set(filter(environment.lacks, present))
        targets += [found(package, newest=newest) for package in sorted(moved - named)]
        upgraded = sorted(named | moved if newest else named) if upgrade else []
        plan = environment.plan(targets, upgraded)
        along = (plan.keys() & FOLDERS.keys()) - named - moved
        targets += [found(package, newest=newest) for package in sorted(along)]
        environment.install(targets, sorted({*upgraded, *along}) if newest else upgraded, plan)


def uninstall(packages: Sequence[str]) -> None:
    """Remove packages."""
    with _environment() as environment:
        environment.uninstall(packages)


@contextmanager
def _environment() -> Iterator[Venv]:
    here = Path(sys.prefix)
    if here.resolve().parent.name.startswith(("archive-v", "builds-v")):
        raise ToolhostError("this environment is in uv's cache, and won't last; add toolhost to a project or as a tool")
    with tempfile.TemporaryDirectory() as name:
        packages, scratch = installed_packages(), Path(name)
        if (receipt := here / "uv-receipt.toml").is_file():
            yield UvTool(packages, scratch, receipt)
        elif root := find_project():
            yield UvProject(packages, scratch, root)
        else:
            yield Venv(packages, scratch)
