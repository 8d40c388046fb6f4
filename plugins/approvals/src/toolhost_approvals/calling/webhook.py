"""Announcing a new request."""

import json
import logging
import re
import threading
import urllib.request
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlsplit

from toolhost import Settings
from toolhost.plumbing import is_loopback
from toolhost_approvals.request import Request, as_json

_TIMEOUT_SECONDS = 5
_MAX_UNDER_WAY = 256
# With anything more in it, the host that is checked may not be the one that is connected to.
_HOST_AND_PORT = re.compile(r"([\w.-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]+)?")


class Webhook:
    """The address is never shown, since it is often a secret itself."""

    def __init__(self, settings: Settings, url: str) -> None:
        self._url = settings.expand("webhook", url).strip()
        host = _host_of(self._url)
        if host is None:
            raise settings.error(
                "webhook must be an http:// or https:// URL, with a plain host and no name or password"
            )
        self._local = is_loopback(host)
        if not self._local:
            settings.require_named("webhook is not on this machine")
        self._places = threading.Semaphore(_MAX_UNDER_WAY)

    def announce(self, request: Request) -> None:
        """Post the request from a thread. No call waits for that, but a process that is ending does."""
        if not self._places.acquire(blocking=False):
            _warn(request, "too many are under way")
            return
        threading.Thread(target=self._post, args=[request], name="toolhost-webhook", daemon=False).start()

    def _post(self, request: Request) -> None:
        body = json.dumps({"v": 1, "event": "approval_requested", **as_json(request)}).encode()
        proxies = urllib.request.ProxyHandler({} if self._local else None)
        try:
            post = urllib.request.Request(self._url, body, {"Content-Type": "application/json"})
            urllib.request.build_opener(proxies, _NoRedirects).open(post, timeout=_TIMEOUT_SECONDS).close()
        except HTTPError as error:
            error.close()
            _warn(request, f"it answered {error.code}")
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            _warn(request, getattr(cause, "strerror", None) or type(cause).__name__)
        finally:
            self._places.release()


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


def _warn(request: Request, cause: str) -> None:
    logging.getLogger("toolhost").warning("request %s is stored, but the webhook failed: %s", request.id, cause)
