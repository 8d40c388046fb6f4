"""Who may come in over HTTP, and from where."""

import inspect
import re
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from mcp import types
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from toolhost import ConfigError, Settings
from toolhost.plumbing import NamedTokens, is_loopback
from toolhost_identity import InvalidToken, ProviderError
from toolhost_mcp_bridge.serving.caller import Caller
from toolhost_mcp_bridge.serving.oauth import ProtectedResource
from toolhost_mcp_bridge.serving.transport.messages import error_message
from toolhost_mcp_bridge.settings import BridgeSettings, TokenSettings

Authenticate = Callable[[Request], Awaitable[Caller | str | None]]
TOKEN_PREFIX = "TOOLHOST_TOKEN_"
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


class Refused(Exception):
    """A request ends with this response, before MCP sees it."""

    def __init__(self, response: Response) -> None:
        self.response = response

    @classmethod
    def because(cls, status: int, problem: str, headers: dict[str, str] | None = None) -> "Refused":
        """Refuse with a sentence."""
        return cls(JSONResponse({"error": problem}, status, headers))

    @classmethod
    def with_error(
        cls,
        status: int,
        problem: str,
        request_id: types.RequestId | None = None,
        *,
        code: int = types.INVALID_REQUEST,
        data: object = None,
        headers: dict[str, str] | None = None,
    ) -> "Refused":
        """Refuse with a JSON-RPC error."""
        return cls(JSONResponse(error_message(request_id, code, problem, data), status, headers))


