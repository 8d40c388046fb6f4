"""The names, commands and hooks that a release's manual shows are still there. Its keys are in its toolhost.toml."""

import inspect
import pkgutil
import re
from pathlib import Path

import pytest

from toolhost import ConfigError, Host, hookimpl

RELEASE = Path(__file__).with_name("aa76094")
NEEDS = {
    "toolhost_frameworks": "langchain",  # Reading `from_langchain` imports it.
    "toolhost_frameworks.langchain": "langchain",
    "toolhost_frameworks.openai_agents": "agents",
    "toolhost_frameworks.pydantic_ai": "pydantic_ai",
}


def lines(name):
    return [line.split() for line in (RELEASE / name).read_text(encoding="utf-8").splitlines()]


@pytest.mark.parametrize("module", sorted({name.partition(":")[0] for name, *_ in lines("names.txt")}))
def test_each_name_takes_the_calls_that_it_took(module):
    """A line has a name, then its parameters. One with "=" is optional, and those after "*" go only by keyword."""
    pytest.importorskip(NEEDS.get(module, module))
    for name, *parameters in lines("names.txt"):
        if name.startswith(f"{module}:"):
            value = pkgutil.resolve_name(name)
            if parameters:
                assert_takes(value, name, parameters)


def assert_takes(function, name, parameters):
    signature = inspect.signature(function)
    receiver = [None] if next(iter(signature.parameters)) == "self" else []
    names = [parameter.rstrip("=") for parameter in parameters]
    positional = names[: names.index("*")] if "*" in names else names
    assert list(signature.parameters)[len(receiver) :][: len(positional)] == positional, name
    assert set(names) - {"*"} <= signature.parameters.keys(), name
    required = [parameter for parameter in parameters if parameter.isidentifier()]
    by_keyword = {parameter: None for parameter in required if parameter not in positional}
    signature.bind(*receiver, *(parameter for parameter in required if parameter in positional), **by_keyword)


@pytest.mark.parametrize("words", lines("commands.txt"), ids=" ".join)
def test_a_command_has_its_flags(cli, words):
    flags = {word for word in words if word.startswith("-")}
    done = cli(*(word for word in words[1:] if word not in flags), "--help")
    assert done.returncode == 0
    assert flags <= set(re.findall(r"--?[\w-]+", done.stdout))


@pytest.mark.parametrize("words", lines("hooks.txt"), ids=" ".join)
def test_a_hook_takes_its_parameters(words):
    name, *parameters = words
    with Host(plugins=[plugin_with(name, parameters)], require=["sample"]) as host:
        assert host.dispatch("missing").error.code == "unknown_tool"
    with pytest.raises(ConfigError):
        Host(plugins=[plugin_with(name, [*parameters, "unheard_of"])])


def plugin_with(name, parameters):
    plugin = type(inspect)("sample")
    kind = "async def" if name == "toolhost_wrap_call" else "def"
    exec(f"{kind} {name}({', '.join(parameters)}): pass", vars(plugin))
    hookimpl(getattr(plugin, name))
    return plugin
