"""Has forking_runner.py run a `toolhost` command. FORKING_RUNNER is the path of its socket."""

import contextlib
import json
import os
import signal
import socket
import sys


def start(args, streams, env, cwd, first_on_path):
    """Give a connection to the command's fork, or None where a fork won't do. Closing it kills the fork."""
    fork = socket.socket(socket.AF_UNIX)
    fork.connect(os.environ["FORKING_RUNNER"])
    socket.send_fds(fork, [b"+"], streams)
    fork.sendall(json.dumps({"args": args, "env": env, "cwd": cwd, "first_on_path": first_on_path}).encode() + b"\n")
    return fork if fork.recv(1) else fork.close()


def wait(fork):
    """Give the exit status, as `subprocess` does."""
    with fork, fork.makefile() as lines:
        return int(lines.readline())


def stand_in():
    """If this Python is starting `toolhost`, leave the command to a fork, pass signals on to it, and end as it does."""
    words, cwd = sys.orig_argv[1:], os.getcwd()
    programs = os.path.dirname(sys.executable)
    if words[:2] == ["-m", "toolhost"]:
        args, first_on_path = words[2:], cwd
    elif words[:1] == [os.path.join(programs, "toolhost")]:
        args, first_on_path = words[1:], programs
    else:
        return
    passed_on = {signal.SIGHUP, signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, passed_on)  # The fork may be at work before the handlers are set.
    if fork := start(args, [0, 1, 2], dict(os.environ), cwd, first_on_path):
        for number in passed_on:
            signal.signal(number, lambda number, frame: pass_on(number, fork))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, passed_on)
    if fork:
        end_with(fork)


def pass_on(number, fork):
    with contextlib.suppress(OSError):  # It may just have ended.
        fork.send(bytes([number]))


def end_with(fork):
    os.closerange(0, 2)  # A pipe must end when the command closes it.
    status = wait(fork)
    if status < 0:
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    os._exit(status)
