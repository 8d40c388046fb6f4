"""The command group: plugins' commands, global options and completion."""

import re

import pytest

pytestmark = pytest.mark.usefixtures("samples")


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
    assert done.stdout == "2\n"
    assert "the core and mine both have a command list" in done.stderr
    assert "count" in cli("--help").stdout
    assert "did you mean count?" in cli("cuont").stderr
    assert "To add a plugin, run: toolhost plugins install" in cli("zzz").stderr


def test_a_command_whose_library_is_missing_says_so(install, cli):
    install(
        "mine",
        """
        import click
        @click.command()
        def draw():
            import no_such_library
        @hookimpl
        def toolhost_register_commands():
            return [draw]
        """,
    )
    done = cli("draw")
    assert done.returncode == 1
    assert "this command needs no_such_library, which is not installed" in done.stderr


def test_an_authors_slips_are_explained(write, cli):
    write("slip.py", "from toolhost import tool\n@tool(readonly=True)\ndef f(): ...")
    assert re.search(r"did you mean read_only\? \(.*slip.py, line 2", cli("--load", "slip.py", "list").stderr)
    assert "--load goes before the command" in cli("list", "--load", "slip.py").stderr
    write("slip.py", "from toolhost import tool\n@tool(read_only=True)\ndef f(): return 1 / 0")
    hint = cli("--load", "slip.py", "call", "f").stderr.partition("run: toolhost ")[2]
    assert "\n    ZeroDivisionError: division by zero" in cli(*hint.split()).stdout


@pytest.mark.parametrize(("source", "words"), [("1/0", "line 1"), ("x = 1", "defines no tool"), (None, "no such file")])
def test_a_bad_file_to_load_is_explained(cli, write, source, words):
    if source:
        write("bad.py", source)
    done = cli("--load", "bad.py", "list")
    assert done.returncode == 2
    assert words in done.stderr


def test_version_and_completion(cli):
    assert cli("--version").stdout.startswith("toolhost 0.")

    def complete(line):
        env = {"_TOOLHOST_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1)}
        return cli(env=env).stdout.split()

    assert complete("toolhost call look") == ["plain,lookup_order"]
    assert complete("toolhost call get_weather ci") == ["plain,city="]
    assert complete("toolhost doc") == ["plain,doctor"]
