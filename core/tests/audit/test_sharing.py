"""The log among other processes: held locks, forks and signal handlers."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from toolhost import Tool, read_log
from toolhost._audit.file import LogFile
from toolhost.testing import audit_lines

fcntl = pytest.importorskip("fcntl")
ECHO = Tool("echo", "", lambda: 1, read_only=True)
PROLOGUE = """
import fcntl, os, signal, sys, threading
from toolhost._audit import appender
from toolhost._audit.file import LogFile

def before_next_write(action, write_all=appender.write_all):
    def interrupted(*arguments):
        appender.write_all = write_all
        action()
        write_all(*arguments)
    appender.write_all = interrupted

log = LogFile("calls.log")
"""


def start(source):
    command = [sys.executable, "-c", PROLOGUE + textwrap.dedent(source)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def lines_after(source):
    with start(source) as process:
        try:
            assert process.wait(60) == 0
        finally:
            process.kill()
    return Path("calls.log").read_text().splitlines()


@pytest.mark.parametrize("kind", ["LOCK_SH", "LOCK_EX"])
def test_a_held_lock_is_waited_for_once(make_host, monkeypatch, kind):
    host = make_host([ECHO], log="calls.log")
    with open("calls.log", "a") as holder:
        fcntl.flock(holder, getattr(fcntl, kind))
        assert host.dispatch("echo").ok
        waits = []
        monkeypatch.setattr(time, "sleep", waits.append)
        assert host.dispatch("echo").ok
    assert waits == []
    assert len(audit_lines(host)) == 2


def test_a_torn_line_is_ended_though_the_lock_is_held(make_host):
    with open("calls.log", "a") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        print('{"torn', end="", file=holder, flush=True)
        result = make_host([ECHO], log="calls.log").dispatch("echo")
    assert [line["call_id"] for line in read_log("calls.log")] == [result.call_id]


def test_writers_pass_a_stopped_one_and_no_line_is_lost_or_torn():
    stopped = start("""
        before_next_write(lambda: os.kill(os.getpid(), signal.SIGSTOP))
        log.msg('["stopped"]')
        """)
    try:
        os.waitpid(stopped.pid, os.WUNTRACED)
        writers = [start(f"""for n in range(500): log.msg('[{w}, %d, "%s"]' % (n, "x" * 9000))""") for w in range(3)]
        for writer in writers:
            writer.communicate(timeout=60)
    finally:
        stopped.send_signal(signal.SIGCONT)
    stopped.communicate(timeout=60)
    *others, last = map(json.loads, Path("calls.log").read_text().splitlines())
    assert last == ["stopped"]
    assert sorted(line[:2] for line in others) == [[w, n] for w in range(3) for n in range(500)]


def test_a_signal_handler_closes_and_writes_in_the_middle_of_a_line():
    source = """
        def handler(*_):
            log.msg("handler")
            log.close()
            os.open("other", os.O_CREAT | os.O_WRONLY)  # It would take over the number of a closed descriptor.

        signal.signal(signal.SIGTERM, handler)
        before_next_write(lambda: signal.raise_signal(signal.SIGTERM))
        log.msg("interrupted")
        log.msg("later")
        """
    assert lines_after(source) == ["handler", "interrupted", "later"]


def test_a_child_forked_in_the_middle_of_a_line_writes_its_own():
    source = """
        writing, forked = threading.Event(), threading.Event()
        before_next_write(lambda: (writing.set(), forked.wait()))
        threading.Thread(target=log.msg, args=["parent"]).start()
        writing.wait()
        if os.fork() == 0:
            log.msg("child")
            log.close()
            os._exit(0)
        os.wait()
        forked.set()
        """
    assert lines_after(source) == ["child", "parent"]


def test_a_child_does_not_keep_the_lock_of_a_parent_that_was_killed():
    source = """
        log.msg("first")
        if os.fork() == 0:
            print("forked", flush=True)
            sys.stdin.read()
            os._exit(0)
        before_next_write(lambda: os.kill(os.getpid(), signal.SIGKILL))
        log.msg("never")
        """
    with start(source) as parent, open("calls.log", "a") as file:
        assert parent.stdout.readline() == "forked\n"
        parent.wait(60)
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_closing_closes_the_file():
    log = LogFile("calls.log")
    log.msg("line")
    descriptor = log._appender.descriptor
    log.close()
    with pytest.raises(OSError, match="Bad file descriptor"):
        os.fstat(descriptor)


def test_a_line_that_a_dying_writer_ran_into_is_written_again():
    source = """
        for line in ("first", "second"):
            log.msg(line)
        before_next_write(lambda: os.write(os.open("calls.log", os.O_WRONLY | os.O_APPEND), b"torn"))
        log.msg("third")
        log.msg("fourth")
        """
    assert lines_after(source) == ["first", "second", "tornthird", "third", "fourth"]
