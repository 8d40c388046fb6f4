"""Signing in to a server that needs OAuth. The SDK's client gets, stores and refreshes the tokens."""

import hashlib
import shutil
import sqlite3
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx2
import platformdirs
from mcp.client import oauth

from toolhost import ToolhostError
from toolhost.plumbing import loopback_mounts
from toolhost_mcp_bridge.mounting.failures import as_tool_error
from toolhost_mcp_bridge.mounting.trust import Mount
from toolhost_mcp_bridge.settings import OAuthSettings
from toolhost_mcp_bridge.variables import expanded

FORMAT_VERSION = 1
_CHALLENGE_SECONDS = 10
# The SDK's own advice for these is to change Python code.
_PROBLEMS = {
    "insecure_server_url": "beyond loopback, its url and its issuer must be https",
    "issuer_not_listed": "the issuer in its oauth table is not one that the server names; correct it",
    "pkce_not_advertised": "its issuer does not list PKCE with S256, which MCP requires; put a token in its headers",
    "resource_mismatch": "its OAuth metadata is for another address; give its url exactly as its makers do",
}


def stored_login(mount: Mount) -> oauth.UserAuth | None:
    """Give what signs a server's requests, if the user has logged in. It has no way to open a browser."""
    return _auth(mount) if _folder(mount).exists() else None


async def log_in(mount: Mount) -> None:
    """Send the user to their browser, and keep the tokens that come back."""
    folder = _folder(mount)
    is_first = not folder.exists()
    try:
        auth = _auth(mount)
        await oauth.authorize_in_browser(auth, await _challenge_to_get(mount, auth.server_url))
    except BaseException as error:
        if is_first:
            shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, oauth.OAuthError):
            raise ToolhostError(f"can't log in to {mount.name}: {_problem(mount, error)}") from None
        raise


async def log_out(mount: Mount) -> None:
    """Forget the tokens, and have their issuer revoke them if it can."""
    if auth := stored_login(mount):
        with suppress(oauth.OAuthError):  # A file that can't be read is removed all the same.
            await auth.delete_tokens()
        shutil.rmtree(_folder(mount))


async def _challenge_to_get(mount: Mount, url: str) -> oauth.Challenge | None:
    """The SDK asks for a challenge by POST, and a server that speaks only SSE may give one only for a GET."""
    try:
        async with (
            httpx2.AsyncClient(timeout=_CHALLENGE_SECONDS, mounts=loopback_mounts()) as http,
            http.stream("GET", url, headers={"Accept": "text/event-stream"}) as response,
        ):
            return oauth.Challenge.from_response(response, url)
    except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
        raise as_tool_error(mount, error, []) from None
    except httpx2.HTTPError:  # A server of streamable HTTP need not answer a GET.
        return None


def _problem(mount: Mount, error: oauth.OAuthError) -> str:
    if isinstance(error, oauth.PreRegistrationRequiredError):
        return (
            f"{error.issuer} wants a registered client; register one there, and put its issuer, client_id and "
            f"redirect_uri in [plugins.mcp_bridge.servers.{mount.name}.oauth]. If it takes an API key and not OAuth, "
            "put the key in its headers"
        )
    if error.reason in _PROBLEMS:
        return _PROBLEMS[error.reason]
    if isinstance(error.__cause__, sqlite3.DatabaseError):
        return f"its stored login can't be read; remove that with: toolhost mcp logout {mount.name}"
    return f"{error} ({error.description[:200]})" if error.description else str(error)


def _auth(mount: Mount) -> oauth.UserAuth:
    url, table = expanded(mount.server.url), mount.server.oauth or OAuthSettings()
    client = None
    if table.client_id:
        secret = expanded(table.client_secret) or None
        client = oauth.RegisteredClient(issuer=table.issuer, client_id=table.client_id, client_secret=secret)
    settings = oauth.ServerSettings(
        client=client,
        scopes=table.scopes,
        redirect_uri=table.redirect_uri or None,
        allow_fixed_redirect_uri=client is not None,  # Its one issuer is named, so a code can come from no other.
    )
    store = oauth.FileOAuthStore(_folder(mount), encryption_key=None)
    new_client = partial(httpx2.AsyncClient, mounts=loopback_mounts())
    app = oauth.OAuthApp("toolhost", store=store, server_settings={url: settings}, http_client_factory=new_client)
    return app.auth(url, user_id="local")


def _folder(mount: Mount) -> Path:
    """Tokens belong to a URL, not to a name, so that an edited `url` never gets another server's."""
    digest = hashlib.sha256(expanded(mount.server.url).encode(errors="surrogatepass")).hexdigest()
    return platformdirs.user_data_path("toolhost") / "logins" / f"v{FORMAT_VERSION}-{digest[:32]}"
