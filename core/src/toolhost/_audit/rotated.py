"""The files that logrotate leaves beside a log: NAME.1 or NAME-20260131, perhaps with .gz.

They are renamed, copied and compressed while they are read, so each is known by its first line.
"""

import io
import os
import re
import zlib
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, BinaryIO

HEAD_BYTES = 200
_CHUNK_BYTES = 1 << 16
_GZIP = 31  # This is zlib's name for that format.
_TIME = re.compile(rb'"timestamp": ?"([^"]*)')


def head_of(stream: BinaryIO) -> bytes:
    """Give the start of a file's first line, which has a time to the microsecond."""
    stream.seek(0)
    return stream.readline(HEAD_BYTES).rstrip()


class TruncatedError(Exception):
    """The log was emptied, as by logrotate's `copytruncate`, so the rest of what it held is in the copy."""


class LiveFile(io.FileIO):
    """The log itself. Each read looks at its start, since an emptied file may have grown past the reader again."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.start = self._read_start() if self.seekable() else b""

    def readinto(self, buffer: Any) -> int:
        """Read on, or raise `TruncatedError`."""
        count = super().readinto(buffer) or 0
        if self.seekable():
            start = self._read_start()
            if not start.startswith(self.start) or os.fstat(self.fileno()).st_size < self.tell():
                raise TruncatedError
            self.start = start
        return count

    def _read_start(self) -> bytes:
        position = self.tell()
        self.seek(0)
        start = self.read(HEAD_BYTES)
        self.seek(position)
        return start


@dataclass(frozen=True)
class Rotated:
    """One such file, as it was found. `size` is that of its text; for a compressed one, as far as gzip tells."""

    log: Path
    path: Path
    head: bytes
    size: int
    stored_size: int = field(repr=False)  # With it, `_unpacked` tells a file that was half written from the whole.

    @property
    def is_compressed(self) -> bool:
        """Whether `open` has to unpack it."""
        return self.path.suffix == ".gz"

    def open(self) -> BinaryIO:
        """Open its text, under whatever name it has by now, or raise `FileNotFoundError`."""
        for _ in range(3):  # It may move on between the listing and the opening.
            for now in (each for each in rotated_files(self.log) if each.head == self.head):
                with suppress(FileNotFoundError):
                    source = _unpacked(now) if now.is_compressed else None
                    stream = Path(source.name if source else now.path).open("rb")  # noqa: SIM115
                    if head_of(stream) == self.head:
                        stream.seek(0)
                        return stream
                    stream.close()
        raise FileNotFoundError(self.path)


def rotated_names(log: Path) -> list[Path]:
    """List them by name, the compressed ones first."""
    log = Path(os.path.realpath(log))
    name = re.compile(rf"{re.escape(log.name)}(\.[0-9]{{1,5}}|[-.][0-9]{{4}}-?[0-9]{{2}}-?[0-9]{{2}}[-0-9]*)(\.gz)?")
    try:
        names = os.listdir(log.parent)
    except OSError:
        return []
    return sorted((log.with_name(each) for each in names if name.fullmatch(each)), key=lambda at: at.suffix != ".gz")


def rotated_files(log: Path, *, but: bytes = b"") -> list[Rotated]:
    """List them oldest first. A copy counts once, and not at all if its head is `but`, that of the log itself."""
    found: dict[bytes, Rotated] = {}
    for path in rotated_names(log):
        with suppress(FileNotFoundError, IsADirectoryError, zlib.error):
            status = path.stat()
            file = _examined(log, path, status.st_size, (status.st_ino, status.st_mtime_ns))
            if file.head not in (b"", but):
                found[file.head] = file
    return sorted(found.values(), key=lambda file: _TIME.findall(file.head))


@lru_cache(maxsize=4096)
def _examined(log: Path, path: Path, size: int, version: tuple[int, int]) -> Rotated:
    with path.open("rb") as stream:
        if path.suffix != ".gz":
            return Rotated(log, path, head_of(stream), size, size)
        start = zlib.decompressobj(_GZIP).decompress(stream.read(_CHUNK_BYTES), HEAD_BYTES)
        stream.seek(max(0, size - 4))
        return Rotated(log, path, start.partition(b"\n")[0].rstrip(), int.from_bytes(stream.read(4), "little"), size)


@lru_cache(maxsize=4)
def _unpacked(file: Rotated) -> IO[bytes]:
    """Compressed text can't be read from its end. The copy is deleted when it leaves the cache."""
    import gzip
    import tempfile

    copy = tempfile.NamedTemporaryFile(prefix="toolhost-log-")  # noqa: SIM115
    # Of a file that was cut short, the whole lines are still worth reading.
    with closing(gzip.open(file.path)) as packed, suppress(EOFError, gzip.BadGzipFile, zlib.error):
        while chunk := packed.read1(_CHUNK_BYTES):
            copy.write(chunk)
    copy.flush()
    return copy
