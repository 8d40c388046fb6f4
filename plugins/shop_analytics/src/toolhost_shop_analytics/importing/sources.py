"""What SOURCE names: a file or a server. No message here quotes an address, since it may hold a password."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from toolhost import ConfigError
from toolhost_shop_analytics.settings import is_address

_KINDS = {"postgresql": "postgresql", "postgres": "postgresql", "mysql": "mysql", "mariadb": "mysql"}
_OPTIONS = {
    "postgresql": ("host", "port", "user", "sslmode", "sslrootcert", "sslcert", "sslkey", "channel_binding", "options"),
    "mysql": ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key", "charset"),
}
_FORM = (
    "write a server's address as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, or the same with mysql://; "
    "in a password, spell / ? # [ ] and % as %2F %3F %23 %5B %5D and %25"
)


@dataclass(frozen=True)
class Server:
    """A database server. `address` has no password, and `arguments` are for the driver."""

    kind: str
    address: str
    database: str
    arguments: dict[str, Any] = field(repr=False)


def locate(source: str) -> Path | Server:
    """Find what a source names, through a variable if it starts with env:."""
    text, fault = source, f"there is no file {source}"
    if source.startswith("env:"):
        if not re.fullmatch(r"[A-Za-z_]\w*", name := source.removeprefix("env:")):
            raise ConfigError("env: takes a variable's name, with no $, as in env:SHOP_URL")
        text, fault = os.environ.get(name, "").strip(), f"set the variable {name} to a server's address or a file"
    if os.path.isfile(path := os.path.expanduser(text)):
        return Path(os.path.abspath(path))
    if is_address(text) or re.search(r"..:.*@", text):  # a mistyped address must not be shown as a file's name
        return _server(text.strip())
    raise ConfigError(fault)


def lasting_name(source: str) -> str:
    """Spell a source so that it holds no password, and is found from any folder."""
    place = source if source.startswith("env:") else locate(source)
    return place.address if isinstance(place, Server) else str(place)


def starts_with(path: Path, *signatures: bytes) -> bool:
    """Tell a file's format by its first bytes, whatever its name ends in."""
    try:
        with path.open("rb") as file:
            return file.read(16).startswith(signatures)
    except OSError as error:
        raise ConfigError(f"can't read {path}: {error.strerror}") from None


def _server(text: str) -> Server:
    try:
        url = urlsplit(text)
        given = {"user": url.username, "password": url.password, "host": url.hostname}
        arguments = {name: unquote(value) for name, value in given.items() if value} | {"port": url.port}
    except ValueError:
        raise ConfigError(_FORM) from None
    kind = _KINDS.get(url.scheme.partition("+")[0])  # SQLAlchemy's addresses name a driver after a plus
    database, place = unquote(url.path[1:]), re.sub(":.*@", "@", url.netloc) + url.path
    # An @ beyond the host means that a password was cut in two, and that part of it would be taken for the host.
    is_cut = "@" in url.path + url.query or "#" in text or re.search("[;=]", unquote(place))
    if kind is None or is_cut or not database or "://" not in text:
        raise ConfigError(_FORM)
    options = dict(parse_qsl(url.query, keep_blank_values=True))
    if not set(options) <= {"password", *_OPTIONS[kind]}:
        raise ConfigError(f"after its ?, a {kind} address takes only password, {', '.join(_OPTIONS[kind])}")
    query = urlencode({name: value for name, value in options.items() if name != "password"}, safe="/")
    return Server(kind, f"{kind}://{place}?{query}".removesuffix("?"), database, arguments | options)
