"""Putting a finished copy in its place, whole or not at all."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from toolhost import ConfigError, ToolError
from toolhost.plumbing import replacing
from toolhost_shop_analytics.database import copy, files
from toolhost_shop_analytics.importing.sources import Server
from toolhost_shop_analytics.settings import is_address


def check_target(out: Path, sources: Sequence[Path | Server]) -> None:
    """Refuse, before any work, a place that can't be written to or that holds anything but an earlier copy."""
    if is_address(str(out)):
        raise ConfigError("--out takes a file's name, such as shop.db")
    folder = Path(os.path.realpath(out)).parent
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise ConfigError(f"can't write into {folder}; make that folder, or choose another --out")
    if not os.path.exists(out):
        return
    if any(isinstance(source, Path) and out.samefile(source) for source in sources):
        raise ConfigError(f"{out} is the source itself; choose another --out")
    if not (out.is_file() and (out.stat().st_size == 0 or _is_copy(out))):
        raise ConfigError(f"{out} exists, and is not an imported copy; choose another --out, or remove it")


def save(connection: sqlite3.Connection, out: Path) -> None:
    """Write a database beside `out`, for its owner's eyes only, and rename it over `out`."""
    try:
        with replacing(out, private=True) as draft, closing(sqlite3.connect(draft)) as written:
            written.execute("PRAGMA journal_mode = OFF")
            connection.backup(written)
    except OSError as error:
        raise ToolError(f"can't write {out}: {error.strerror}") from None


def _is_copy(path: Path) -> bool:
    try:
        with files.read_only(path) as connection:
            return bool(connection.execute("PRAGMA application_id").fetchone()[0] == copy.APPLICATION_ID)
    except ToolError:
        return False
