"""`toolhost plugins install NAME`, as far as what the installer is asked. test_packaging runs the real ones."""

import json
from pathlib import Path

import pytest

from toolhost._cli.installing.targets import package_at

GIT = {"url": "https://example.com/r.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
HIDE_OTHER_PACKAGES = """
def only_version_9(every=importlib.metadata.Distribution.discover, **query):
    return (found for found in every(**query) if found.version == "9")

importlib.metadata.Distribution.discover = only_version_9
"""


def wheel_name(folder):
    return f"toolhost_{folder}-9-py3-none-any.whl"


@pytest.fixture
def install_from(write, cli, fake_pip):
    """Install targets where only the core is, with that origin. Give the command's outcome, and what pip was asked."""
    fake_pip("import sys; print(*sys.argv[1:], file=open('asked', 'w'))")
    write("site/sitecustomize.py", Path("site/sitecustomize.py").read_text() + HIDE_OTHER_PACKAGES)

    def install(origin, *targets, package="core"):
        for name in ("core", package):
            write(f"site/toolhost_{name}-9.dist-info/METADATA", f"Name: toolhost-{name}\nVersion: 9\n")
        if origin:
            write(f"site/toolhost_{package}-9.dist-info/direct_url.json", json.dumps(origin))
        done = cli("plugins", "install", *targets)
        return done, Path("asked").read_text().partition(" --constraint")[0] if Path("asked").exists() else None

    return install


@pytest.mark.parametrize("name", ["demo_tools", "demo-tools", "Toolhost_Demo_Tools"])
def test_a_git_origin_gives_the_same_commit(install_from, name):
    _, asked = install_from({**GIT, "subdirectory": "core"}, name)
    assert asked == "install toolhost-demo-tools @ git+https://example.com/r.git@abc#subdirectory=plugins/demo_tools"


def test_the_bundles_origin_serves_too(install_from):
    _, asked = install_from(GIT, "policy[redis]", package="bundle")
    assert asked == "install toolhost-policy[redis] @ git+https://example.com/r.git@abc#subdirectory=plugins/policy"


def test_an_editable_core_gives_an_editable_plugin(install_from, write, tmp_path):
    plugin = write("a clone/plugins/agent/pyproject.toml", "project.version = '9'").parent
    write("agent/pyproject.toml", "")
    origin = {"url": (tmp_path / "a clone/core").as_uri(), "dir_info": {"editable": True}}
    assert install_from(origin, "agent")[1] == f"install --editable {plugin}"


def test_a_wheel_gives_the_one_beside_it(install_from, write, tmp_path):
    wheel = write(f"dist/{wheel_name('agent')}", "")
    origin = {"url": (tmp_path / "dist" / wheel_name("core")).as_uri(), "archive_info": {}}
    assert install_from(origin, "agent")[1] == f"install toolhost-agent @ {wheel.as_uri()}"


@pytest.mark.parametrize(
    "origin", [None, {"url": "file:///gone/core", "dir_info": {}}, {"url": "file:///gone/toolhost_core-9-any.whl"}]
)
def test_an_origin_that_is_unknown_or_gone_asks_for_the_folder(install_from, origin):
    done, asked = install_from(origin, "agent")
    assert "toolhost plugins install CLONE/plugins/agent" in done.stderr
    assert asked is None


def test_a_clone_that_has_moved_on_asks_for_an_upgrade(install_from, write, tmp_path):
    write("clone/plugins/agent/pyproject.toml", "project.version = '10'")
    done, asked = install_from({"url": (tmp_path / "clone/core").as_uri(), "dir_info": {}}, "agent")
    assert "run: toolhost plugins install --upgrade core" in done.stderr
    assert asked is None


@pytest.mark.parametrize(("folder", "is_used"), [("{}/dist", True), ("dist", False), ("https://example.com", False)])
def test_find_links_serves_if_it_names_one_folder_for_sure(install_from, write, tmp_path, monkeypatch, folder, is_used):
    write(f"dist/{wheel_name('core')}", "")
    wheel = write(f"dist/{wheel_name('agent')}", "")
    monkeypatch.setenv("PIP_FIND_LINKS", folder.format(tmp_path))
    assert install_from(None, "agent")[1] == (f"install toolhost-agent @ {wheel.as_uri()}" if is_used else None)


def test_an_upgrade_follows_the_branch_that_the_core_came_from(install_from):
    origin = {**GIT, "vcs_info": {**GIT["vcs_info"], "requested_revision": "stable"}, "subdirectory": "core"}
    _, asked = install_from(origin, "--upgrade", "core")
    assert "--force-reinstall --no-deps toolhost-core @ git+https://example.com/r.git@stable#subdirectory=core" in asked


@pytest.mark.parametrize("name", ["acme", "acme-tools", "git+https://example.com/r.git"])
def test_a_plugin_that_came_from_git_is_never_upgraded_from_an_index(install_from, write, name):
    write("site/acme_tools-9.dist-info/METADATA", "Name: acme-tools\nVersion: 9\n")
    write("site/acme_tools-9.dist-info/entry_points.txt", "[toolhost]\nacme = acme\n")
    write("site/acme_tools-9.dist-info/direct_url.json", json.dumps(GIT))
    _, asked = install_from(None, "--upgrade", name)
    assert "--force-reinstall" in asked
    assert asked.endswith(" git+https://example.com/r.git\n")


def test_an_extra_that_does_not_exist_is_refused(install_from):
    done, asked = install_from(GIT, "store[postgress]")
    assert "store has no extra named postgress; it has postgres" in done.stderr
    assert asked is None


def test_available_lists_what_is_not_installed(install_from, cli):
    rows = {row["name"]: row for row in json.loads(cli("plugins", "available", "--json").stdout)}
    assert rows["store"]["installed"] is False
    assert rows["store"]["extras"] == ["postgres"]


def test_a_command_of_a_missing_plugin_says_what_to_install(cli):
    assert "run: toolhost plugins install mcp_bridge" in cli("serve").stderr


def test_a_table_of_a_missing_plugin_says_what_to_install(cli, write):
    write("toolhost.toml", "[plugins.telemetry]")
    assert "run: toolhost plugins install telemetry" in cli("doctor").stdout


def test_a_version_of_ours_is_never_looked_for(install_from):
    done, asked = install_from(GIT, "toolhost-agent>=2")
    assert "give only its name" in done.stderr
    assert asked is None


@pytest.mark.parametrize("name", ["redis<8", "pytest", "toolhost-travel", "openai>0"])
def test_another_name_goes_to_the_installer(install_from, name):
    assert install_from(None, name)[1] == f"install {name}"


@pytest.mark.parametrize(("name", "meant"), [("polcy", "policy"), ("toolhost-sotre[postgres]", "store")])
def test_a_slip_of_one_of_our_names_is_not_looked_for(install_from, name, meant):
    done, asked = install_from(GIT, name)
    assert f"did you mean {meant}?" in done.stderr
    assert asked is None


def test_an_empty_target_is_not_the_current_folder(install_from, write):
    write("pyproject.toml", "")
    done, asked = install_from(GIT, "")
    assert "'' is not a plugin" in done.stderr
    assert asked is None


@pytest.mark.parametrize(
    ("target", "package"),
    [
        (f"/dist/{wheel_name('order_lab')}", "toolhost-order-lab"),
        ("toolhost-agent @ https://example.com/a.zip", "toolhost-agent"),
        ("git+https://example.com/r.git#subdirectory=plugins/agent", "toolhost-agent"),
        ("git+https://example.com/r.git#subdirectory=plugins/agent_two", None),
        (f"/dist/{wheel_name('agent_two')}", "toolhost-agent-two"),
    ],
)
def test_a_target_says_which_package_it_is(target, package):
    assert package_at(target, {}) == package
