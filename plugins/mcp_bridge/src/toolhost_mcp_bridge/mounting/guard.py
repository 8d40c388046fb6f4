"""Runs a server so that it leaves no orphan: when it ends, or toolhost is killed, its whole process group goes.

The SDK starts this file as a script, in a new group: guard.py LC_CTYPE COMMAND [ARGUMENT]...
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress


def main(locale: str, *command: str) -> None:
    """Start `command` on this process's own streams, and watch over it."""
    parent = os.getppid()
    env = {key: value for key, value in os.environ.items() if key != "LC_CTYPE"}  # Python sets that one by itself
    try:
        server = subprocess.Popen(command, env={**env, "LC_CTYPE": locale} if locale else env)
    except OSError as error:
        sys.exit(f"can't start {command[0]}: {error.strerror}")
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the server gets it too; this process stays to clear up
    while server.poll() is None and os.getppid() == parent:
        with suppress(subprocess.TimeoutExpired):
            server.wait(1)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(*sys.argv[1:])
