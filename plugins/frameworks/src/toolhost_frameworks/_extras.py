"""Each framework is an extra, which a plain install leaves out."""

from collections.abc import Iterator
from contextlib import contextmanager

from toolhost.plumbing import install_command


@contextmanager
def needing(*requirements: str) -> Iterator[None]:
    """Add to a failed import the command that mends it."""
    try:
        yield
    except ImportError as error:
        raise type(error)(f"{error}; install it with: {install_command(*requirements)}", name=error.name) from error
