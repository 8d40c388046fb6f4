"""A plain install has none of the frameworks."""

import sys

import pytest

import toolhost_frameworks


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("pydantic_ai", "pydantic_ai", "pydantic-ai"),
        ("langchain", "langchain_core.messages", "langchain"),
        ("openai_agents", "agents", "openai-agents"),
    ],
)
def test_a_missing_framework_gives_the_command_that_installs_it(monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, f"toolhost_frameworks.{name}", raising=False)
    monkeypatch.delitem(vars(toolhost_frameworks), name, raising=False)
    with pytest.raises(ImportError, match=rf"toolhost plugins install 'frameworks\[{extra}\]'"):
        getattr(toolhost_frameworks, name)
