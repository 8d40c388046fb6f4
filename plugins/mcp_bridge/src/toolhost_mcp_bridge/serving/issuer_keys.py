"""The public keys of an OAuth issuer, fetched when needed and kept for a while."""

import asyncio
import logging
import math
import time
from typing import Any

import httpx2
from mcp.client.auth.utils import build_oauth_authorization_server_metadata_discovery_urls

from toolhost import safe_text
from toolhost.plumbing import is_loopback_url, loopback_mounts

Key = dict[str, Any]
_MAX_AGE_SECONDS = 300
_PAUSE_SECONDS = 3
_FETCH_SECONDS = 10


class KeysUnavailable(Exception):
    """The issuer's keys can't be had, so no token can be judged."""


class IssuerKeys:
    """Keys as JWKs. After a fetch that brought nothing new it pauses, so that bad tokens can't flood the issuer."""

    def __init__(self, issuer: str, jwks_url: str) -> None:
        self._issuer, self._jwks_url = issuer, jwks_url
        self._keys: list[Key] = []
        self._fresh_until = self._paused_until = -math.inf
        self._has_failed = False
        self._fetching: asyncio.Task[None] | None = None

    async def current(self) -> list[Key]:
        """Give the keys, from memory unless they are old."""
        return self._keys if time.monotonic() < self._fresh_until else await self.refreshed()

    async def refreshed(self) -> list[Key]:
        """Ask the issuer again, since it may have rotated its keys. Requests that come meanwhile share the answer."""
        if time.monotonic() >= self._paused_until:
            if self._fetching is None or self._fetching.done():
                self._fetching = asyncio.create_task(self._refresh())
            await asyncio.shield(self._fetching)
        # After a failure the old keys won't do: a token's key may be new, and a 401 makes a client give the token up.
        if self._has_failed or time.monotonic() >= self._fresh_until:
            raise KeysUnavailable
        return self._keys

    async def _refresh(self) -> None:
        known = self._keys
        try:
            async with (
                asyncio.timeout(_FETCH_SECONDS),
                httpx2.AsyncClient(timeout=None, mounts=loopback_mounts()) as http,
            ):
                self._keys = await self._fetch(http)
            self._fresh_until = time.monotonic() + _MAX_AGE_SECONDS
            self._has_failed = False
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
            self._has_failed = True
            problem = f"can't get the keys of {self._issuer}: {str(error) or type(error).__name__}"
            logging.getLogger("toolhost").warning("%s", safe_text(problem))
        if self._keys == known:
            self._paused_until = time.monotonic() + _PAUSE_SECONDS

    async def _fetch(self, http: httpx2.AsyncClient) -> list[Key]:
        url = self._jwks_url or await self._discover(http)
        response = await http.get(url)
        listed = _json_object(response).get("keys")
        if not isinstance(listed, list):
            raise ValueError(f"{url} answered {response.status_code}, with no keys")
        return [key for key in listed if isinstance(key, dict) and key.get("use", "sig") == "sig"]

    async def _discover(self, http: httpx2.AsyncClient) -> str:
        for place in build_oauth_authorization_server_metadata_discovery_urls(self._issuer, self._issuer):
            metadata = _json_object(await http.get(place))
            url = metadata.get("jwks_uri")
            if not isinstance(url, str):
                continue
            if metadata.get("issuer") != self._issuer:
                raise ValueError(f"it calls itself {metadata.get('issuer')}; set issuer to exactly that")
            if not (url.startswith("https://") or (is_loopback_url(url) and is_loopback_url(self._issuer))):
                raise ValueError(f"its jwks_uri, {url}, is not https")
            return url
        raise ValueError("it publishes no metadata with a jwks_uri; set jwks_url")


def _json_object(response: httpx2.Response) -> dict[str, Any]:
    try:
        document = response.json()
    except ValueError:
        return {}
    return document if response.is_success and isinstance(document, dict) else {}
