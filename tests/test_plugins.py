"""Discovery, configuration, `toolhost plugins` and `doctor`."""

import json
import os
import re
from pathlib import Path

import pytest

from toolhost import ConfigError, Host
from toolhost.testing import check_plugin

ROOT = Path(__file__).parent.parent
GREET = '''
@tool(read_only=True)
def greet():
    """Greet the user warmly by the time of day."""
    return __name__
@hookimpl
def toolhost_register_tools():
    return [greet]
'''


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import missing_thing", "No module named 'missing_thing'"),
        ("raise SystemExit(1)", "SystemExit"),
        ("def f(:", "SyntaxError"),
        ("@hookimpl\ndef toolhost_register_tool(): ...", "did you mean toolhost_register_tools?"),
        ("@hookimpl\ndef toolhost_register_tools(setings): ...", "setings"),
        ("def toolhost_register_tools(): ...", "needs the @hookimpl"),
        ("@hookimpl\nasync def toolhost_before_call(): ...", "not async"),
        ("@hookimpl\ndef toolhost_register_tools(): return [len]", "must return a list of Tools"),
    ],
)
def test_a_broken_plugin_is_skipped_with_a_warning(install, caplog, source, cause):
    install("bad", source)
    assert "lookup_order" in Host.from_plugins().tools
    assert "plugin bad was skipped" in caplog.text
    assert cause in caplog.text
    with pytest.raises(AssertionError, match="bad is broken"):
        check_plugin("bad")


def test_one_unusable_tool_harms_only_itself(install, caplog):
    install(
        "mixed",
        GREET.replace("[greet]", "[greet, greet.replace(name='a.b'), greet.replace(name='late', schema={'type': 1})]"),
    )
    host = Host.from_plugins(allow=["greet", "late"])
    assert [definition["name"] for definition in host.tool_definitions("mcp")] == ["greet"]
    assert host.dispatch("late").error.code == "internal_error"
    assert ("'a.b' is unusable" in caplog.text, "'late' is unusable" in caplog.text) == (True, True)


def test_a_clash_prefers_neither_and_says_how_to_settle_it(install, write, caplog):
    install("one", GREET)
    install("two", GREET)
    host = Host.from_plugins()
    assert "greet" not in host.tools
    message = host.dispatch("greet").error.message
    assert message.startswith("one and two both offer greet")
    assert message in caplog.text
    write("toolhost.toml", re.search(r"deny = \[.*?\]", message)[0])
    assert Host.from_plugins().dispatch("greet").value == "fake_one"


def test_a_plugin_gets_its_own_settings_and_paths(install, write, monkeypatch):
    install(
        "mine",
        """
        from pydantic import BaseModel
        class Mine(BaseModel):
            file: str
        @hookimpl
        def toolhost_register_tools(settings):
            return [Tool("where", "", lambda: settings.path(settings.parse(Mine).file), read_only=True)]
        """,
    )
    config = write("conf/a.toml", 'log = "logs/a.log"\n[plugins.mine]\nfile = "data.db"')
    monkeypatch.setenv("TOOLHOST_CONFIG", str(config))
    host = Host.from_plugins()
    assert host.dispatch("where").value == str(config.parent / "data.db")
    assert (host.log_path, host.settings("mine")) == (config.parent / "logs/a.log", {"file": "data.db"})
    monkeypatch.setenv("TOOLHOST_LOG", "other.log")
    assert Host.from_plugins().log_path == Path("other.log").absolute()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("alow = []", "alow is not accepted; did you mean allow?"),
        ('allow = "get_*"', "allow must be a list"),
        ('timeout = "30"', "timeout must be a number greater than 0"),
        ("timeout = true", "timeout must be a number"),
        ("timeout = inf", "timeout must be a finite number"),
        ("allow = [", "not valid TOML"),
        ('log = "C:\\Users"', "single quotes"),
        ("[plugins.agent]\nmodle = 'a'", "[plugins.agent]: modle is not accepted; did you mean model?"),
    ],
)
def test_a_wrong_configuration_names_the_key(write, text, words):
    write("toolhost.toml", text)
    with pytest.raises(ConfigError, match=re.escape(words)):
        Host.from_plugins()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1251", "utf-16-le", "utf-32"])
def test_a_configuration_as_windows_saves_it(encoding):
    Path("toolhost.toml").write_text('# Заказы\n\nallow = ["lookup_*"]\n', encoding=encoding, newline="\r\n")
    if encoding in ("utf-8-sig", "utf-16"):
        assert list(Host.from_plugins().tools) == ["lookup_order"]
    else:
        with pytest.raises(ConfigError, match="save it in the UTF-8"):
            Host.from_plugins()


def test_options_only_narrow_the_configuration(write, caplog):
    write("toolhost.toml", 'allow = ["calc*"]\ndeny = ["calculate"]\n[plugins.shop_analytic]')
    assert list(Host.from_plugins(allow=["*"], deny=[]).tools) == ["calculate_order_total"]
    assert "did you mean shop_analytics?" in caplog.text
    with pytest.raises(ConfigError, match="can't read"):
        Host.from_plugins("gone.toml")


