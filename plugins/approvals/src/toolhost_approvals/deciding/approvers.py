"""Who may decide a request. Letter case is ignored, in names and in groups."""

from collections.abc import Collection
from dataclasses import dataclass

from toolhost import ConfigError
from toolhost_approvals.settings import ApprovalSettings

_GROUP = "group:"


@dataclass(frozen=True)
class Approver:
    """A person, with the groups that the program vouches for and those that the settings put them in."""

    name: str
    groups: list[str]

    @classmethod
    def of(cls, name: str, groups: Collection[str], table: ApprovalSettings) -> "Approver":
        """Check what a program gave, or raise `ConfigError`."""
        if not isinstance(name, str) or not name.strip():
            raise ConfigError("the approver's name is blank; give one with --by NAME")
        is_list = isinstance(groups, Collection) and not isinstance(groups, str)
        if not is_list or not all(isinstance(group, str) for group in groups):
            raise ConfigError(f'groups must be a list of names, such as ["finance"]; got {groups!r}')
        listed = [group for group, members in table.groups.items() if _folded(name) in map(_folded, members)]
        return cls(name.strip(), [*groups, *listed])

    def is_among(self, approvers: list[str] | None) -> bool:
        """Say whether a list admits this person. None admits anyone. A person who is named `group:x` is in no group."""
        return approvers is None or any(map(self._fits, approvers))

    def _fits(self, entry: str) -> bool:
        entry = _folded(entry)
        if entry.startswith(_GROUP):
            return entry.removeprefix(_GROUP) in map(_folded, self.groups)
        return entry == _folded(self.name)


def _folded(name: str) -> str:
    return name.strip().casefold()
