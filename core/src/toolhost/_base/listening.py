"""The socket of a command that serves."""

from typing import TYPE_CHECKING

from toolhost._base.errors import ConfigError

if TYPE_CHECKING:
    import socket


def listen(address: str, port: int) -> "socket.socket":
    """Open a socket for a command's `--host` and `--port`, or raise `ConfigError`. Port 0 takes a free one."""
    import socket

    try:
        listener = socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    except (OSError, TypeError) as error:  # The second is for a name that can't be encoded.
        cause = getattr(error, "strerror", error)
        raise ConfigError(f"can't listen on {address}:{port} ({cause}); pass another --port or --host") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Accepted connections inherit it.
    return listener
