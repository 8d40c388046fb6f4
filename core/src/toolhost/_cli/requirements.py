"""What the installed packages require of each other."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib import metadata

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

from toolhost._base.optional import install_command
from toolhost._cli.own_plugins import FOLDERS


@dataclass(frozen=True)
class Need:
    """One requirement of the installed package `owner`."""

    owner: str
    requirement: Requirement

    @property
    def name(self) -> str:
        """The package that is needed, as installers spell it."""
        return canonicalize_name(self.requirement.name)

    @property
    def constraint(self) -> str:
        """The requirement without extras and markers, such as `mcp<3,>=2.4.1`."""
        return f"{self.name}{self.requirement.specifier}"

    def allows(self, version: str) -> bool:
        """Say whether `version` meets it."""
        try:
            return self.requirement.specifier.contains(version, prereleases=True)
        except InvalidVersion:
            return not self.requirement.specifier


class Packages:
    """The packages in toolhost's environment, as they are now."""

    def __init__(self) -> None:
        self._by_name: dict[str, metadata.Distribution] = {}
        for distribution in metadata.distributions():
            # A failed install can leave a folder with no metadata. Of two with one name, the first is imported.
            if distribution.read_text("METADATA") or distribution.read_text("PKG-INFO"):
                self._by_name.setdefault(canonicalize_name(distribution.name or ""), distribution)

    def version(self, name: str) -> str | None:
        """Give the version of a package, if it is installed."""
        return self._by_name[name].version if name in self._by_name else None

    def met_needs(self, without: Iterable[str]) -> list[Need]:
        """List the requirements that hold now, except those of the packages in `without`."""
        staying = self._by_name.keys() - set(without)
        return [need for need in self._needs(staying) if need.owner in staying and self._is_met(need)]

    def problems(self, packages: Iterable[str]) -> list[str]:
        """Word each unmet requirement of `packages`, and of what they need in turn."""
        problems = []
        for need in self._needs(packages):
            if not self._is_met(need):
                found = self._by_name.get(need.name)
                state = f"{need.name} {found.version} is installed" if found else "it is not installed"
                fix = f"toolhost plugins install '{need.constraint}'"
                if need.name in FOLDERS and not found:
                    fix = install_command(need.name)
                elif need.name.startswith("toolhost"):  # An index would answer with a stranger's package.
                    fix = "toolhost plugins install, with its folder or wheel"
                problems.append(f"{need.owner} needs {need.constraint}, but {state}; run {fix}")
        return sorted(set(problems))

    def _is_met(self, need: Need) -> bool:
        return need.name in self._by_name and need.allows(self._by_name[need.name].version)

    def _needs(self, packages: Iterable[str]) -> Iterator[Need]:
        """Walk the requirements from `packages` down, through the extras that each asks for."""
        waiting = [(str(canonicalize_name(name)), "") for name in packages]
        seen = set()
        while waiting:
            owner, extra = waiting.pop()
            if (owner, extra) in seen or owner not in self._by_name:
                continue
            seen.add((owner, extra))
            for requirement in _requirements(self._by_name[owner], extra):
                need = Need(owner, requirement)
                waiting += [(need.name, wanted) for wanted in ("", *requirement.extras)]
                yield need


def _requirements(distribution: metadata.Distribution, extra: str) -> Iterator[Requirement]:
    for line in distribution.requires or ():
        try:
            requirement = Requirement(line)
        except InvalidRequirement:  # Old packages have lines that no installer reads any more.
            continue
        if requirement.marker is None or requirement.marker.evaluate({"extra": extra}):
            yield requirement
