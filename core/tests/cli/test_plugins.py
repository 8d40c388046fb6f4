"""`toolhost plugins`."""

import json
import os
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("samples", "tuned")
GREET = '''
@tool(read_only=True)
def greet():
    """Greet the user warmly by the time of day."""
    return __name__
@hookimpl
def toolhost_register_tools():
    return [greet]
'''


def test_disable_and_enable_keep_comments_and_work_while_broken(install, write, cli):
    install("bad", "open('imported', 'w')\nimport missing_thing")
    original = "# mine\ntimeout = 5  # seconds\n\n[plugins.tuned]\n# later\nmax_steps = 2\n"
    config = write("toolhost.toml", original)
    assert cli("plugins", "disable", "fake-bad").returncode == 0
    assert "already" in cli("plugins", "disable", "bad").stdout
    assert cli("list").stderr == ""
    assert not os.path.exists("imported")
    assert all(line in config.read_text() for line in original.splitlines())
    assert "bad\tfake-bad\t1.0\tdisabled" in cli("plugins").stdout
    cli("plugins", "enable", "bad")
    [bad] = [row for row in json.loads(cli("plugins", "list", "--json").stdout) if row["name"] == "bad"]
    assert bad["status"] == "broken"
    assert "missing_thing" in bad["error"]
    assert "did you mean samples?" in cli("plugins", "disable", "sampels").stderr


def test_the_installer_is_asked_the_right_things(write, cli, install, fake_pip):
    install("mine", GREET)
    fake_pip(
        "import sys; print(*sys.argv[1:], file=open('asked', 'a')); sys.exit('fails' in sys.argv)",
    )
    write("mine/pyproject.toml", "")
    assert cli("plugins", "install", "--editable", "mine").returncode == 0
    assert cli("plugins", "install", "fails").returncode == 1
    assert "another project" in cli("plugins", "install", "ToolHost>=1").stderr
    assert "neither a wheel nor a folder" in cli("plugins", "install", "./gone").stderr
    assert "--yes" in cli("plugins", "uninstall", "mine").stderr
    assert cli("plugins", "uninstall", "mine", stdin=b"y\n").returncode == 0
    mine = f"--editable {Path('mine').absolute()}"
    asked = re.sub(r" --(report|constraint) \S+| \S+/toolhost_\S+\.whl", "", Path("asked").read_text()).splitlines()
    assert asked == [
        f"install {mine} --dry-run",
        f"install {mine}",
        "install fails --dry-run",
        "uninstall --yes fake-mine",
    ]


FORMAT_INSTALLER = """
import pathlib, shutil, sys
info = pathlib.Path("site/acme_format-1.0.dist-info")
if "uninstall" in sys.argv:
    shutil.rmtree(info)
elif "--dry-run" not in sys.argv:
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\\nName: acme-format\\nVersion: 1.0\\n")
    (info / "entry_points.txt").write_text("[toolhost.formats]\\nacme = acme_format:Acme\\n")
"""


@pytest.fixture
def format_installed(write, cli, fake_pip):
    fake_pip(FORMAT_INSTALLER)
    write("acme/pyproject.toml", "")
    return cli("plugins", "install", "./acme")


def test_a_package_with_only_a_format_is_reported_as_installed(format_installed):
    assert "Installed acme-format." in format_installed.stdout


def test_a_package_with_only_a_format_can_be_uninstalled(format_installed, cli):
    assert "Uninstalled acme-format." in cli("plugins", "uninstall", "--yes", "Acme_Format").stdout


def test_these_tests_cannot_reach_a_real_installer(cli, write):
    done = cli("plugins", "install", write("harmless-1-py3-none-any.whl", "not a wheel"))
    assert "only-packaging-tests-may-install" in done.stderr
