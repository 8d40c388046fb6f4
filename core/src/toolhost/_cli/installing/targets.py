"""Reading what the user asks to install."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from toolhost._base.errors import ConfigError, ToolhostError
from toolhost._base.optional import install_command
from toolhost._base.own_plugins import FOLDERS, OWN_EXTRAS, short_name
from toolhost._cli.installing.origins import Source, lacks_its_address, origin_of, read_toml, source_of
from toolhost._cli.requirements import Packages


@dataclass(frozen=True)
class Target:
    """One thing to install. It has a `source` if toolhost found it by name, and a `package` if that is known."""

    requirement: str
    package: str | None
    editable: bool = False
    extras: str = ""
    source: Source | None = None

    @classmethod
    def at(cls, source: Source, package: str, extras: str, editable: bool) -> "Target":
        """Give the package that is at a source."""
        requirement = f"{source.path}{extras}" if editable else f"{package}{extras} @ {source.url}"
        return cls(requirement, package, editable, extras, source)

    def arguments(self) -> list[str]:
        """Give it as pip takes it."""
        return ["--editable", self.requirement] if self.editable else [self.requirement]


def own_package(name: str) -> str | None:
    """Give our package that a plugin's or a package's name stands for, if it is ours."""
    package = f"toolhost-{canonicalize_name(name).removeprefix('toolhost-')}"
    return package if package in FOLDERS else None


def read_target(text: str, packages: Packages, *, editable: bool, upgrade: bool) -> Target:
    """Read a name with its extras, a folder, a wheel or a URL."""
    named = re.fullmatch(r"\s*(\w[\w.-]*)\s*(\[[^\]]*\])?\s*([(<>=!~;].*)?", text)
    if named and (package := own_package(named[1])):
        if named[3]:
            raise ConfigError(
                f"{named[1]} comes from where the core did, so it has no other version; give only its name"
            )
        _check_extras(short_name(package), named[2] or "")
        return found(package, named[2] or "", editable=editable, newest=upgrade)
    if not text or text.startswith("-"):
        raise ConfigError(f"{text!r} is not a plugin; give a folder, a wheel, a git URL or a package's name")
    if Path(text).is_file() or any(Path(text, file).exists() for file in ("pyproject.toml", "setup.py")):
        path = str(Path(text).resolve())  # A bare folder name would be looked up in an index.
        return Target(path, package_at(path, packages), editable)
    if text.startswith((".", "/", "~")):
        raise ConfigError(f"{text} is neither a wheel nor a folder with a pyproject.toml")
    if not named:
        return Target(text, package_at(text, packages), editable)
    package = _package_with_plugin(named[1], packages)
    if package == "toolhost":
        raise ConfigError("toolhost on PyPI is another project; toolhost plugins available lists ours")
    if origin_of(package) and not named[3]:  # It came from no index, so a namesake there is a stranger's.
        return found(package, named[2] or "", editable=editable, newest=upgrade)
    # Anyone can publish a package under a slip of one of our names.
    near = difflib.get_close_matches(short_name(package), map(short_name, FOLDERS), n=1, cutoff=0.8)
    if near and not named[3] and package not in packages:
        other = install_command(f"{text.strip()}>0")
        raise ConfigError(f"did you mean {near[0]}? To take {package} from the index instead, run: {other}")
    return Target(package + text[named.end(1) :], package, editable)


def found(package: str, extras: str = "", *, editable: bool = False, newest: bool = False) -> Target:
    """Give a package from where it, or the core, came."""
    source = source_of(package, newest=newest)
    if source is None:
        raise not_found(package)
    if editable and not (source.path and source.path.is_dir()):
        raise ConfigError(f"{package} does not come from a clone; for --editable, give its folder in one")
    return Target.at(source, package, extras, editable or source.in_place)


def without_address(packages: Iterable[str]) -> list[Target]:
    """Give the wheels of those that came by `--find-links`, which uv would otherwise look for in an index too."""
    return [found(package) for package in sorted(FOLDERS.keys() & packages) if lacks_its_address(package)]


def not_found(package: str) -> ToolhostError:
    """Say what to do about a package that is not where it should be."""
    if package == "toolhost":
        return ToolhostError("toolhost on PyPI is another project; a plugin must depend on toolhost-core instead")
    if source_of(package, newest=True):
        problem = f"{package} is now of another version than the core"
        return ToolhostError(f"nothing was installed: {problem}; run: {install_command('--upgrade', 'core')}")
    if package not in FOLDERS:
        return ToolhostError(f"nothing was installed: {package} is no longer where it came from; give its new place")
    return ToolhostError(
        f"nothing was installed: {package} is on no index, and toolhost can't tell where the core came from, or it is "
        f"not there. Give its wheel, or its folder in a clone: {install_command(f'CLONE/{FOLDERS[package]}')}"
    )


def package_at(place: str, packages: Packages) -> str | None:
    """Name the package that a folder, a wheel or a URL holds, if it says so or an installed one came from there."""
    if name := read_toml(Path(place, "pyproject.toml")).get("project", {}).get("name"):
        return canonicalize_name(name)
    if named := re.match(r"([\w.-]+)\s*(\[.*\])?\s*@\s*[\w+]+:", place):
        return canonicalize_name(named[1])
    if file := re.search(r"[/\\]([\w.]+)-\d[^/\\]*\.(whl|tar\.gz)$", place):
        return canonicalize_name(file[1])
    url, _, inside = place.partition("#subdirectory=")
    inside, url = inside.partition("&")[0].rstrip("/"), url.removeprefix("git+")
    for package in packages:
        origin = origin_of(package)
        if origin.get("url") in (url, url.rpartition("@")[0]) and origin.get("subdirectory", "") == inside:
            return package
    return next((package for package, folder in FOLDERS.items() if inside and folder == inside), None)


def _check_extras(plugin: str, extras: str) -> None:
    """An installer only warns of an extra that does not exist."""
    known = OWN_EXTRAS.get(plugin, [])
    for extra in re.findall(r"[^][,\s]+", extras):
        if canonicalize_name(extra) not in known:
            raise ConfigError(f"{plugin} has no extra named {extra}; it has {', '.join(known) or 'none'}")


def _package_with_plugin(name: str, packages: Packages) -> str:
    """Take an installed plugin's name for its package, unless a package has that name."""
    wanted = canonicalize_name(name)
    if wanted not in packages:
        for package, distribution in packages.items():
            if wanted in map(canonicalize_name, distribution.entry_points.select(group="toolhost").names):
                return package
    return wanted
