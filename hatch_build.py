"""Lets `pip install .` find the workspace's members. pip ignores `[tool.uv.sources]`, and they are on no index."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet


class MembersByPath(BuildHookInterface):  # type: ignore[type-arg]
    """Replaces each member's version, among the bundle's dependencies, with its folder."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Rewrite the dependencies. Built from the sdist, which has no members, the versions stay."""
        root = Path(self.root)
        folders = {
            tomllib.loads(file.read_text(encoding="utf-8"))["project"]["name"]: file.parent
            for file in [*root.glob("core/pyproject.toml"), *root.glob("plugins/*/pyproject.toml")]
        }
        dependencies = self.metadata.core.dependencies
        for index, requirement in enumerate(map(Requirement, dependencies)):
            if requirement.name in folders:
                requirement.specifier, requirement.url = SpecifierSet(), folders[requirement.name].as_uri()
                dependencies[index] = str(requirement)
