"""Getting one credential's tokens from its provider, once for all replicas. Everything here blocks."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from toolhost import Settings, ToolhostError
from toolhost.plumbing import expand_variables
from toolhost_identity.oauth import Client, ProviderError
from toolhost_identity.settings import CredentialSettings, read_settings
from toolhost_store import StoreUnavailable, row_key

if TYPE_CHECKING:
    from toolhost_identity.upstream.vault import Vault

_EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
_ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token"
_EARLY_SECONDS = 60
_ASSUMED_SECONDS = 300
_PAUSES = (0.1, 0.5, 2, 5)
_DEAD_REFRESH_TOKEN = ("invalid_grant", "bad_refresh_token")  # The second is GitHub's word for it.


class NotConnected(ToolhostError):
    """The caller has no working connection for a credential of the kind `login`."""


@dataclass(frozen=True)
class Token:
    """An access token, which is used until `renew_at`, and what renews it. `since` is when the first of them came."""

    access: str = field(repr=False)
    refresh: str | None = field(repr=False)
    renew_at: float
    since: float

    @classmethod
    def of(cls, answer: dict[str, Any], lasts: float, earlier: "Token | None" = None) -> "Token":
        """Read a token endpoint's answer. It `lasts` so many seconds unless it says otherwise."""
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            lasts = max(0, float(int(answer["expires_in"])))
        now, refresh = time.time(), answer.get("refresh_token")
        if not (refresh and isinstance(refresh, str)):
            refresh = earlier.refresh if earlier else None
        renew_at = now + lasts - min(_EARLY_SECONDS, lasts / 4)
        return cls(answer["access_token"], refresh, renew_at, earlier.since if earlier else now)

    def is_usable(self, refused: str | None) -> bool:
        """Say whether it has time left, and is not the one that an upstream has refused."""
        return time.time() < self.renew_at and self.access != refused


class Grant:
    """A credential that has a provider."""

    def __init__(self, name: str, table: CredentialSettings) -> None:
        self.name, self.table = name, table
        # A login may be good for ever, as GitHub's are. Any other token is cheap to replace.
        self.lasts = math.inf if table.kind == "login" else _ASSUMED_SECONDS
        self.target = {
            key: value for key, value in {"audience": table.audience, "resource": table.resource}.items() if value
        }

    @property
    def client(self) -> Client:
        """The client, whose secret is read only now."""
        return Client(self.table.client_id, expand_variables(self.table.client_secret), self.table.client_auth)

    def row_of(self, owner: str | None, subject: str | None = None) -> str:
        """Give a token's id in the vault. An edited table has other rows, so no token goes to another provider."""
        table = self.table
        asked = [table.kind, table.token_url, table.client_id, sorted(table.scopes), self.target, table.parameters]
        return row_key(self.name, asked, owner, subject)

    def token(self, vault: "Vault", owner: str | None, subject: str | None, refused: str | None, keep: float) -> Token:
        """Give a usable token: the stored one, or else a new one. One that can be refreshed is kept for `keep` s."""
        row = self.row_of(owner, subject)
        token = self.stored(vault, row)
        if token and token.is_usable(refused):
            return token
        if token is None and self.table.kind == "login":
            raise NotConnected
        with vault.turn(row):
            token = self.stored(vault, row)  # Whoever had the turn may have renewed it.
            if token and token.is_usable(refused):
                return token
            token = self._refreshed(vault, row, token) or self.first(subject)
            keep_until = token.renew_at + (keep if token.refresh else 0)
            _insist(partial(vault.write, row, asdict(token), None if self.table.kind == "login" else keep_until))
            return token

    def stored(self, vault: "Vault", row: str) -> Token | None:
        """Read a token. Only a login can't simply be had anew if its key is lost."""
        from toolhost_identity.upstream.vault import WrongKey

        try:
            data = vault.read(row)
        except WrongKey as error:
            if self.table.kind == "login":
                raise NotConnected(str(error)) from None
            return None
        return Token(**data) if data else None

    def first(self, subject: str | None = None) -> Token:
        """Get a token for the service, or in exchange for a caller's."""
        table = self.table
        if table.kind == "login":
            raise NotConnected("the earlier connection has ended")
        form = {"scope": " ".join(table.scopes), **self.target}
        if subject:
            form |= {"subject_token": subject, "subject_token_type": _ACCESS_TOKEN}
        grant_type = "client_credentials" if table.kind == "client_credentials" else _EXCHANGE
        answer = asyncio.run(self.client.fetch_token(table.token_url, grant_type, form | table.parameters))
        return Token.of(answer, self.lasts)

    def _refreshed(self, vault: "Vault", row: str, token: Token | None) -> Token | None:
        if token is None:
            return None
        if token.refresh is None:
            vault.delete(row)
            return None
        form = {"refresh_token": token.refresh, "resource": self.table.resource}
        try:
            answer = asyncio.run(self.client.fetch_token(self.table.token_url, "refresh_token", form, patient=True))
        except ProviderError as error:
            # An outage, or a wrong secret of ours, must not cost everybody their connection.
            if error.code is None or (self.table.kind == "login" and error.code not in _DEAD_REFRESH_TOKEN):
                raise
            vault.delete(row)
            return None
        return Token.of(answer, self.lasts, token)


def _insist(write: Callable[[], None]) -> None:
    """Outlast a blink of the store, since the provider may have ended the refresh token that is stored."""
    for pause in _PAUSES:
        try:
            return write()
        except StoreUnavailable:
            time.sleep(pause)
    write()


def service_token(settings: Settings, name: str) -> str | None:
    """Fetch the token of a credential in `[plugins.identity]`, outside any call. None if each caller has their own."""
    table = read_settings(settings).credentials.get(name)
    if table is None:
        raise settings.error(f"there is no credential {name}; add [plugins.identity.credentials.{name}]")
    return Grant(name, table).first().access if table.kind == "client_credentials" else None
