"""Telling whether the process that noted something in a store is still there."""

import os
import socket
from functools import cache
from pathlib import Path


def this_process() -> tuple[str, int]:
    """Give the machine and the id of this process, to be stored for `has_ended`."""
    return _machine(os.getpid()), os.getpid()


def has_ended(machine: str, pid: int) -> bool:
    """Say whether a process has surely ended. That can't be said of one on another machine or in another container."""
    if os.name != "posix" or machine != _machine(os.getpid()):
        return False
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


@cache
def _machine(pid: int) -> str:
    """Containers may share a host name, but each numbers its own processes. A forked child looks anew."""
    try:
        return f"{socket.gethostname()} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return socket.gethostname()
