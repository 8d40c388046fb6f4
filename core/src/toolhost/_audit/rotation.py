"""The log's size limit, and the kept files that it leaves: NAME.000001 is older than NAME.000002."""

import os
import re
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from toolhost._base.text import warn


def kept_files(log: Path) -> list[Path]:
    """List a log's kept files, oldest first. Their numbers have six digits, so logrotate's NAME.1 is never one."""
    log = Path(os.path.realpath(log))
    kept_name = re.compile(rf"{re.escape(log.name)}\.[0-9]{{6,7}}")  # Eight digits would be a date.
    try:
        names = os.listdir(log.parent)
    except OSError:
        return []
    return sorted((log.with_name(name) for name in names if kept_name.fullmatch(name)), key=_number)


def _number(kept: Path) -> int:
    return int(kept.suffix[1:])


@dataclass
class Rotation:
    """Sets a full log aside with one rename. No kept file moves again, so neither a crash nor a reader misses one."""

    max_bytes: int
    keep: int
    _warned: bool = False

    def rotate(self, log: Path) -> bool:
        """Begin a new file, and say whether that worked. The caller holds the old one's lock."""
        log = Path(os.path.realpath(log))  # A link to the log stays where it is.
        try:
            mode = stat.S_IMODE(log.stat().st_mode)
            number = max(map(_number, kept_files(log)), default=0) + 1
            newest = log.with_name(f"{log.name}.{number:06}")
            if newest.exists():  # In a folder that can't be listed, the numbering would start again.
                raise FileExistsError(0, f"{newest.name} is in the way")
            log.rename(newest)
        except OSError as error:
            if not self._warned:
                warn(f"can't set {log} aside ({error.strerror}), so it grows past log_max_bytes")
            self._warned = True
            return False
        with suppress(OSError):  # Whoever was allowed to read the old file may read the new one.
            log.touch(0o600)
            log.chmod(mode)
        for old in kept_files(log)[: -self.keep]:
            with suppress(OSError):
                old.unlink()
        return True
