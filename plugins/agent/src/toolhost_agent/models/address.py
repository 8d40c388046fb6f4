"""Reading a server's address."""

from urllib.parse import urlsplit

from toolhost import ConfigError

_OLLAMA_PORT = 11434
# People copy the address that a server listens on, and these mean "every interface", which no client can reach.
_CONNECTABLE = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}


def read_address(provider: str, given: str) -> str:
    """Turn what a user wrote into the URL to connect to, or raise `ConfigError`."""
    url = given.strip().strip("\"'").strip().rstrip("/")
    try:
        parts = urlsplit(_as_ollama_reads(url) if provider == "ollama" else url)
        host, port = parts.hostname or "", parts.port
        valid = parts.scheme in ("http", "https") and host and port != 0 and url.isprintable() and " " not in host
    except ValueError:
        valid = False
    if not valid:
        raise ConfigError(f"{given} is not an address; write one like http://127.0.0.1:11434")
    if host in _CONNECTABLE:
        user, at, _ = parts.netloc.rpartition("@")
        parts = parts._replace(netloc=f"{user}{at}{_CONNECTABLE[host]}" + (f":{port}" if port else ""))
    if provider in ("ollama", "anthropic"):  # Their routes have this prefix already, where they need it.
        return parts.geturl().removesuffix("/v1")
    return parts.geturl()


def _as_ollama_reads(address: str) -> str:
    """Fill in what `OLLAMA_HOST` may leave out. Only an address without a scheme gets Ollama's port."""
    if address == "ollama.com":
        return "https://ollama.com"
    scheme, has_scheme, rest = address.partition("://")
    if not has_scheme:
        scheme, rest = "http", address
    authority, slash, path = rest.partition("/")
    user, at, host = authority.rpartition("@")
    if host.count(":") > 1 and not host.startswith("["):
        host = f"[{host}]"
    if not host or host.startswith(":"):
        host = f"127.0.0.1{host}"
    if not has_scheme and urlsplit(f"//{host}").port is None:
        host = f"{host.removesuffix(':')}:{_OLLAMA_PORT}"
    return f"{scheme}://{user}{at}{host}{slash}{path}"