class Access:
    """The rules of one configuration. `address` is where the server listens, if that is known."""

    def __init__(self, table: Settings, address: str | None = None, authenticate: Authenticate | None = None) -> None:
        if authenticate is not None and not callable(authenticate):
            kind = type(authenticate).__name__
            raise ConfigError(f"authenticate= takes an async function of the request, not a {kind}")
        settings = table.parse(BridgeSettings)
        self._address, self._authenticate = address, authenticate
        self._tokens = NamedTokens(TOKEN_PREFIX, settings.tokens)
        self._bearers = {
            name: Caller(name, allow=settings.tokens.get(name, TokenSettings()).allow) for name in self._tokens.names
        }
        self.resource = ProtectedResource(settings.auth, table) if settings.auth else None
        needs_token = bool(self._bearers or self.resource)
        self._guarded = needs_token or authenticate is not None
        if authenticate and needs_token:
            raise ConfigError(
                f"authenticate= alone decides who comes in, so {TOKEN_PREFIX}NAME and [plugins.mcp_bridge.auth] would "
                "have no effect; remove one or the other"
            )
        if address and not is_loopback(address) and not self._guarded:
            raise ConfigError(
                f"{address} is not loopback, so clients need tokens; set {TOKEN_PREFIX}NAME to a long secret, or name "
                "an issuer in [plugins.mcp_bridge.auth]"
            )
        local = [*_LOOPBACK, *([address] if address and is_loopback(address) else [])]
        hosts = [*local, *settings.allowed_hosts]
        if settings.auth and settings.auth.public_url:
            hosts.append(urlsplit(settings.auth.public_url).netloc)
        local_origins = [f"http://{name}{port}" for name in local for port in ("", ":*")]
        security = TransportSecuritySettings(
            allowed_hosts=[name + port for name in hosts for port in ("", ":*")],
            allowed_origins=[*local_origins, *settings.allowed_origins],
            # Beyond loopback the server's names are unknown unless they are listed, and the token keeps a browser out.
            validate_host=not self._guarded or bool(settings.allowed_hosts) or is_loopback(address or ""),
        )
        self._security = TransportSecurityMiddleware(security)
        # With no token to stop it, any page that happens to be served on this machine could call the tools.
        # `authenticate` is no token: it may go by what every page has too, such as the client's address.
        self._page_origins = security.allowed_origins if needs_token else settings.allowed_origins

    def reloaded(self, table: Settings) -> "Access":
        """Give the rules of an edited configuration. A misspelt table or an emptied file must not let everyone in."""
        new = Access(table, self._address, self._authenticate)
        if lost := self._lost_in(new):
            raise ConfigError(f"{lost}; put it back, or restart if that is meant")
        if self.resource and new.resource:
            new.resource.keep_keys_of(self.resource)
        return new

    def _lost_in(self, new: "Access") -> str | None:
        """Word a limit that has gone whole, as it does when the file is cut short."""
        if self._guarded and not new._guarded:
            return "[plugins.mcp_bridge.auth] has gone, so anyone could call"
        if self.resource and new.resource and self.resource.settings.scopes and not new.resource.settings.scopes:
            return "the table of scopes has gone, so whoever signs in could call any tool"
        for name, caller in new._bearers.items():
            if caller.allow is None and self._bearers.get(name, caller).allow is not None:
                return f"the allow list of the token {name} has gone, so it could call any tool"
        return None

    def shares_with(self, origin: str) -> bool:
        """Say whether CORS lets a page of this origin in. An entry may end in `:*`, or be `moz-extension://*`."""
        origin = origin.lower()
        spellings = {origin, re.sub(r":[0-9]+$", ":*", origin), re.sub(r"^(?!https?:)(.+?://).*", r"\1*", origin)}
        return any(entry.lower() in spellings for entry in self._page_origins)

    async def admit(self, request: Request) -> Caller | None:
        """Say who sent a request, or None if nobody has to say. Raise `Refused` if it may not come in."""
        # Another ASGI server may have chosen the address, so it is checked for each request. A Unix socket has no port.
        address, port = request.scope.get("server") or ("", None)
        if not (self._guarded or self._address or port is None or is_loopback(address)):
            raise Refused.because(403, f"beyond loopback, the server needs {TOKEN_PREFIX}NAME")
        if response := await self._security.validate_request(request):
            raise Refused(response)
        if self._authenticate:
            return await self._ask(self._authenticate, request)
        return await self._bearer(request) if self._guarded else None

    def challenge(self, request: Request, **parameters: str) -> dict[str, str]:
        """Make the `WWW-Authenticate` header."""
        parameters = (self.resource.challenge(request) if self.resource else {}) | parameters
        escaped = {name: re.sub(r'["\\]', r"\\\g<0>", value) for name, value in parameters.items() if value}
        listed = ", ".join(f'{name}="{value}"' for name, value in escaped.items())
        return {"WWW-Authenticate": f"Bearer {listed}".strip()}

    async def _ask(self, authenticate: Authenticate, request: Request) -> Caller:
        answering = authenticate(request)
        if not inspect.isawaitable(answering):
            raise TypeError("authenticate must be an async function; define it with async def")
        answer = await answering
        if not answer:
            raise Refused.because(401, "the request is not authenticated", self.challenge(request))
        caller = Caller(answer) if isinstance(answer, str) else answer
        if not (isinstance(caller, Caller) and isinstance(caller.name, str) and caller.name):
            kind = type(answer).__name__
            raise TypeError(f"authenticate must return a name, a Caller that has one, or None; it gave a {kind}")
        return caller

    async def _bearer(self, request: Request) -> Caller:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Refused.because(401, "a valid bearer token is needed", self.challenge(request))
        try:
            return await self._bearer_of(token.strip())
        except InvalidToken as error:
            challenge = self.challenge(request, error="invalid_token", error_description=str(error))
            raise Refused.because(401, str(error), challenge) from None
        except ProviderError:  # Its cause is on standard error.
            raise Refused.because(503, "the issuer's keys can't be had; try later", {"Retry-After": "5"}) from None

    async def _bearer_of(self, token: str) -> Caller:
        if name := self._tokens.owner_of(token.encode("latin-1")):
            return self._bearers[name]
        if not self.resource:
            raise InvalidToken("a valid bearer token is needed")
        caller = await self.resource.bearer_of(token)
        if caller.name in self._bearers:  # The two would share their sessions and approvals.
            raise InvalidToken("the token's caller has the name of a named token")
        return caller
