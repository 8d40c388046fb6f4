import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """Each test starts in an empty folder, with no setting of the user's."""
    for name in ("TOOLHOST_CONFIG", "TOOLHOST_LOG", "SHOP_DB_PATH", "ANALYTICS_DB_PATH", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    for kind in ("STATE", "CACHE", "DATA"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / ".xdg" / kind))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shared():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the outside data in ../shared is absent")
    return folder


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    return write


@pytest.fixture
def cli():
    def run(*args, stdin=b"", env=None, cwd=None):
        done = subprocess.run(
            [sys.executable, "-m", "toolhost", *map(str, args)],
            input=stdin,
            capture_output=True,
            env={**os.environ, **(env or {})},
            cwd=cwd,
            timeout=120,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture
def install(write, tmp_path, monkeypatch):
    """Make a plugin discoverable, here and in subprocesses, as installing it would."""
    site, modules = tmp_path / "site", []
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))

    def install(name, source):
        modules.append(f"fake_{name}")
        write(f"site/fake_{name}.py", "from toolhost import *\n" + textwrap.dedent(source))
        write(f"site/fake_{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: fake-{name}\nVersion: 1.0\n")
        write(f"site/fake_{name}-1.0.dist-info/entry_points.txt", f"[toolhost]\n{name} = fake_{name}\n")
        __import__("importlib").invalidate_caches()

    yield install
    for module in modules:
        sys.modules.pop(module, None)


@pytest.fixture
def follow():
    """Do what a page of the manual says, here, and compare what it shows. "..." stands for any text."""

    def follow(page, programs=Path(sys.executable).parent):
        env = {**os.environ, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
        blocks = re.findall(r"(<!-- not run.*\n)?```(\w+)\n((?s:.*?))```", page.read_text(encoding="utf-8"))
        steps = []
        for kind, text in ((kind, text) for skipped, kind, text in blocks if not skipped):
            if named := re.match(r"# (\S+\.(py|toml))\n", text):
                steps.append((f"cat > {named[1]} <<'END'\n{text}END\ntoolhost list", ""))
            elif kind == "python":
                steps.append((f"python - <<'END'\n{text}END", ""))
            elif kind in ("console", "sh"):
                commands = (
                    re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M) if kind == "console" else [(text, "")]
                )
                steps += [(line.removeprefix("uv run "), shown) for line, shown in commands if line != "uv run pytest"]
        for command, shown in steps:
            done = subprocess.run(
                ["bash", "-ec", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=env
            )
            expected = ".*".join(map(re.escape, shown.strip().split("...")))
            assert re.fullmatch(expected, done.stdout.strip(), re.S) if shown else done.returncode == 0, (
                command,
                done.stdout,
            )
        return len(steps)

    return follow
