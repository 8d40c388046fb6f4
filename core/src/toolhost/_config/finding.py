"""Which `toolhost.toml` applies."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from toolhost._base.errors import ConfigError

FILE_NAME = "toolhost.toml"
_REPOSITORY_MARKS = (".git", ".hg", ".jj")


@dataclass(frozen=True)
class Search:
    """Where to look: at the file that the user `named`, or else from the working `folder` upwards."""

    named: Path | None
    folder: Path

    @classmethod
    def here(cls, config: str | os.PathLike[str] | None) -> "Search":
        """Start from the working folder and TOOLHOST_CONFIG as they are now."""
        named = config or os.environ.get("TOOLHOST_CONFIG")
        return cls(Path(os.path.expanduser(named)).absolute() if named else None, Path.cwd())

    def places(self) -> list[Path]:
        """List where the file may be, nearest first. The search ends at a repository's root or the home folder."""
        if self.named:
            return [self.named]
        return [folder / FILE_NAME for folder in _folders_upwards(self.folder)]

    def file(self) -> Path | None:
        """Give the file that applies, if any. One that the user named need not exist."""
        if self.named:
            return self.named
        found = next(filter(os.path.lexists, self.places()), None)
        if found and _is_another_users(found):
            raise ConfigError(
                f"{found} belongs to another user, so it is not used unasked; if you trust it, name it with --config "
                f"or TOOLHOST_CONFIG, and otherwise put a {FILE_NAME} of your own in {self.folder}"
            )
        return found

    def file_to_edit(self) -> Path:
        """Give the file that applies or, if there is none, the place for a new one."""
        return self.file() or self.folder / FILE_NAME


def repository_of(folder: Path) -> Path | None:
    """Give the root of the repository that a folder is in. A home folder that is one holds many projects."""
    last = _folders_upwards(folder)[-1]
    return last if last != _home() and _is_repository(last) else None


def _folders_upwards(start: Path) -> list[Path]:
    home, folders = _home(), []
    for folder in (start, *start.parents):
        folders.append(folder)
        if folder == home or _is_repository(folder):
            break
    return folders


def _home() -> Path:
    return Path(os.path.realpath(os.path.expanduser("~")))


def _is_repository(folder: Path) -> bool:
    return any(os.path.lexists(folder / mark) for mark in _REPOSITORY_MARKS)


def _is_another_users(file: Path) -> bool:
    """Root is no stranger, since it can change any file, and owns an image's. Windows gives every file root's id."""
    owners = {file.lstat().st_uid}
    with suppress(OSError):  # Reading the file will report a broken link.
        owners.add(file.stat().st_uid)
    return any(owner != os.geteuid() for owner in owners - {0})
