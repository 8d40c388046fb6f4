"""Writing a file so that no reader, crash or full disk meets half of it."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from toolhost._base.errors import ConfigError

_MIN_KEY_CHARS = 32


@contextmanager
def replacing(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[Path]:
    """Give an empty draft to write, which takes the place of `path` unless the block raises.

    A link is followed. The file keeps its permissions; a `private` one is for its owner alone. Raises `OSError`.
    """
    target = Path(os.path.realpath(path))
    with _draft_beside(target, private=private or target.exists()) as draft:
        yield draft
        _flush_to_disk(draft)
        if target.exists() and not private:
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        draft.replace(target)


def user_key(name: str, variable: str) -> bytes:
    """Give the key in an environment variable or, if that is not set, this user's own key of that name.

    The user's key is made on first use, in their state folder. Raises `ConfigError`.
    """
    if variable in os.environ:
        if len(os.environ[variable]) < _MIN_KEY_CHARS:
            raise ConfigError(f"{variable} must have at least 32 characters; make one with: openssl rand -hex 32")
        return os.fsencode(os.environ[variable])
    import platformdirs

    path = platformdirs.user_state_path("toolhost") / f"{name}.key"
    try:
        if not path.exists():
            _create_key(path)
        key = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"can't keep a key in {path} ({error.strerror}); set {variable}") from None
    if len(key) < _MIN_KEY_CHARS:
        raise ConfigError(f"the key in {path} is damaged; delete that file")
    return key


def _create_key(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with _draft_beside(path, private=True) as draft:
        draft.write_text(os.urandom(32).hex(), encoding="ascii")
        _flush_to_disk(draft)
        # A link never replaces a file, so processes that start together end up with one key.
        with suppress(FileExistsError):
            os.link(draft, path)


@contextmanager
def _draft_beside(target: Path, *, private: bool) -> Iterator[Path]:
    draft = target.with_name(f".{target.name}.{os.urandom(6).hex()}.part")
    draft.touch(0o600 if private else 0o666, exist_ok=False)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def _flush_to_disk(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
