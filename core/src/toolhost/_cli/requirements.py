"""What the installed packages require of each other."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

from toolhost._base.optional import install_command
from toolhost._base.own_plugins import FOLDERS, short_name

Packages = dict[str, metadata.Distribution]


@dataclass(frozen=True)
class Need:
    """The package `owner` needs some `versions` of the package `name`. `found` is the one that is installed."""

    owner: str
    name: str
    versions: SpecifierSet
    found: str | None

    def __str__(self) -> str:
        return f"{self.name}{self.versions}"

    def allows(self, version: str | None) -> bool:
        """Say whether `version` meets it."""
        try:
            return version is not None and self.versions.contains(version, prereleases=True)
        except InvalidVersion:
            return not self.versions


def installed_packages() -> Packages:
    """Give the packages in toolhost's environment, as they are now, by the names that installers use."""
    packages: Packages = {}
    for distribution in metadata.distributions():
        # A failed install can leave a folder with no metadata. Of two with one name, the first is imported.
        if distribution.read_text("METADATA") or distribution.read_text("PKG-INFO"):
            packages.setdefault(canonicalize_name(distribution.name or ""), distribution)
    return packages


def needs_of(owners: Iterable[str], packages: Packages) -> Iterator[Need]:
    """Walk the requirements from `owners`, which may have extras, down through the extras that each asks for."""
    waiting, seen = [], set()
    for name, *extras in (re.split(r"[][,]", owner) for owner in owners):
        waiting += [(str(canonicalize_name(name)), extra) for extra in ("", *extras)]
    while waiting:
        owner, extra = waiting.pop()
        if (owner, extra) in seen or owner not in packages:
            continue
        seen.add((owner, extra))
        for requirement in _requirements(packages[owner], extra):
            name = canonicalize_name(requirement.name)
            waiting += [(name, wanted) for wanted in ("", *requirement.extras)]
            yield Need(owner, name, requirement.specifier, packages[name].version if name in packages else None)


def unmet_requirements(entries: Iterable[metadata.EntryPoint]) -> list[str]:
    """Word what the core and these plugins need of the environment, all the way down, and don't get."""
    needs = needs_of(["toolhost-core", *(entry.dist.name for entry in entries if entry.dist)], installed_packages())
    return sorted({_worded(need) for need in needs if not need.allows(need.found)})


def _worded(need: Need) -> str:
    state = f"{need.name} {need.found} is installed" if need.found else "it is not installed"
    words = [str(need)]
    if need.name in FOLDERS:
        words = ["--upgrade", "core"] if need.found else [short_name(need.name)]
    elif need.name.startswith("toolhost"):  # An index would answer with a stranger's package.
        words = ["ITS_FOLDER_OR_WHEEL"]
    return f"{need.owner} needs {need}, but {state}; run {install_command(*words)}"


def _requirements(distribution: metadata.Distribution, extra: str) -> Iterator[Requirement]:
    for line in distribution.requires or ():
        with suppress(InvalidRequirement):  # Old packages have lines that no installer reads any more.
            requirement = Requirement(line)
            if requirement.marker is None or requirement.marker.evaluate({"extra": extra}):
                yield requirement
