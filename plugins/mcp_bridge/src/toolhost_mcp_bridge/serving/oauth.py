"""The server as an OAuth protected resource: knowing callers by their JWTs, and telling clients where to get one."""

from typing import Any

from starlette.requests import Request

from toolhost import Host, Settings
from toolhost_identity import Issuer, Tokens, checked_url, granted_scopes, groups_in, name_in
from toolhost_mcp_bridge.serving.caller import Caller
from toolhost_mcp_bridge.settings import AuthSettings

METADATA_PATH = "/.well-known/oauth-protected-resource"


class ProtectedResource:
    """Accepts one issuer's tokens."""

    def __init__(self, settings: AuthSettings, table: Settings) -> None:
        self.settings = settings
        jwks_url = settings.jwks_url and checked_url(table, "auth.jwks_url", settings.jwks_url)
        url = checked_url(table, "auth.issuer", settings.issuer)
        self._issuer = Issuer(url, jwks_url, stay_local=not table.explicit)

    def keep_keys_of(self, earlier: "ProtectedResource") -> None:
        """Take over the keys that are known, unless they now come from elsewhere."""
        if (self.settings.issuer, self.settings.jwks_url) == (earlier.settings.issuer, earlier.settings.jwks_url):
            self._issuer = earlier._issuer

    async def bearer_of(self, token: str) -> Caller:
        """Say whose token this is, or raise `InvalidToken` or `ProviderError`."""
        auth = self.settings
        claims = await self._issuer.access_claims(token, auth.audiences, auth.audience_claim, auth.algorithms)
        name = name_in(claims, auth.caller_claim)
        if auth.groups_claim != "groups":
            claims["groups"] = groups_in(claims, auth.groups_claim)
        allow = [pattern for scope in granted_scopes(claims, auth.scopes) for pattern in auth.scopes[scope]]
        return Caller(name, claims, allow if auth.scopes else None, {Tokens: Tokens(name, came_with=token)})

    def scopes_to_ask_for(self, tool: str, caller: Caller, host: Host) -> list[str]:
        """Name the narrowest scope that would open a tool, after those that the caller has; none if no scope would."""
        scopes = self.settings.scopes
        views = {scope: host.scoped(allow=allow) for scope, allow in scopes.items()}
        opened = {scope: view.all_tools for scope, view in views.items()}
        opening = [scope for scope in scopes if tool in opened[scope]]
        held = granted_scopes(caller.attributes, scopes)
        return [*held, min(opening, key=lambda scope: len(opened[scope]))] if opening else []

    def metadata(self, request: Request) -> dict[str, Any]:
        """Describe the resource, as RFC 9728 has it."""
        document: dict[str, Any] = {
            "resource": self._url(request),
            "authorization_servers": [self._issuer.url],
            "bearer_methods_supported": ["header"],
        }
        if self.settings.scopes:
            document["scopes_supported"] = list(self.settings.scopes)
        return document

    def challenge(self, request: Request) -> dict[str, str]:
        """Give the parameters of `WWW-Authenticate` that start a client's sign-in."""
        # The metadata stands beside /mcp, so that it is found under a mount or a proxy's prefix too.
        url = self._url(request).rstrip("/")
        base = url.removesuffix("/mcp")
        metadata_url = base + METADATA_PATH + url.removeprefix(base)
        return {"resource_metadata": metadata_url, "scope": " ".join(self.settings.scopes)}

    def _url(self, request: Request) -> str:
        path = request.scope.get("root_path", "") + "/mcp"
        return self.settings.public_url or str(request.url.replace(path=path, query=""))
