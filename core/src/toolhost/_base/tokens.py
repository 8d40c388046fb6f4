"""Secrets in the environment that each stand for one person or program."""

import os
from collections.abc import Iterable
from hashlib import sha256

from toolhost._base.errors import ConfigError

_MIN_TOKEN_CHARS = 16


class NamedTokens:
    """The tokens in the variables that begin with `prefix`: with `APP_TOKEN_`, that of ci is in `APP_TOKEN_CI`.

    `names` are their owners. A token must be long, and differ from the others and from those under the prefix
    `apart_from`. Each of the `configured` names must have one. Anything else is a `ConfigError`.
    """

    def __init__(self, prefix: str, configured: Iterable[str] = (), *, apart_from: str | None = None) -> None:
        self.names: list[str] = []
        self._owners: dict[bytes, str] = {}
        taken = {token: variable for variable, token in _variables(apart_from)} if apart_from else {}
        for variable, token in _variables(prefix):
            name = variable[len(prefix) :].lower()
            if not name or name in self.names:
                raise ConfigError(f"{variable} needs a name of its own for the log; call it {prefix}NAME")
            if len(token) < _MIN_TOKEN_CHARS:
                raise ConfigError(f"{variable} needs {_MIN_TOKEN_CHARS} characters or more; use: openssl rand -hex 32")
            if token in taken:
                raise ConfigError(f"{variable} is the same as {taken[token]}, whose holder could use it; change it")
            taken[token] = variable
            self.names.append(name)
            self._owners[sha256(os.fsencode(token)).digest()] = name
        # A misspelt name would otherwise leave the real token without its limits.
        if unset := set(configured) - set(self.names):
            name = min(unset)
            raise ConfigError(f"the token {name} has no value; name it in lower case, and set {prefix}{name.upper()}")

    def owner_of(self, token: bytes) -> str | None:
        """Say whose token this is. Digests are compared, so the time taken says nothing of a token."""
        return self._owners.get(sha256(token).digest())


def _variables(prefix: str) -> list[tuple[str, str]]:
    """One that lacks its name is listed too, since whoever set it believes that it guards something."""
    found = [name for name in os.environ if name.startswith(prefix) or name == prefix.removesuffix("_")]
    return [(name, os.environ[name].strip()) for name in sorted(found)]
