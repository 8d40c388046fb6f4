"""Which addresses are this machine's own. Whatever some client might read in another way is not one of them."""

import ipaddress
import re

# Clients differ on a backslash, on a second @, and on a name that goes on after a bracketed address.
_PLAIN_URL = r"""
    https?://
    (?:[\w.~%!$&'()*+,;=:-]*@)?
    (?P<host>[\w.]+|\[[0-9a-f.]*:[0-9a-f:.]+\])
    (?::[0-9]*)?
    (?:/[^\\\r\n]*|[?\#][^@\\\r\n]*)?
"""
_LOOPBACK_HOSTS = ("localhost", "127.0.0.0/8", "[::1]/128", "[::ffff:127.0.0.0]/104")


def is_loopback(host: str) -> bool:
    """Say whether a host is `localhost`, or an address in 127.0.0.0/8 or ::1, even one that is mapped into IPv6.

    No name is looked up, since DNS can change. What only some resolvers read so, such as `127.1` or `localhost.`, is
    not loopback.
    """
    if host.isascii() and host.lower() == "localhost":
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    if isinstance(address, ipaddress.IPv6Address):
        return address.scope_id is None and (address.ipv4_mapped or address).is_loopback
    return address.is_loopback


def is_loopback_url(url: str) -> bool:
    """Say whether an http:// or https:// URL leads to loopback, however a client reads it."""
    plain = re.fullmatch(_PLAIN_URL, url, re.ASCII | re.IGNORECASE | re.VERBOSE)
    return plain is not None and is_loopback(plain["host"].strip("[]"))


def loopback_mounts() -> dict[str, None]:
    """Give the `mounts` with which an httpx2 client never takes a proxy to loopback, even after a redirect."""
    return {f"all://{host}": None for host in _LOOPBACK_HOSTS}
