"""What tools inject, and what programs give. This module imports nothing heavy."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from toolhost import Call, ConfigError, Host, ToolError
from toolhost_store import row_key, whose

Name = TypeVar("Name", bound=str)
TokenFunction = Callable[[Call], str | Awaitable[str | None] | None]


@dataclass(frozen=True)
class Credential(Generic[Name]):
    """What a tool gets by `Inject[Credential[Literal["NAME"]]]`. The gate masks the token in all that the call gives.

    Attributes:
        token: The access token.
        owner: Whose it is, as `owner_of` says; None for the service's own.
        is_brought: It came with this call, so another call of the same owner may have another.
    """

    token: str = field(repr=False)
    owner: str | None = None
    is_brought: bool = False
    _forget: Callable[[], None] | None = field(default=None, repr=False, compare=False)

    @property
    def headers(self) -> dict[str, str]:
        """The header that sends it."""
        return {"Authorization": f"Bearer {self.token}"}

    def refused(self) -> None:
        """Say that the upstream answered 401, so that the next call gets a new token."""
        if self._forget:
            self._forget()

    def __reduce__(self) -> tuple[Any, ...]:
        return Credential, (self.token, self.owner, self.is_brought)  # Nothing in a worker leads to another token.


class Tokens:
    """What a program knows of a caller's tokens. Give it as `services={Tokens: ...}`, to a view or to the host.

    Args:
        caller: Whose they are. They serve no view of another name, nor of another issuer or tenant than the first
            that used them. Without it, `given` may have only functions.
        given: For each credential of the kind `given`, its token, or a function of the `Call` that returns it.
        came_with: The caller's own access token, for credentials of the kind `token_exchange`.
    """

    def __init__(
        self,
        caller: str | None = None,
        *,
        given: Mapping[str, str | TokenFunction] | None = None,
        came_with: str | None = None,
    ) -> None:
        self.caller, self._given, self._came_with = caller, dict(given or {}), came_with
        self._owner: str | None = None
        if not isinstance(came_with, str | None) or not all(
            isinstance(x, str) or callable(x) for x in self._given.values()
        ):
            raise ConfigError("a token must be a string or, in given, a function of the call")
        if not caller and (came_with or not all(map(callable, self._given.values()))):
            raise ConfigError('a token must be somebody\'s; name them, as in Tokens("alice", ...)')


@dataclass
class AtHand:
    """A call's tokens: its caller's `own` and the one that they `came_with`, and the functions `for_all` callers."""

    own: dict[str, str | TokenFunction] = field(default_factory=dict)
    came_with: str | None = None
    for_all: dict[str, TokenFunction] = field(default_factory=dict)


def tokens_for(call: Call, host: Host, owner: str | None) -> AtHand:
    """Give what the host and the view have. Another caller's tokens are not among them."""
    found = AtHand()
    for tokens in host.given(Tokens):
        if not isinstance(tokens, Tokens):
            continue
        if tokens.caller is None:
            found.for_all |= {name: token for name, token in tokens._given.items() if callable(token)}
        elif tokens.caller == call.caller and tokens._owner in (None, owner):
            tokens._owner = owner
            found.own |= tokens._given
            found.came_with = tokens._came_with or found.came_with
    return found


def credential_type(name: str) -> Any:
    """Give the type under which a credential is injected, for a name that is known only as the program runs."""
    return Credential[Literal[name]]  # type: ignore[valid-type]


def owner_of(host: Host, caller: str | None, attributes: Mapping[str, Any]) -> str:
    """Give a digest of who a caller is: their name, their issuer and their tenant.

    Callers with no name can't be told apart, so that is a `ToolError`.
    """
    if not caller:
        raise ToolError(
            "nothing ran, since this tool acts as its caller, and the caller has no name; the user can sign in, or "
            "pass --caller or host.scoped(caller=...)",
            no_effect=True,
        )
    return row_key(whose(caller, attributes, host))
