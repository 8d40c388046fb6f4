"""What every request and response goes through: the Host and Origin checks, and the browser's own protections."""

import ipaddress
import socket
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toolhost.plumbing import is_loopback

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # With no-referrer, a form's own Origin would be null.
}
_UNKNOWN_HOST = "The console does not answer to this name. List it under allowed_hosts in [plugins.console]."
_OTHER_SITE = "This request came from another site, so it was refused. A proxy must pass the Host header on unchanged."


class HostNames:
    """The names that the console answers to. Any other may be a stranger's, pointed at this machine."""

    def __init__(self, address: str, allowed: list[str]) -> None:
        self._local = is_loopback(address)
        own = [] if self._local else [address, socket.gethostname()]
        self._names = {_name_in(name) for name in [*own, *allowed]} - {""}

    def accepts(self, header: str) -> bool:
        """Judge a Host header. Beyond loopback any address will do, since only a name can be pointed elsewhere."""
        name = _name_in(header)
        return name in self._names or is_loopback(name) or (not self._local and _is_address(name))


class Guard:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, names: HostNames) -> None:
        self._app, self._names = app, names

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Refuse the request, or pass it on. Either way the response gets the headers."""

        async def send_protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers["Cache-Control"] = "no-cache" if "etag" in headers else "no-store"
            await send(message)

        app = self._app_for(Headers(scope=scope)) if scope["type"] == "http" else self._app
        await app(scope, receive, send_protected)

    def _app_for(self, headers: Headers) -> ASGIApp:
        host = headers.get("host", "")
        if not self._names.accepts(host):
            return PlainTextResponse(_UNKNOWN_HOST, 421)
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return PlainTextResponse(_OTHER_SITE, 403)
        return self._app


def _name_in(host: str) -> str:
    try:
        parts = urlsplit(host if "://" in host else f"//{host}")
    except ValueError:
        return ""
    return "" if "@" in parts.netloc else parts.hostname or ""


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
