"""Which addresses are the API's own."""

import posixpath
from urllib.parse import unquote

from httpx2 import URL


def same_origin(url: URL, other: URL) -> bool:
    """Say whether two addresses have one scheme, host and port."""
    return (url.scheme, url.host, url.port) == (other.scheme, other.host, other.port)


def is_under(url: URL, base: URL) -> bool:
    """Say whether `url` is `base` or lies below it, even for a server that decodes the path first."""
    return same_origin(url, base) and _folder(url).startswith(_folder(base))


def _folder(url: URL) -> str:
    path = unquote(url.raw_path.decode().partition("?")[0]).replace("\\", "/")
    return posixpath.normpath("/" + path.lstrip("/")).rstrip("/") + "/"
