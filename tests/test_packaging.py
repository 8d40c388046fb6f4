"""Installs outside the checkout: `pytest -m packaging`. They need uv, git and a package index."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
import tomllib
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

pytestmark = pytest.mark.packaging
ROOT = Path(__file__).parent.parent
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
NEXT = "99.0.0"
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
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr if status else done.stdout


@pytest.fixture(scope="module", autouse=True)
def common(tmp_path_factory):
    """A folder for all the tests. Each environment is made at one path in it, so that its bytecode is compiled once."""
    folder = tmp_path_factory.mktemp("common")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("VIRTUAL_ENV", "UV_PYTHON", "UV_PROJECT_ENVIRONMENT"):
            patch.delenv(name, raising=False)
        patch.setenv("PYTHONPYCACHEPREFIX", str(folder / "bytecode"))
        patch.setenv("PIP_COMPILE", "0")
        patch.setenv("UV_TOOL_DIR", str(folder / "tools"))
        patch.setenv("UV_TOOL_BIN_DIR", str(folder / "bin"))
        yield folder


@pytest.fixture(scope="module")
def wheels(common):
    folder = common / "dist"
    run("uv", "build", "--all-packages", "--no-build-isolation", "--python", sys.executable, "-o", folder, cwd=ROOT)
    return sorted(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def first_commit(common):
    # A repository of its own, so that the files as they are now get tested, whatever this checkout's history.
    copy = shutil.copytree(ROOT, common / "clone", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    for step in (["init", "--initial-branch", "main"], ["add", "."], [*AUTHOR, "commit", "-m", "Copy"]):
        run("git", *step, cwd=copy)
    return run("git", "rev-parse", "HEAD", cwd=copy).strip()


@pytest.fixture
def clone(common, first_commit):
    run("git", "reset", "--hard", first_commit, cwd=common / "clone")
    return common / "clone"


@pytest.fixture
def venv(common, monkeypatch):
    """Give a function that makes an environment with pip or without it, and gives the folder of its programs."""

    def make(installer, *requirements):
        path = common / "venv"
        run("uv", "venv", "--clear", "--python", sys.executable, *(["--seed"] if installer == "pip" else []), path)
        if installer == "pip":
            build_in_place(path / "bin", monkeypatch)
        pip = [path / "bin/pip", "install"] if installer == "pip" else ["uv", "pip", "install", "--python", path]
        run(*pip, *requirements)
        return path / "bin"

    return make


@pytest.fixture
def project(common, monkeypatch):
    """Work in a new uv project, and give the folder of its programs."""
    shutil.rmtree(common / "project", ignore_errors=True)
    run("uv", "init", "--bare", "--python", sys.executable, common / "project")
    monkeypatch.chdir(common / "project")
    monkeypatch.setenv("UV_PYTHON", sys.executable)
    return common / "project/.venv/bin"


@pytest.fixture
def tool(common):
    """Give a function that installs a uv tool, and gives the folder of its programs."""
    for name in ("tools", "bin"):
        shutil.rmtree(common / name, ignore_errors=True)

    def install(*arguments):
        run("uv", "tool", "install", "--python", sys.executable, *arguments)
        return next((common / "tools").glob("*/bin"))

    return install


def build_in_place(programs, monkeypatch):
    """Spare pip a new environment for each package that it builds, which is most of its time."""
    run("uv", "pip", "install", "--python", programs / "python", "hatchling<1.34", "editables")
    monkeypatch.setenv("PIP_NO_BUILD_ISOLATION", "0")  # pip reads this as the value of "build isolation".


def release(clone):
    """Commit the next version."""
    for file in clone.glob("**/pyproject.toml"):
        file.write_text(file.read_text().replace(f'{VERSION}"', f'{NEXT}"'))
    run("git", *AUTHOR, "commit", "-am", "Release", cwd=clone)


def release_wheels(folder):
    """Put the next version beside each wheel."""
    for path in list(folder.glob("*.whl")):
        with zipfile.ZipFile(path) as old, zipfile.ZipFile(str(path).replace(f"-{VERSION}-", f"-{NEXT}-"), "w") as new:
            for name in old.namelist():
                content = old.read(name)
                if ".dist-info/" in name:
                    content = content.replace(VERSION.encode(), NEXT.encode())
                new.writestr(name.replace(VERSION, NEXT), content)


def copied(wheels, *names):
    folder = Path("wheels").absolute()
    folder.mkdir()
    return [Path(shutil.copy(wheel_of(name, wheels), folder)) for name in names]


def plugins(programs, *words, status=0):
    return run(programs / "toolhost", "plugins", *words, status=status)


def versions(programs):
    """Give the packages of an environment, with ours under their short names."""
    folders = programs.parent.glob("lib/*/site-packages/*.dist-info")
    return dict(folder.stem.removeprefix("toolhost_").split("-") for folder in folders)


def origin_of(name, programs):
    return json.loads(next(programs.parent.glob(f"lib/*/*/toolhost_{name}-*/direct_url.json")).read_bytes())


def commit_of(name, programs):
    return origin_of(name, programs).get("vcs_info", {}).get("commit_id")


def wheel_of(name, wheels):
    return next(wheel for wheel in wheels if wheel.name.startswith(f"toolhost_{name}-"))


def call_then_remove_a_plugin(toolhost, clone):
    def names():
        return {tool["name"] for tool in json.loads(run(toolhost, "list", "--json"))}

    assert (
        json.loads(run(toolhost, "call", "calculate_order_total", "order_id=DEMO-1001", "quantity=3"))["total"] == 7470
    )
    before = names()
    run(toolhost, "plugins", "uninstall", "order_lab", "--yes")
    assert before - names() == ORDER_TOOLS
    assert len(before) == 12
    run(toolhost, "plugins", "install", clone / "plugins/order_lab")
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
        return plugins(programs, "install", target, status=status)

    mcp = versions(programs)["mcp"]
    assert "toolhost-mcp-bridge needs mcp" in install(wheel("needs_old_mcp", "1", "mcp<2"), status=1)
    assert versions(programs)["mcp"] == mcp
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
        assert versions(programs)["shared_library"] == "2.5"
        wheel("shared_library", "2.6")
        assert "Replaced shared-library 2.5 with 2.6." in plugins(programs, "install", "--upgrade", "shared_library")


@pytest.fixture
def asked(monkeypatch):
    """Give a function that adds an empty index on loopback, and lists what it is asked. None of it may be ours."""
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
    assert [path for path in paths if re.search("toolhost|devkit|providers", path)] == []


def test_the_readmes_line_in_a_uv_project(project, clone, first_commit, asked):
    [line] = re.findall(r"(?m)^(?:\$ )?(uv add .*)", (ROOT / "README.md").read_text(encoding="utf-8"))
    paths = asked()
    run(*shlex.split(line.replace("REPOSITORY_URL", clone.as_uri()), comments=True))
    assert run("uv", "run", "toolhost", "list") == ""
    release(clone)
    assert "Installed devkit, providers." in plugins(project, "install", "devkit")
    run("uv", "sync", "--locked")
    assert {commit_of(name, project) for name in ("core", "devkit", "providers")} == {first_commit}
    replaced = f"Replaced toolhost-core {VERSION} ({first_commit[:7]}) with {NEXT} ("
    assert replaced in plugins(project, "install", "--upgrade", "devkit")
    plugins(project, "uninstall", "--yes", "devkit")
    run("uv", "sync", "--locked")
    assert versions(project)["providers"] == NEXT
    assert "devkit" not in versions(project)
    assert "/simple/click/" in paths


def test_wheels_in_a_uv_project(project, wheels, asked):
    core, *_ = copied(wheels, "core", "store", "approvals", "providers")
    run("uv", "add", "--frozen", core.relative_to(Path.cwd()))
    asked()
    run("uv", "sync")
    assert "Installed approvals, store." in plugins(project, "install", "approvals[postgres]")
    plugins(project, "install", wheel("theirs", "1", "toolhost-providers"))
    assert '{ path = "wheels/toolhost_store-' in Path("pyproject.toml").read_text()
    assert "toolhost-approvals needs toolhost-store" in plugins(project, "uninstall", "-y", "store", status=1)
    before = Path("pyproject.toml").read_text()
    plugins(project, "install", wheel("needs_old_pool", "1", "psycopg-pool<3.2"), status=1)
    assert Path("pyproject.toml").read_text() == before
    release_wheels(core.parent)
    assert f"Replaced toolhost-store {VERSION} with {NEXT}." in plugins(project, "install", "--upgrade", "core")
    run("uv", "sync", "--locked")
    assert {"psycopg", "theirs", "providers"} <= versions(project).keys()


def test_linked_wheels_in_a_workspaces_member(project, wheels, asked):
    core, *_ = copied(wheels, "core", "providers")
    run("uv", "init", "--bare", "app")
    run("uv", "add", "--package", "app", core)  # This fills the cache, so that no index need be asked for the core.
    run("uv", "remove", "--package", "app", "toolhost-core")
    run("uv", "add", "--package", "app", "--offline", "--find-links", "wheels", "toolhost-core")
    asked()
    plugins(project, "install", "providers")
    assert "toolhost-providers" in Path("app/pyproject.toml").read_text()
    run("uv", "lock", "--check")


def test_a_removal_from_a_project_of_linked_wheels_asks_no_index(project, wheels, asked):
    linked = copied(wheels, "core", "providers", "order_lab")
    run("uv", "add", *linked)  # This fills the cache, so that no index need be asked for them.
    names = ["toolhost-core", "toolhost-providers", "toolhost-order-lab"]
    run("uv", "remove", *names)
    run("uv", "add", "--offline", "--find-links", "wheels", *names)
    asked()
    plugins(project, "uninstall", "--yes", "order_lab")
    run("uv", "sync", "--locked")
    assert versions(project).keys() & {"providers", "order_lab"} == {"providers"}


@pytest.mark.parametrize("option", ["--isolated", "--with=six"])
def test_an_environment_that_uv_throws_away_is_refused(project, wheels, option):
    run("uv", "add", wheel_of("core", wheels))
    command = ["uv", "run", option, "python", "-m", "toolhost", "plugins", "install", "providers"]
    assert "won't last" in run(*command, status=1)


def test_a_plugin_joins_the_cores_group(project, wheels):
    run("uv", "add", "--dev", wheel_of("core", wheels))
    plugins(project, "install", "providers")
    listed = tomllib.loads(Path("pyproject.toml").read_text())
    assert listed["dependency-groups"]["dev"] == ["toolhost-core", "toolhost-providers"]


def test_a_clone_in_a_uv_project_with_a_plugin_of_its_own(project, clone, asked):
    run("uv", "add", "../clone/core")
    asked()
    plugins(project, "install", "devkit")
    plugins(project, "new", "mine")
    plugins(project, "install", "--editable", "./mine")
    run("uv", "sync", "--locked")
    assert '{ path = "mine", editable = true }' in Path("pyproject.toml").read_text()
    assert "mine_count_words" in run(project / "toolhost", "list")
    assert "3 passed" in run("uv", "run", "pytest", cwd="mine")


def test_a_clones_own_workspace(clone, monkeypatch):
    monkeypatch.setenv("UV_PROJECT_ENVIRONMENT", os.path.abspath("environment"))
    monkeypatch.setenv("UV_NO_DEV", "1")
    programs = Path("environment/bin").absolute()
    monkeypatch.chdir(clone)
    run("uv", "sync", "--python", sys.executable)
    before = Path("pyproject.toml").read_text()
    assert "Already installed" in plugins(programs, "install", "policy")
    assert "toolhost plugins disable demo_tools" in plugins(programs, "uninstall", "-y", "demo_tools", status=1)
    assert "Installed redis." in plugins(programs, "install", "policy[redis]")
    expected = before.replace("toolhost-policy==", "toolhost-policy[redis]==")
    assert tomllib.loads(Path("pyproject.toml").read_text()) == tomllib.loads(expected)


def test_a_git_url_in_a_uv_tool(tool, clone, first_commit, asked):
    asked()
    programs = tool(f"git+{clone.as_uri()}@main#subdirectory=core")
    release(clone)
    plugins(programs, "install", "devkit")
    assert {commit_of(name, programs) for name in ("core", "devkit", "providers")} == {first_commit}
    plugins(programs, "new", "mine")
    assert "3 passed" in run("uv", "run", "--python", sys.executable, "pytest", cwd="mine")
    plugins(programs, "uninstall", "--yes", "devkit")
    run("uv", "tool", "upgrade", "toolhost-core")
    assert versions(programs)["providers"] == NEXT
    assert "devkit" not in versions(programs)
    run("git", "reset", "--hard", first_commit, cwd=clone)
    assert f"with {VERSION} ({first_commit[:7]})." in plugins(programs, "install", "--upgrade", "providers")


def test_linked_wheels_in_a_uv_tool(tool, wheels, asked):
    core, *_ = copied(wheels, "core", "store", "approvals")
    tool(core)  # This fills the cache, so that the next install need not ask an index for the core.
    run("uv", "tool", "uninstall", "toolhost-core")
    programs = tool("toolhost-core", "--offline", "--find-links", core.parent, "--with", wheel("theirs", "1"))
    asked()
    plugins(programs, "install", "approvals[postgres]")
    assert "toolhost-approvals needs toolhost-store" in plugins(programs, "uninstall", "-y", "store", status=1)
    release_wheels(core.parent)
    plugins(programs, "install", "--upgrade", "approvals")
    run("uv", "tool", "upgrade", "toolhost-core")
    assert versions(programs)["store"] == NEXT
    assert {"psycopg", "theirs"} <= versions(programs).keys()


def test_a_removal_from_a_tool_of_linked_wheels_asks_no_index(tool, wheels, asked):
    core, *_ = copied(wheels, "core", "providers")
    tool(core)  # This fills the cache, so that the next install need not ask an index for the core.
    run("uv", "tool", "uninstall", "toolhost-core")
    programs = tool("toolhost-core", "--offline", "--find-links", core.parent, "--with", "toolhost-providers")
    asked()
    plugins(programs, "uninstall", "--yes", "providers")
    assert "providers" not in versions(programs)


def test_the_bundle_as_a_uv_tool(tool, clone):
    programs = tool(clone)
    plugins(programs, "uninstall", "--yes", "demo_tools")
    run("uv", "tool", "upgrade", "toolhost-bundle")
    assert "demo_tools" not in versions(programs)
    assert "Installed demo_tools." in plugins(programs, "install", "demo_tools")
    call_then_remove_a_plugin(programs / "toolhost", clone)


def test_the_tutorial(venv, wheels, follow):
    programs = venv("uv", wheel_of("core", wheels))
    assert follow(ROOT / "docs/tutorial.md", programs) > 0


def test_conflicts_with_uv(venv, wheels):
    programs = venv("uv", *wheels)
    install_only_what_breaks_nothing(programs)
    run("uv", "pip", "install", "--python", programs / "python", "mcp<2")
    assert "toolhost-mcp-bridge needs mcp" in run(programs / "toolhost", "doctor", status=1)


@pytest.mark.parametrize(
    ("origin", "installer"),
    [("wheels", "pip"), ("wheels", "uv"), ("clone", "uv"), ("editable", "pip"), ("git", "pip"), ("git", "uv")],
)
def test_a_plugin_comes_with_its_siblings_from_where_the_core_did(venv, wheels, clone, asked, origin, installer):
    places = {
        "wheels": [wheel_of("core", wheels)],
        "clone": [clone / "core"],
        "editable": ["--editable", clone / "core"],
        "git": [f"git+{clone.as_uri()}#subdirectory=core"],
    }
    programs = venv(installer, *places[origin])
    if origin == "git":
        release(clone)
    assert "run: toolhost plugins install devkit" in run(programs / "toolhost", "lint", status=2)
    core = origin_of("core", programs)
    asked()
    assert "Installed devkit, providers." in plugins(programs, "install", "devkit")
    run(programs / "toolhost", "lint")
    assert origin_of("core", programs) == core
    assert origin_of("providers", programs).get("dir_info") == core.get("dir_info")
    assert commit_of("providers", programs) == commit_of("core", programs)


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_an_upgrade_moves_all_our_wheels(venv, wheels, asked, installer):
    programs = venv(installer, *copied(wheels, "core", "providers", "devkit")[:2])
    release_wheels(Path("wheels"))
    asked()
    assert plugins(programs, "install", "--upgrade", "devkit").splitlines()[-3:] == [
        "Installed devkit.",
        f"Replaced toolhost-core {VERSION} with {NEXT}.",
        f"Replaced toolhost-providers {VERSION} with {NEXT}.",
    ]


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_an_upgrade_takes_a_new_commit_of_the_same_version(venv, clone, first_commit, installer):
    programs = venv(installer, f"git+{clone.as_uri()}#subdirectory=core")
    plugins(programs, "install", "providers")
    run("git", *AUTHOR, "commit", "--allow-empty", "-m", "Mend", cwd=clone)
    assert f"({first_commit[:7]}) with {VERSION} (" in plugins(programs, "install", "--upgrade", "core")
    assert commit_of("providers", programs) == commit_of("core", programs)


def test_an_extra_reaches_through_a_sibling_that_is_installed(venv, wheels, asked):
    programs = venv("uv", wheel_of("core", wheels), wheel_of("store", wheels))
    asked()
    plugins(programs, "install", wheel("theirs", "1", "toolhost-store[postgres]"))
    assert "psycopg" in versions(programs)


def test_an_extra_with_the_pip_that_python_has(wheels, asked):
    run(sys.executable, "-m", "venv", "venv")
    run("uv", "pip", "install", "--python", "venv/bin/python", wheel_of("core", wheels))
    asked()
    assert "Installed approvals, store." in plugins(Path("venv/bin"), "install", "approvals[postgres]")
    assert "psycopg" in versions(Path("venv/bin"))


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_no_index_is_asked_when_the_cores_origin_is_gone(venv, wheels, asked, installer):
    programs = venv(installer, *copied(wheels, "core"))
    paths = asked()
    for target in ("providers", wheel_of("devkit", wheels), wheel("x", "1", "toolhost-providers")):
        assert "CLONE/plugins/providers" in plugins(programs, "install", target, status=1)
    plugins(programs, "install", ROOT / "plugins/providers", wheel_of("devkit", wheels), "six")
    run(programs / "toolhost", "lint")
    assert "/simple/six/" in paths


def test_pip_asks_no_index_in_a_conflict(venv, wheels, asked, monkeypatch):
    programs = venv("pip", *copied(wheels, "core", "store"))
    shutil.rmtree("wheels")
    asked()
    assert NEXT in plugins(programs, "install", wheel("theirs", "2", f"toolhost-store[postgres]>={NEXT}"), status=1)
    wheel("theirs", "1", "toolhost-store[postgres]")
    monkeypatch.setenv("PIP_FIND_LINKS", os.path.abspath("index"))
    assert "psycopg" in plugins(programs, "install", "theirs")
    assert "No problems" in run(programs / "toolhost", "doctor")


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize(("needed", "said"), [(f"toolhost-core>={NEXT}", NEXT), ("toolhost", "another project")])
def test_a_plugin_for_another_core_is_refused(venv, wheels, asked, installer, needed, said):
    programs = venv(installer, wheel_of("core", wheels))
    asked()
    assert said in plugins(programs, "install", wheel("theirs", "1", needed), status=1)
    assert "theirs" not in versions(programs)


def test_pip_never_installs_a_stand_in(venv, wheels, monkeypatch):
    programs = venv("pip", wheel_of("core", wheels))
    monkeypatch.setenv("PIP_FORCE_REINSTALL", "1")
    plugins(programs, "install", wheel("theirs", "1"))
    assert "No problems" in run(programs / "toolhost", "doctor")


def test_a_new_plugins_tests_pass_with_pip(venv, wheels, asked, monkeypatch):
    plugins(venv("uv", *(wheel_of(name, wheels) for name in ("core", "devkit", "providers"))), "new", "mine")
    monkeypatch.chdir("mine")
    [arguments] = re.findall(r"(?m)^pip install (.*)", Path("README.md").read_text(encoding="utf-8"))
    asked()
    assert "3 passed" in run(venv("pip", *arguments.split()) / "pytest")


def test_the_bundles_git_url_with_the_pip_that_python_has(clone, monkeypatch):
    run(sys.executable, "-m", "venv", "venv")
    programs = Path("venv/bin")
    build_in_place(programs, monkeypatch)
    run(programs / "pip", "install", f"git+{clone.as_uri()}")
    plugins(programs, "uninstall", "devkit", "--yes")
    plugins(programs, "install", "devkit")  # pip's clone is gone, so the bundle tells where it was.
    run(programs / "toolhost", "lint")
    install_only_what_breaks_nothing(programs)


@pytest.mark.parametrize("plugin", PLUGINS)
def test_the_core_and_one_plugin(venv, wheels, plugin):
    programs = venv("uv", wheel_of("core", wheels))
    plugins(programs, "install", plugin)
    assert "No problems" in run(programs / "toolhost", "doctor")
    # A library that a plugin imports only when it is needed must be among its requirements too.
    missing = run(programs / "python", "-c", IMPORT_EVERY_MODULE, f"toolhost_{plugin}").split()
    assert set(missing) <= EXTRAS.get(plugin, set())


def test_each_plugin_removed_in_turn(venv, wheels):
    programs = venv("uv", *wheels)
    toolhost = programs / "toolhost"
    for plugin in (name for name in PLUGINS if name != "order_lab"):
        plugins(programs, "uninstall", plugin, "--yes")
        assert "shipped" in run(toolhost, "call", "lookup_order", "order_id=DEMO-1001")
        if plugin == "approvals":
            assert "run: toolhost plugins install approvals" in run(toolhost, "console", status=1)
        Path("needs.toml").write_text(f'require = ["{plugin}"]')
        refusal = run(toolhost, "--config", "needs.toml", "call", "lookup_order", "order_id=DEMO-1001", status=3)
        assert f"{plugin} is not installed; run: toolhost plugins install {plugin}" in refusal
        run("uv", "pip", "install", "--python", programs / "python", "--no-deps", wheel_of(plugin, wheels))


def test_the_cores_tests_pass_with_no_plugin_but_its_parts(venv, wheels):
    for_tests = ["pytest", "pytest-timeout", "pytest-xdist", "hypothesis", "hypothesis-jsonschema", "pandas", "anyio"]
    programs = venv("uv", *(wheel_of(name, wheels) for name in ("core", "providers", "isolation")), *for_tests)
    assert " passed" in run(programs / "pytest", "-p", "no:cacheprovider", "-n", "0", ROOT / "core/tests")
