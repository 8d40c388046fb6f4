"""One post to the webhook."""

import base64
import json
import re
import urllib.request
from datetime import UTC, datetime
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlsplit

import standardwebhooks

from toolhost import Settings
from toolhost.plumbing import is_loopback
from toolhost_approvals.announcing.chat_text import chat_text
from toolhost_approvals.request import as_json, request_at
from toolhost_approvals.settings import ApprovalSettings
from toolhost_approvals.store.events import Event

EVENT_NAMES = {
    "pending": "approval_requested",
    "approved": "approval_granted",
    "denied": "approval_denied",
    "expired": "approval_expired",
}
_TIMEOUT_SECONDS = 5
_MIN_SECRET_BYTES = 24
# With anything more in it, the host that is checked may not be the one that is connected to.
_HOST_AND_PORT = re.compile(r"([\w.-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]+)?")


class Webhook:
    """The address is never shown, since it is often a secret itself."""

    def __init__(self, settings: Settings, table: ApprovalSettings) -> None:
        self._url = settings.expand("webhook", table.webhook or "").strip()
        host = _host_of(self._url)
        if host is None:
            raise settings.error(
                "webhook must be an http:// or https:// URL, with a plain host and no name or password"
            )
        self._local = is_loopback(host)
        if not self._local:
            settings.require_named("webhook is not on this machine")
        self._signer = _signer(settings, table.webhook_secret) if table.webhook_secret else None
        self._console = _console_address(settings, table.console_url) if table.console_url else None

    def post(self, event: Event) -> str | None:
        """Post an event once, and give the cause if it was not taken."""
        body = self._body(event)
        proxies = urllib.request.ProxyHandler({} if self._local else None)
        try:
            post = urllib.request.Request(self._url, body.encode(), self._headers(event, body))
            urllib.request.build_opener(proxies, _NoRedirects).open(post, timeout=_TIMEOUT_SECONDS).close()
        except HTTPError as error:
            error.close()
            return f"it answered {error.code}"
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            return getattr(cause, "strerror", None) or type(cause).__name__
        return None

    def _body(self, event: Event) -> str:
        request = request_at(event.record)
        link = f"{self._console}/approvals/{request.id}" if self._console else None
        message = {"v": 1, "event": EVENT_NAMES[request.status], "text": chat_text(request, link), "link": link}
        return json.dumps(message | as_json(request))

    def _headers(self, event: Event, body: str) -> dict[str, str]:
        id, sent = f"msg_{event.record.id}_{event.number}", datetime.now(UTC)
        headers = {
            "Content-Type": "application/json",
            "webhook-id": id,
            "webhook-timestamp": str(int(sent.timestamp())),
        }
        if self._signer:
            headers["webhook-signature"] = self._signer.sign(id, sent, body)
        return headers


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *details: object, **more: object) -> None:
        """A redirect could lead away from loopback, and would lose the body."""


def _host_of(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and parts.port != 0 and _HOST_AND_PORT.fullmatch(parts.netloc)
    except ValueError:
        return None
    return parts.hostname if sound and url.isprintable() else None


def _signer(settings: Settings, secret: str) -> standardwebhooks.Webhook:
    encoded = settings.expand("webhook_secret", secret).strip().removeprefix("whsec_")
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < _MIN_SECRET_BYTES:
        raise settings.error(
            f"webhook_secret must be whsec_ and at least {_MIN_SECRET_BYTES} bytes in base64; "
            "make one with: echo whsec_$(openssl rand -base64 32)"
        )
    return standardwebhooks.Webhook(key)


def _console_address(settings: Settings, url: str) -> str:
    url = settings.expand("console_url", url).strip().rstrip("/")
    if _host_of(url) is None or re.search(r"[\s<>|&?#]", url):
        raise settings.error("console_url must be the console's address, such as https://console.example.com")
    return url
