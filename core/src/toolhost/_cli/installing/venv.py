"""An environment that has no list of what belongs in it. pip manages it if it is there, and otherwise `uv pip`."""

import json
import re
import subprocess
import sys
import zipfile
from collections.abc import Collection, Sequence
from importlib.util import find_spec
from pathlib import Path

from packaging.utils import canonicalize_name

from toolhost._base.errors import ToolhostError
from toolhost._base.own_plugins import FOLDERS
from toolhost._cli.installing.origins import origin_of, source_of
from toolhost._cli.installing.running import failure, find_uv, run, written
from toolhost._cli.installing.targets import Target, not_found
from toolhost._cli.output import note
from toolhost._cli.requirements import Packages, needs_of

# The packages that an install would add or replace, each with its version, or "" if the installer does not tell.
Plan = dict[str, str]

# An installer is sent here for a package of ours that can't be found. It then fails only if it needs that one.
_NOWHERE = "not-found-beside-the-core"


class Venv:
    """It has `packages`. `scratch` is a folder for temporary files, and `uv` the command to use in place of pip."""

    def __init__(self, packages: Packages, scratch: Path, uv: Sequence[str] = ()) -> None:
        self.packages, self.scratch = packages, scratch
        self.uv = list(uv or ([] if find_spec("pip") else [find_uv()]))

    def lacks(self, package: str) -> bool:
        """Say whether a package has yet to be installed in a way that lasts."""
        return package not in self.packages

    def plan(self, targets: Sequence[Target], upgrade: Collection[str]) -> Plan:
        """Have the installer say what it would change, and so which packages of ours come along."""
        report = self.scratch / "report.json"
        command = [*self._install(targets, upgrade), "--dry-run"]
        command += ["--color", "never"] if self.uv else ["--report", str(report)]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", check=False)
        if done.returncode and (missing := re.search(rf"{_NOWHERE}[/\\](toolhost[\w-]*)", done.stdout)):
            raise not_found(missing[1])
        if done.returncode:
            note(done.stdout.rstrip())
            raise failure()
        if report.exists():
            added = [item["metadata"] for item in json.loads(report.read_bytes())["install"]]
            return {canonicalize_name(package["name"]): package["version"] for package in added}
        listed = re.findall(r"(?m)^ [+~] ([\w.-]+)(?:==(\S+))?", done.stdout)
        return {canonicalize_name(name): version for name, version in listed}

    def install(self, targets: Sequence[Target], upgrade: Collection[str], plan: Plan) -> None:
        """Install the targets, unless that would break a package that stays."""
        # pip and `uv pip` both resolve the targets alone, so they are told what the other packages require.
        staying = self.packages.keys() - plan.keys() - set(upgrade)
        if self.uv:  # The plan told uv that nothing needs the core, so it has not yet compared versions.
            self.plan([*targets, *(Target(self._stand_in(own), own) for own in staying & FOLDERS.keys())], upgrade)
        needs = [need for need in needs_of(staying, self.packages) if need.owner in staying and need.allows(need.found)]
        constraints = written(self.scratch / "needs.txt", map(str, needs))
        try:
            run([*self._install(targets, upgrade), "--constraint", constraints])
        except ToolhostError as error:
            broken = [need for need in needs if plan.get(need.name) and not need.allows(plan[need.name])]
            lines = {f"  it brings {need.name} {plan[need.name]}, but {need.owner} needs {need}" for need in broken}
            raise ToolhostError("\n".join([str(error), *sorted(lines)])) from None
        # An installer keeps a package whose version is the same, though its commit or its files are not.
        moved = {package for package in upgrade if origin_of(package)}
        if again := [word for each in targets if each.package in moved for word in each.arguments()]:
            run([*self._pip("install"), "--quiet", "--force-reinstall", "--no-deps", *again])

    def uninstall(self, packages: Sequence[str]) -> None:
        """Remove the packages, and nothing that came with them."""
        run([*self._pip("uninstall"), *([] if self.uv else ["--yes"]), *packages])

    def _pip(self, action: str) -> list[str]:
        if self.uv:
            return [*self.uv, "pip", action, "--python", sys.executable]
        return [sys.executable, "-P", "-m", "pip", action]

    def _install(self, targets: Sequence[Target], upgrade: Collection[str]) -> list[str]:
        command = self._pip("install")
        # Resolving the bundle again would bring back each plugin that was uninstalled.
        resolved = [each for each in targets if each.package != "toolhost-bundle" or each.package not in upgrade]
        command += [word for each in resolved for word in each.arguments()]
        command += self._off_the_index(FOLDERS.keys() - {each.package for each in targets}, "toolhost-core" in upgrade)
        if self.uv:
            return [*command, "--no-sources", *(f"--upgrade-package={package}" for package in upgrade)]
        return [*command, "--upgrade"] if upgrade else command

    def _off_the_index(self, own: Collection[str], newest: bool) -> list[str]:
        """Give the arguments that keep the installer from looking in an index, should a target need one of `own`."""
        constraints, ignored, stand_ins = [], [], []
        for package in (*own, "toolhost"):  # PyPI's toolhost is another project, so it counts as not found.
            source, is_there = source_of(package, newest=newest), package in self.packages
            if is_there and not self.uv and not (source and source.in_place):
                stand_ins.append(self._stand_in(package))
            elif is_there and self.uv and (source is None or package == "toolhost-core"):
                # uv asks an index even about a package that is installed, unless it is told that nothing needs it.
                ignored.append(f"{package}; sys_platform == 'never'")
            else:
                url = source.url if source else (self.scratch / _NOWHERE / package).as_uri()
                constraints.append(f"{package} @ {url}")
        arguments = ["--constraint", written(self.scratch / "own.txt", constraints), *stand_ins]
        return [*arguments, "--override", written(self.scratch / "ignored.txt", ignored)] if ignored else arguments

    def _stand_in(self, package: str) -> str:
        """Write an empty wheel with an installed package's version and extras. pip then keeps the one that it has.

        Given only the version, pip would ask an index at its first conflict. If it would rather install this wheel, the
        plan says so, and the package is given its real address instead.
        """
        installed = self.packages[package]
        lines = ["Metadata-Version: 2.1", f"Name: {package}", f"Version: {installed.version}"]
        lines += [f"Provides-Extra: {extra}" for extra in installed.metadata.get_all("Provides-Extra", [])]
        lines += [f"Requires-Dist: {line}" for line in installed.requires or () if "extra ==" in line]
        stem = f"{package.replace('-', '_')}-{installed.version}"
        path = self.scratch / f"{stem}-py3-none-any.whl"
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(lines))
            wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0")
        return str(path)
