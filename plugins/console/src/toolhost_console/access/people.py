"""Who a person is and what they may do, by a token, the printed link or a provider's word."""

import hmac
import secrets
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, get_args

from toolhost import ConfigError
from toolhost.plumbing import NamedTokens, login_name
from toolhost_approvals import names_of
from toolhost_console.access.company import Company
from toolhost_console.settings import Ability, ConsoleSettings, TokenSettings

TOKEN_PREFIX = "TOOLHOST_CONSOLE_TOKEN_"
Proof = dict[str, Any]
"""How somebody signed in, as their session keeps it. Each request judges it anew, by the present settings."""
_MCP_TOKEN_PREFIX = "TOOLHOST_TOKEN_"


@dataclass(frozen=True)
class Person:
    """`name` is the approver in the log. Their own calls are made as `caller`, with the `attributes`.

    `other_names` are those that the settings give a token's holder. None says that nobody knows them.
    """

    name: str
    caller: str | None
    can: Ability = "run"
    attributes: dict[str, Any] = field(default_factory=dict, hash=False)
    other_names: list[str] | None = field(default_factory=list, hash=False)

    @property
    def names(self) -> list[str]:
        """All that they are known to call under."""
        return [*names_of(self.name, self.attributes), *(self.other_names or ())]

    @property
    def groups(self) -> list[str]:
        """Those that their provider puts them in."""
        return list(self.attributes.get("groups", ()))

    def may(self, ability: Ability) -> bool:
        """Say whether they are allowed that."""
        order = get_args(Ability)
        return order.index(ability) <= order.index(self.can)


class People:
    """With no token and no `company`, the only way in is `link_key`, for whoever started the console.

    That person's calls have no caller while they are `trying_out` an unconfigured queue, as in the shell. With a
    name, nobody could approve them.
    """

    def __init__(self, settings: ConsoleSettings, company: Company | None, *, loopback: bool, trying_out: bool) -> None:
        self.company = company
        self.link_key: str | None = None
        self._tokens = NamedTokens(TOKEN_PREFIX, settings.tokens, apart_from=_MCP_TOKEN_PREFIX)
        tables = {name: settings.tokens.get(name, TokenSettings()) for name in self._tokens.names}
        self.with_tokens = {
            name: Person(name, name, table.can, other_names=table.other_names) for name, table in tables.items()
        }
        if self.with_tokens or company:
            return
        if not loopback:
            raise ConfigError(
                f"beyond loopback, people must sign in; add [plugins.console.auth], or give each a token by setting "
                f"{TOKEN_PREFIX}NAME to: openssl rand -hex 32"
            )
        self.link_key, name = secrets.token_urlsafe(), login_name() or "console"
        self._starter = Person(name, None if trying_out else name)

    def proof_in(self, typed: str, session_id: str) -> Proof | None:
        """Judge a token, or the link's key. The proof has a digest that is of no use without the session's id."""
        secret = typed.strip().encode(errors="surrogatepass")
        if self.link_key:
            return {"link": self._starter.name} if secrets.compare_digest(secret, self.link_key.encode()) else None
        name = self._tokens.owner_of(secret)
        return {"token": name, "digest": _keyed(sha256(secret).digest(), session_id)} if name else None

    def person_of(self, proof: Proof, session_id: str) -> Person | None:
        """Say whom a proof stands for, unless their token, their provider or their link is no longer in use."""
        match proof:
            case {"link": name} if self.link_key and name == self._starter.name:
                return self._starter
            case {"token": name, "digest": digest}:
                is_current = any(_keyed(each, session_id) == digest for each in self._tokens.digests_of(name))
                return self.with_tokens[name] if is_current else None
            case {"name": name, "client": client, "claims": claims} if self.company and client == self.company.client:
                return Person(name, name, self.company.ability_of(name, claims["groups"]), claims)
        return None


def _keyed(digest: bytes, session_id: str) -> str:
    return hmac.new(session_id.encode(), digest, "sha256").hexdigest()
