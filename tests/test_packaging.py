"""Installs outside the checkout: `pytest -m packaging`. They need uv, git and a package index."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.packaging
ROOT = Path(__file__).parent.parent
ORDER_TOOLS = {"lookup_order", "calculate_order_total"}
PLUGINS = sorted(path.parent.name for path in ROOT.glob("plugins/*/pyproject.toml"))
EXTRAS = {
    "frameworks": {"agents", "langchain_core", "mcp", "pydantic_ai"},
    "store": {"psycopg", "psycopg_pool"},
    "tool_search": {"numpy"},
}
NEEDS = {"agent": ["store"], "approvals": ["store"], "console": ["approvals", "store"], "mcp_bridge": ["store"]}
IMPORT_EVERY_MODULE = """
import importlib, pkgutil, sys

package = importlib.import_module(sys.argv[1])
for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
    try:
        importlib.import_module(module.name)
    except ModuleNotFoundError as error:
        print(error.name.partition(".")[0])
"""


def run(*command, status=0, **options):
    env = {name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "UV_PYTHON")}
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=env, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr if status else done.stdout


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run("uv", "build", "--all-packages", "--python", sys.executable, "--out-dir", folder, cwd=ROOT)
    return sorted(folder.glob("*.whl"))


def wheel_of(name, wheels):
    return next(wheel for wheel in wheels if wheel.name.startswith(f"toolhost_{name}-"))


def call_then_remove_a_plugin(toolhost):
    def names():
        return {tool["name"] for tool in json.loads(run(toolhost, "list", "--json"))}

    assert (
        json.loads(run(toolhost, "call", "calculate_order_total", "order_id=DEMO-1001", "quantity=3"))["total"] == 7470
    )
    before = names()
    run(toolhost, "plugins", "uninstall", "order_lab", "--yes")
    assert before - names() == ORDER_TOOLS
    assert len(before) == 12
    run(toolhost, "plugins", "install", ROOT / "plugins/order_lab")
    assert names() == before


def wheel(name, version, *requirements):
    path = Path("index", f"{name}-{version}-py3-none-any.whl")
    path.parent.mkdir(exist_ok=True)
    lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {line}" for line in requirements)]
    with zipfile.ZipFile(path, "w") as archive:
        info = f"{name}-{version}.dist-info"
        archive.writestr(f"{info}/METADATA", "\n".join(["Metadata-Version: 2.1", *lines, ""]))
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", f"{info}/METADATA,,\n{info}/WHEEL,,\n{info}/RECORD,,\n")
    return path


def install_only_what_breaks_nothing(programs):
    def install(target, status=0):
        return run(programs / "toolhost", "plugins", "install", target, status=status)

    def version(name):
        return run(programs / "python", "-c", f"import importlib.metadata as m; print(m.version({name!r}))").strip()

    mcp = version("mcp")
    assert "toolhost-mcp-bridge needs mcp" in install(wheel("needs_old_mcp", "1", "mcp<2"), status=1)
    assert version("mcp") == mcp
    assert "No problems" in run(programs / "toolhost", "doctor")

    with pytest.MonkeyPatch.context() as patch:
        Path("a folder").mkdir()
        patch.setenv("TMPDIR", os.path.abspath("a folder"))
        for tool in ("PIP", "UV"):
            patch.setenv(f"{tool}_FIND_LINKS", os.path.abspath("index"))
        patch.setenv("PIP_NO_INDEX", "1")
        patch.setenv("UV_OFFLINE", "1")
        for number in "123":
            wheel("shared_library", number)
        install(wheel("first", "1", "shared_library<2"))
        install(wheel("first", "2", "shared_library>=2,<3"))  # What its old version required does not hold it back.
        assert "first needs shared-library" in install(wheel("second", "1", "shared_library>=3"), status=1)
        wheel("shared_library", "2.5")
        install(wheel("second", "2", "shared_library>2"))
        assert version("shared_library") == "2.5"


def test_wheels_in_a_uv_venv_and_then_the_tutorial(wheels, follow):
    venv = Path("venv").absolute()
    run("uv", "venv", "--python", sys.executable, venv)
    run("uv", "pip", "install", "--python", venv, *wheels, "pytest")
    call_then_remove_a_plugin(venv / "bin/toolhost")
    follow(ROOT / "docs/tutorial.md", venv / "bin")


def test_conflicts_with_uv(wheels):
    venv = Path("venv").absolute()
    run("uv", "venv", "--python", sys.executable, venv)
    run("uv", "pip", "install", "--python", venv, *wheels)
    install_only_what_breaks_nothing(venv / "bin")
    run("uv", "pip", "install", "--python", venv, "mcp<2")
    assert "toolhost-mcp-bridge needs mcp" in run(venv / "bin/toolhost", "doctor", status=1)


def test_a_git_url_in_a_pip_venv():
    # A repository of its own, so that the files as they are now get tested, whatever this checkout's history.
    copy = shutil.copytree(ROOT, Path("copy").absolute(), ignore=shutil.ignore_patterns(".*", "__pycache__"))
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], [*author, "commit", "-m", "Copy"]):
        run("git", *step, cwd=copy)
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", "--no-compile", f"git+{copy.as_uri()}")
    call_then_remove_a_plugin("venv/bin/toolhost")
    install_only_what_breaks_nothing(Path("venv/bin"))


def test_a_uv_tool_environment(monkeypatch):
    monkeypatch.setenv("UV_TOOL_DIR", os.path.abspath("tools"))
    monkeypatch.setenv("UV_TOOL_BIN_DIR", os.path.abspath("bin"))
    run("uv", "tool", "install", "--python", sys.executable, ROOT)
    call_then_remove_a_plugin("bin/toolhost")
    run("bin/toolhost", "plugins", "new", "mine")
    run("bin/toolhost", "plugins", "install", "./mine")
    run("bin/toolhost", "lint")
    assert "mine_count_words" in run("bin/toolhost", "list")


@pytest.mark.parametrize("plugin", PLUGINS)
def test_the_core_and_one_plugin(wheels, plugin):
    venv = Path("venv").absolute()
    wanted = ("core", plugin, *NEEDS.get(plugin, ()))
    run("uv", "venv", "--python", sys.executable, venv)
    run("uv", "pip", "install", "--python", venv, *(wheel_of(name, wheels) for name in wanted))
    assert "No problems" in run(venv / "bin/toolhost", "doctor")
    # A library that a plugin imports only when it is needed must be among its requirements too.
    missing = run(venv / "bin/python", "-c", IMPORT_EVERY_MODULE, f"toolhost_{plugin}").split()
    assert set(missing) <= EXTRAS.get(plugin, set())


def test_each_plugin_removed_in_turn(wheels):
    venv = Path("venv").absolute()
    toolhost = venv / "bin/toolhost"
    run("uv", "venv", "--python", sys.executable, venv)
    for plugin in (name for name in PLUGINS if name != "order_lab"):
        run("uv", "pip", "install", "--python", venv, *wheels)
        run(toolhost, "plugins", "uninstall", plugin, "--yes")
        assert "shipped" in run(toolhost, "call", "lookup_order", "order_id=DEMO-1001")
        if plugin == "approvals":
            assert "needs toolhost_approvals, which is not installed" in run(toolhost, "console", status=1)
        Path("needs.toml").write_text(f'require = ["{plugin}"]')
        refusal = run(toolhost, "--config", "needs.toml", "call", "lookup_order", "order_id=DEMO-1001", status=3)
        assert f"{plugin} is not installed; run: toolhost plugins install" in refusal


def test_the_cores_tests_pass_with_no_plugin_installed(wheels):
    venv = Path("venv").absolute()
    run("uv", "venv", "--python", sys.executable, venv)
    for_tests = ["pytest", "pytest-xdist", "hypothesis", "hypothesis-jsonschema", "pandas", "anyio"]
    run("uv", "pip", "install", "--python", venv, wheel_of("core", wheels), *for_tests)
    assert " passed" in run(venv / "bin/pytest", "-p", "no:cacheprovider", "-n", "0", ROOT / "core/tests")