def test_disable_and_enable_keep_comments_and_work_while_broken(install, write, cli):
    install("bad", "open('imported', 'w')\nimport missing_thing")
    original = "# mine\ntimeout = 5  # seconds\n\n[plugins.agent]\n# later\nmax_steps = 2\n"
    config = write("toolhost.toml", original)
    assert cli("plugins", "disable", "fake-bad").returncode == 0
    assert "already" in cli("plugins", "disable", "bad").stdout
    assert (cli("list").stderr, os.path.exists("imported")) == ("", False)
    assert all(line in config.read_text() for line in original.splitlines())
    assert "bad\tfake-bad\t1.0\tdisabled" in cli("plugins").stdout
    cli("plugins", "enable", "bad")
    [bad] = [row for row in json.loads(cli("plugins", "list", "--json").stdout) if row["name"] == "bad"]
    assert (bad["status"], "missing_thing" in bad["error"]) == ("broken", True)
    assert "did you mean order_lab?" in cli("plugins", "disable", "order_lap").stderr


def test_the_installer_is_asked_the_right_things(write, cli, install):
    install("mine", GREET)
    write("site/pip/__init__.py", "")
    write(
        "site/pip/__main__.py",
        "import sys; print(*sys.argv[1:], file=open('asked', 'a')); sys.exit('fails' in sys.argv)",
    )
    write("mine/pyproject.toml", "")
    assert cli("plugins", "install", "--editable", "mine").returncode == 0
    assert cli("plugins", "install", "fails").returncode == 1
    assert "another project" in cli("plugins", "install", "ToolHost>=1").stderr
    assert "neither a wheel nor a folder" in cli("plugins", "install", "./gone").stderr
    assert "--yes" in cli("plugins", "uninstall", "mine").stderr
    assert cli("plugins", "uninstall", "mine", stdin=b"y\n").returncode == 0
    asked = [f"install --editable {Path('mine').absolute()}", "install fails", "uninstall --yes fake-mine"]
    assert Path("asked").read_text().splitlines() == asked


def test_a_new_plugin_overwrites_nothing_and_lints_clean(cli):
    assert cli("plugins", "new", "my-tools").returncode == 0
    done = cli("--load", "my-tools/src/toolhost_my_tools/__init__.py", "lint")
    assert (done.returncode, done.stdout) == (0, "")
    for name, words in [("my-tools", "already exists"), ("1st", "can't name"), ("agent", "taken")]:
        assert words in cli("plugins", "new", name).stderr


def test_a_plugin_adds_commands_but_replaces_none(install, cli):
    install(
        "mine",
        """
        import click
        print("noise")
        @click.command()
        @click.pass_obj
        def count(context):
            click.echo(len(context.host.tools))
        @hookimpl
        def toolhost_register_commands():
            return [count, click.Command("list")]
        """,
    )
    done = cli("--allow", "calc*", "count")
    assert (done.stdout, "the core and mine both have a command list" in done.stderr) == ("2\n", True)
    assert "count" in cli("--help").stdout
    assert "did you mean count?" in cli("cuont").stderr


def test_doctor(install, write, cli):
    done = cli("doctor")
    assert (done.returncode, "(writable)" in done.stdout) == (0, True)
    assert re.search(r"order_lab\t0\.\d+\.\d+\tok\t\d+ ms\t2", done.stdout)
    install("bad", "import missing_thing")
    install("one", GREET)
    install("two", GREET.replace("[greet]", "[greet, needy]") + "@tool\ndef needy(n: Inject[int]): ...")
    write(
        "toolhost.toml",
        'deny = ["send_emial"]\ndisable = ["x"]\nlog = "toolhost.toml/a"\n[plugins.agent]\nmax_steps = 0',
    )
    done = cli("doctor")
    assert done.returncode == 1
    for words in [
        "not writable",
        "missing_thing",
        "one and two both offer greet",
        "deny pattern send_emial matches no tool; did you mean send_email?",
        "disable lists x",
        "max_steps must be",
        "nothing supplies Inject[int]",
    ]:
        assert words in done.stdout
    write("toolhost.toml", "alow = 1")
    assert ("did you mean allow" in cli("doctor").stdout, cli("--help").returncode) == (True, 0)


def test_our_plugins_use_only_the_public_api_and_the_core_names_none():
    for file in ROOT.glob("plugins/**/*.py"):
        assert not re.search(r"toolhost(\.\w+)*\._|from toolhost import .*\b_", file.read_text(encoding="utf-8")), file
    names = "|".join(f"toolhost_{folder.name}" for folder in ROOT.glob("plugins/*"))
    assert not [file for file in ROOT.glob("core/**/*.py") if re.search(names, file.read_text(encoding="utf-8"))]


def test_a_key_under_a_plugin_with_no_settings_is_an_error(write):
    write("toolhost.toml", '[plugins.order_lab]\ndeny = ["lookup_order"]')
    with pytest.raises(ConfigError, match="no settings; remove deny, or move it above the first table"):
        Host.from_plugins()


def test_a_misspelt_name_in_disable_is_warned_of(write, caplog):
    write("toolhost.toml", 'disable = ["order-lab"]')
    assert "lookup_order" in Host.from_plugins().tools
    assert "did you mean order_lab?" in caplog.text


def test_an_authors_slips_are_explained(write, cli):
    write("slip.py", "from toolhost import tool\n@tool(readonly=True)\ndef f(): ...")
    assert re.search(r"did you mean read_only\? \(.*slip.py, line 2", cli("--load", "slip.py", "list").stderr)
    assert "--load goes before the command" in cli("list", "--load", "slip.py").stderr
    write("slip.py", "from toolhost import tool\n@tool(read_only=True)\ndef f(): return 1 / 0")
    hint = cli("--load", "slip.py", "call", "f").stderr.partition("run: toolhost ")[2]
    assert "\n    ZeroDivisionError: division by zero" in cli(*hint.split()).stdout
