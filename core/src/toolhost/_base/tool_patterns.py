"""The patterns by which settings name tools."""

from collections.abc import Iterable
from fnmatch import fnmatchcase


def tool_matches(patterns: str | Iterable[str], name: str, plugin: str | None) -> bool:
    """Match shell-style patterns as `allow` does: against a tool's name or, if they have a colon, `PLUGIN:TOOL`."""
    if isinstance(patterns, str):
        patterns = [patterns]
    return any(fnmatchcase(f"{plugin}:{name}" if ":" in pattern else name, pattern) for pattern in patterns)
