"""Installs outside the checkout: `pytest -m packaging`. They need uv, git and a package index."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

pytestmark = pytest.mark.packaging
ROOT = Path(__file__).parent.parent
ORDER_TOOLS = {"lookup_order", "calculate_order_total"}
PLUGINS = sorted(path.parent.name for path in ROOT.glob("plugins/*/pyproject.toml"))
AUTHOR = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
EXTRAS = {
    "frameworks": {"agents", "langchain_core", "pydantic_ai", "toolhost_mcp_bridge"},
    "store": {"psycopg", "psycopg_pool"},
    "tool_search": {"numpy"},
}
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


def repository():
    # A repository of its own, so that the files as they are now get tested, whatever this checkout's history.
    copy = shutil.copytree(ROOT, Path("copy").absolute(), ignore=shutil.ignore_patterns(".*", "__pycache__"))
    for step in (["init"], ["add", "."], [*AUTHOR, "commit", "-m", "Copy"]):
        run("git", *step, cwd=copy)
    return copy


@pytest.fixture
def asked(monkeypatch):
    """Give a function that points the installers at an empty index on loopback, and lists what it is asked."""
    paths = []

    class Index(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_error(404)

    def listen():
        # As an extra index, it hears of every name that the real one does.
        for name in ("PIP_EXTRA_INDEX_URL", "UV_INDEX"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}/simple")
        return paths

    with HTTPServer(("127.0.0.1", 0), Index) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield listen
        server.shutdown()


def core_alone(installer, *arguments):
    venv = Path("venv").absolute()
    run("uv", "venv", "--python", sys.executable, *(["--seed"] if installer == "pip" else []), venv)
    command = [venv / "bin/pip", "install"] if installer == "pip" else ["uv", "pip", "install", "--python", venv]
    run(*command, *arguments)
    return venv / "bin/toolhost"


def origin_of(name):
    return json.loads(next(Path("venv").glob(f"lib/*/site-packages/toolhost_{name}-*/direct_url.json")).read_bytes())


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize("origin", ["wheels", "clone", "editable", "git"])
def test_a_plugin_comes_with_its_siblings_from_where_the_core_did(request, asked, origin, installer):
    if origin == "wheels":
        toolhost = core_alone(installer, wheel_of("core", request.getfixturevalue("wheels")))
    elif origin == "git":
        copy = repository()
        toolhost = core_alone(installer, f"git+{copy.as_uri()}#subdirectory=core")
        run("git", "rm", "-rq", "plugins", cwd=copy)
        run("git", *AUTHOR, "commit", "-m", "Move on", cwd=copy)
    else:
        toolhost = core_alone(installer, *(["--editable"] if origin == "editable" else []), ROOT / "core")
    assert "run: toolhost plugins install providers" in run(toolhost, "export", status=2)
    assert "run: toolhost plugins install devkit" in run(toolhost, "lint", status=2)
    core, paths = origin_of("core"), asked()

    assert "Installed devkit, providers." in run(toolhost, "plugins", "install", "devkit")
    assert run(toolhost, "export") == "[]\n"
    run(toolhost, "lint")
    assert [path for path in paths if re.search("toolhost|devkit|providers", path)] == []
    assert origin_of("core") == core
    assert origin_of("providers").get("dir_info") == core.get("dir_info")
    assert origin_of("providers").get("vcs_info", {}).get("commit_id") == core.get("vcs_info", {}).get("commit_id")


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_no_index_is_asked_when_the_cores_origin_is_gone(wheels, asked, installer):
    toolhost = core_alone(installer, shutil.copy(wheel_of("core", wheels), "."))
    paths = asked()
    for target in (
        "providers",
        "toolhost-providers",
        wheel_of("devkit", wheels),
        wheel("x", "1", "toolhost-providers"),
    ):
        assert "CLONE/plugins/providers" in run(toolhost, "plugins", "install", target, status=1)
    run(toolhost, "plugins", "install", ROOT / "plugins/providers", wheel_of("devkit", wheels))
    run(toolhost, "lint")
    assert "/simple/hatchling/" in paths
    assert [path for path in paths if re.search("toolhost|devkit|providers", path)] == []


def test_a_git_url_in_a_pip_venv():
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", "--no-compile", f"git+{repository().as_uri()}")
    call_then_remove_a_plugin("venv/bin/toolhost")
    run("venv/bin/toolhost", "plugins", "uninstall", "devkit", "--yes")
    run("venv/bin/toolhost", "plugins", "install", "devkit")  # pip's clone is gone, so the bundle tells where it was.
    run("venv/bin/toolhost", "lint")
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
    run("uv", "venv", "--python", sys.executable, venv)
    run("uv", "pip", "install", "--python", venv, wheel_of("core", wheels))
    run(venv / "bin/toolhost", "plugins", "install", plugin)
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


def test_the_cores_tests_pass_with_no_plugin_but_its_parts(wheels):
    venv = Path("venv").absolute()
    run("uv", "venv", "--python", sys.executable, venv)
    for_tests = ["pytest", "pytest-xdist", "hypothesis", "hypothesis-jsonschema", "pandas", "anyio"]
    packages = [wheel_of(name, wheels) for name in ("core", "providers", "isolation")]
    run("uv", "pip", "install", "--python", venv, *packages, *for_tests)
    assert " passed" in run(venv / "bin/pytest", "-p", "no:cacheprovider", "-n", "0", ROOT / "core/tests")
