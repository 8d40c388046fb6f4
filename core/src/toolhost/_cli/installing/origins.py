"""Where a package came from, and so where toolhost's own plugins are: beside the core."""

import json
import os
import re
import sys
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib import metadata
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import parse_qsl, urlsplit
from urllib.request import url2pathname

from packaging.utils import parse_wheel_filename

from toolhost._base.own_plugins import FOLDERS


@dataclass(frozen=True)
class Source:
    """Where one package is. A folder or a wheel on this machine has a `path`. An editable one is used `in_place`."""

    url: str
    path: Path | None = None
    in_place: bool = False


def origin_of(package: str) -> dict[str, Any]:
    """Give what the installer noted in a package's `direct_url.json`. It notes nothing for one from an index."""
    with suppress(metadata.PackageNotFoundError):
        return dict(json.loads(metadata.distribution(package).read_text("direct_url.json") or "{}"))
    return {}


def commit_of(package: str) -> str | None:
    """Give the commit of a package that came from git."""
    commit: str | None = origin_of(package).get("vcs_info", {}).get("commit_id")
    return commit


def source_of(package: str, *, newest: bool = False) -> Source | None:
    """Find a package where it came from or, if it is ours, beside the core. Ours has the core's version or `newest`."""
    # The bundle comes before the core, since pip installs the members of a git URL from a temporary clone.
    names = [package, "toolhost-bundle", "toolhost-core"] if package in FOLDERS else [package]
    # A plugin was given the core's commit, so only the core knows the branch.
    for known in sorted(names, key=_is_held_at_a_commit) if newest else names:
        if (origin := origin_of(known)) and (source := _beside(known, origin, package, newest)):
            return source
    if package in FOLDERS and not origin_of("toolhost-core") and (wheel := _linked_core()):
        return _wheel(wheel.as_uri(), package, newest)
    return None


def lacks_its_address(package: str) -> bool:
    """Say whether one of ours came by `--find-links`. Until it is given its wheel, uv looks for it in an index too."""
    return not origin_of(package) and source_of(package) is not None


def _is_held_at_a_commit(package: str) -> bool:
    vcs = origin_of(package).get("vcs_info", {})
    return bool(vcs) and vcs.get("requested_revision") == vcs["commit_id"]


def _beside(known: str, origin: dict[str, Any], package: str, newest: bool) -> Source | None:
    url, inside = origin["url"], origin.get("subdirectory", "")
    if url.endswith(".whl"):
        return _wheel(url, package, newest)
    if "dir_info" in origin:
        folder = Path(_moved(str(_path(url) / inside), known, package))
        fits = folder.is_dir() and (newest or package not in FOLDERS or _version_in(folder) == _core_version())
        return Source(folder.as_uri(), folder, origin["dir_info"].get("editable", False)) if fits else None
    if vcs := origin.get("vcs_info"):
        url = url.replace("file:///", "file://localhost/")  # An older pip refuses a git URL that has no host.
        revision = vcs.get("requested_revision") if newest else vcs["commit_id"]
        url += f"@{revision}" if revision else ""
        inside = _moved(inside, known, package)
        return Source(f"{vcs['vcs']}+{url}" + (f"#subdirectory={inside}" if inside != "." else ""))
    return Source(url + (f"#subdirectory={inside}" if inside else "")) if known == package else None


def _moved(place: str, known: str, package: str) -> str:
    """Go from one package's folder in the repository to another's."""
    folder = PurePosixPath(place.replace(os.sep, "/"))
    if known == package:
        return str(folder)
    return str((folder.parent if FOLDERS[known] else folder) / FOLDERS[package])


def _wheel(url: str, package: str, newest: bool) -> Source | None:
    folder, _, file = url.rpartition("/")
    stem = package.replace("-", "_")
    url = f"{folder}/{stem}-{file.partition('-')[2]}"
    if not url.startswith("file:"):
        return Source(url)
    wheels = _path(folder).glob(f"{stem}-*.whl") if newest else filter(Path.is_file, [_path(url)])
    wheel = max(wheels, key=lambda wheel: parse_wheel_filename(wheel.name)[1], default=None)
    return Source(wheel.as_uri(), wheel) if wheel else None


def _linked_core() -> Path | None:
    """Find the wheel of a core that came by `--find-links`, in the folders that this environment or the user names."""
    places = re.split(r"[,\s]+", " ".join(os.environ.get(f"{tool}_FIND_LINKS", "") for tool in ("PIP", "UV")))
    folders = [_path(place) if place.startswith("file:") else Path(place) for place in places if place]
    receipt, lock = read_toml(Path(sys.prefix, "uv-receipt.toml")), read_toml(Path(sys.prefix).with_name("uv.lock"))
    folders += map(_path, receipt.get("tool", {}).get("options", {}).get("find-links", ()))
    locked = [package["source"] for package in lock.get("package", ()) if package["name"] == "toolhost-core"]
    folders += [Path(sys.prefix).parent / source["registry"] for source in locked if "registry" in source]
    # A relative folder would be whichever one the command happens to run beside.
    wheels = [
        folder / f"toolhost_core-{_core_version()}-py3-none-any.whl" for folder in folders if folder.is_absolute()
    ]
    return next((wheel.resolve() for wheel in wheels if wheel.is_file()), None)


def read_toml(file: Path) -> dict[str, Any]:
    """Read a file of an installer's. One that is missing or broken reads as empty."""
    with suppress(OSError, ValueError):
        return _parsed(file.read_text(encoding="utf-8"))
    return {}


@lru_cache(maxsize=8)
def _parsed(toml: str) -> dict[str, Any]:
    """A project's lock is large, and is looked at for each of our packages."""
    return tomllib.loads(toml)


def read_git(address: str) -> tuple[str, dict[str, str], str | None]:
    """Split a git address as uv stores it: the URL, the `branch`, `tag` or `rev` if any, and the subdirectory."""
    url, _, query = address.partition("#")[0].partition("?")
    keys = dict(parse_qsl(query))
    return url, {kind: keys[kind] for kind in ("branch", "tag", "rev") if kind in keys}, keys.get("subdirectory")


def _version_in(folder: Path) -> object:
    return read_toml(folder / "pyproject.toml").get("project", {}).get("version")


def _core_version() -> str:
    return metadata.version("toolhost-core")


def _path(url: str) -> Path:
    return Path(url2pathname(urlsplit(url).path))
