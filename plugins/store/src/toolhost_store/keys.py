"""A secret key for what a plugin stores."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

from toolhost import ConfigError

_MIN_KEY_CHARS = 32


def user_key(name: str, variable: str) -> bytes:
    """Give the key in an environment variable or, if that is not set, this user's own key of that name.

    The user's key is made on first use, in their state folder. Raises `ConfigError`.
    """
    if variable in os.environ:
        if len(os.environ[variable]) < _MIN_KEY_CHARS:
            raise ConfigError(f"{variable} must have at least 32 characters; make one with: openssl rand -hex 32")
        return os.fsencode(os.environ[variable])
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
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft:  # Only its owner may read it.
        draft.write(os.urandom(32).hex().encode())
        draft.flush()
        os.fsync(draft.fileno())
        # A link never replaces a file, so processes that start together end up with one key.
        with suppress(FileExistsError):
            os.link(draft.name, path)
