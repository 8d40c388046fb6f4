"""What the core's, the plugins' and the bundle's tests all need."""

import asyncio
import gc
import os
import runpy
import socket
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from subprocess import PIPE
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parent
SITE = ROOT / "tests/site"
FROZEN_MODULES = pytest.StashKey[int]()
FULL = bool(os.environ.get("TOOLHOST_TEST_FULL"))
forks = SimpleNamespace(**runpy.run_path(str(SITE / "forks.py")))


def pytest_configure(config):
    # The tests start Python some hundreds of times. Where it may not cache bytecode, each start would compile anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    os.environ["PYTHONPATH"] = str(SITE)
    gc.set_threshold(100_000)
    runpy.run_path(str(SITE / "entry_point_cache.py"))["install"]()
    seed_property_tests()
    if hasattr(os, "fork") and not hasattr(config, "workerinput"):
        stack = ExitStack()
        config.add_cleanup(stack.close)
        stack.enter_context(forking_runner())


def seed_property_tests():
    from hypothesis import HealthCheck, settings  # pytest rewrites all of it, which only now is cached.

    examples, quiet = 150 if FULL else 75, list(HealthCheck)
    settings.register_profile(
        "seeded", derandomize=True, deadline=None, database=None, max_examples=examples, suppress_health_check=quiet
    )
    settings.load_profile("seeded")


@contextmanager
def forking_runner():
    """Keep one for all the workers. It imports nothing until a test needs it."""
    with tempfile.TemporaryDirectory() as folder:
        path = os.environ["FORKING_RUNNER"] = f"{folder}/socket"
        with socket.create_server(path, family=socket.AF_UNIX) as listener:
            command = [sys.executable, "-m", "forking_runner", str(listener.fileno())]
            runner = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, pass_fds=[listener.fileno()])
        yield
        sys.stderr.write(runner.communicate()[1].decode())


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item):
    """Hide what was imported from the garbage collector, which would take half a second for each pass over it."""
    if len(sys.modules) > item.config.stash.get(FROZEN_MODULES, 0) + 100:
        item.config.stash[FROZEN_MODULES] = len(sys.modules)
        gc.collect()
        gc.freeze()


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session):
    """A fork that a failed test left hanging holds its worker's pipes, so the run would never end."""
    if session.testsfailed and hasattr(session.config, "workerinput"):
        import psutil

        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()


def pytest_xdist_auto_num_workers(config):
    # Many tests mostly wait, for a deadline or a process.
    return (os.cpu_count() or 1) + 1


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """Each test starts in an empty project, with no setting of the user's."""
    for name in ("TOOLHOST_CONFIG", "TOOLHOST_LOG", "SHOP_DB_PATH", "ANALYTICS_DB_PATH", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    for kind in ("STATE", "CACHE", "DATA"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / ".xdg" / kind))
    (tmp_path / ".jj").mkdir()  # It marks a repository, so the search for toolhost.toml and for the store ends here.
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    """A loaded file's folder stays on the path, where each later import and subprocess would search it."""
    before = list(sys.path)
    yield
    monkeypatch.undo()  # It may put back a path of its own, so it goes first.
    sys.path[:] = before


@pytest.fixture(autouse=True)
def no_certificates(request, tmp_path, monkeypatch):
    """The tests' servers are plain HTTP, and each client would load the system's certificates. Installers need them."""
    if not request.node.get_closest_marker("packaging"):
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))


@pytest.fixture(autouse=True)
def no_installers(request, monkeypatch):
    """`toolhost plugins install` would edit this checkout and its environment, so uv and pip are made to fail."""
    if not request.node.get_closest_marker("packaging"):
        for name in ("UV_PROJECT_ENVIRONMENT", "UV_CONFIG_FILE", "PIP_PYTHON"):
            monkeypatch.setenv(name, "only-packaging-tests-may-install")


@pytest.fixture
def shared():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the outside data in ../shared is absent")
    return folder


@pytest.fixture
def postgres():
    """The URL of an empty schema."""
    url = os.environ.get("TOOLHOST_TEST_POSTGRES") or pytest.skip("TOOLHOST_TEST_POSTGRES is not set; see .ci/servers")
    import psycopg

    name = f"store_{os.urandom(4).hex()}"
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"CREATE SCHEMA {name}")
        yield f"{url}{'&' if '?' in url else '?'}application_name={name}&options=-csearch_path%3D{name}"
        # A store that waits for the garbage collector still has its connections.
        admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = %s", [name])
        admin.execute(f"DROP SCHEMA {name} CASCADE")


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    return write


@pytest.fixture
def start_in_forks(monkeypatch):
    """A `toolhost` process only stands in for a fork that has done the imports. In the full run it does all itself.

    The streams, exit status and signals are the command's. The process's id, group, children and memory are not.
    """
    if hasattr(os, "fork") and not FULL:
        monkeypatch.setenv("START_IN_FORKS", "1")


def run_in_fork(args, stdin, env, cwd):
    """Run the command in a fork of a process that has done the imports. Where that won't do, give None."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        given.write(stdin)
        given.seek(0)
        if fork := forks.start(args, [given.fileno(), out.fileno(), errors.fileno()], env, cwd, cwd):
            fork.settimeout(120)
            status = forks.wait(fork)
            out.seek(0)
            errors.seek(0)
            return subprocess.CompletedProcess(args, status, out.read(), errors.read())
    return None


@pytest.fixture
def cli():
    def run(*args, stdin=b"", env=None, cwd=None):
        args, env = list(map(str, args)), {**os.environ, **(env or {})}
        stdin = stdin.encode() if isinstance(stdin, str) else stdin
        done = run_in_fork(args, stdin, env, os.path.abspath(cwd or ".")) if hasattr(os, "fork") else None
        if done is None:
            command = [sys.executable, "-m", "toolhost", *args]
            done = subprocess.run(command, input=stdin, capture_output=True, env=env, cwd=cwd, timeout=120)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture(params=["sync", "async"])
def send(request):
    if request.param == "sync":
        return lambda host, *call, **options: host.dispatch(*call, **options)
    return lambda host, *call, **options: asyncio.run(host.adispatch(*call, **options))


@pytest.fixture
def release():
    """An event for a hung tool to wait on. It is set when the test ends."""
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def eventually():
    def wait(condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return wait
