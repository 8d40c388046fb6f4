"""Tokens, the sign-in link, and sessions."""

import getpass
import secrets
import threading
import time
from dataclasses import dataclass, field
from typing import get_args

from cachetools import LRUCache

from toolhost import ConfigError
from toolhost.plumbing import NamedTokens
from toolhost_console.settings import Ability, ConsoleSettings, TokenSettings

TOKEN_PREFIX = "TOOLHOST_CONSOLE_TOKEN_"
SESSION_SECONDS = 12 * 60 * 60
_MCP_TOKEN_PREFIX = "TOOLHOST_TOKEN_"
_MAX_SESSIONS = 10_000


@dataclass(frozen=True)
class Person:
    """`name` is the approver in the log, and `caller` is whom their own calls are made as."""

    name: str
    caller: str | None
    can: Ability = "run"

    def may(self, ability: Ability) -> bool:
        """Say whether their token allows that."""
        order = get_args(Ability)
        return order.index(ability) <= order.index(self.can)


@dataclass(frozen=True)
class Session:
    """One browser's sign-in. `id` is its cookie, and `csrf` goes into each of its forms."""

    person: Person
    id: str = field(default_factory=secrets.token_urlsafe, repr=False)
    csrf: str = field(default_factory=secrets.token_urlsafe, repr=False)
    began: float = field(default_factory=time.time)


class People:
    """Knows each secret's person. With no token set, the only secret is `link_key`, for whoever started the console.

    That person's calls have no caller while they are `trying_out` an unconfigured queue, as in the shell. With a
    name, nobody could approve them.
    """

    def __init__(self, settings: ConsoleSettings, *, loopback: bool, trying_out: bool) -> None:
        self.link_key: str | None = None
        self._sessions: LRUCache[str | None, Session] = LRUCache(_MAX_SESSIONS)
        self._lock = threading.Lock()
        self._tokens = NamedTokens(TOKEN_PREFIX, settings.tokens, apart_from=_MCP_TOKEN_PREFIX)
        self._people = {
            name: Person(name, name, settings.tokens.get(name, TokenSettings()).can) for name in self._tokens.names
        }
        if self._people:
            return
        if not loopback:
            raise ConfigError(
                f"beyond loopback, each person needs a token; set {TOKEN_PREFIX}NAME to: openssl rand -hex 32"
            )
        self.link_key, name = secrets.token_urlsafe(), _login_name()
        self._starter = Person(name, None if trying_out else name)

    def sign_in(self, secret: str) -> Session | None:
        """Begin a session for the secret's owner."""
        person = self._owner_of(secret.strip().encode(errors="surrogatepass"))
        if person is None:
            return None
        session = Session(person)
        with self._lock:
            self._sessions[session.id] = session
        return session

    def session(self, id: str | None) -> Session | None:
        """Find a session that has not ended."""
        with self._lock:
            session = self._sessions.get(id)
        return session if session and time.time() - session.began < SESSION_SECONDS else None

    def sign_out(self, session: Session) -> None:
        """End a session."""
        with self._lock:
            self._sessions.pop(session.id, None)

    def _owner_of(self, secret: bytes) -> Person | None:
        if self.link_key:
            return self._starter if secrets.compare_digest(secret, self.link_key.encode()) else None
        name = self._tokens.owner_of(secret)
        return self._people[name] if name else None


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "console"
