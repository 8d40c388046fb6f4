"""The core's tests see only the plugins that they install themselves."""

import importlib
import importlib.metadata
import sys
import textwrap
from pathlib import Path

import pytest

QUICK_START = (Path(__file__).parents[2] / "tests/site/sitecustomize.py").read_text(encoding="utf-8")
HIDE_OTHER_PLUGINS = """
import importlib.metadata

def only_fakes(every=importlib.metadata.entry_points, **query):
    found = every(**query)
    is_hidden = query in ({"group": "toolhost"}, {"group": "toolhost.parts", "name": "ledger"})
    return [entry for entry in found if entry.value.startswith("fake_")] if is_hidden else found
"""


@pytest.fixture(autouse=True)
def site(workspace, write, tmp_path, monkeypatch):
    """A folder on the path, here and in subprocesses, outside which no plugin is found."""
    write("site/sitecustomize.py", QUICK_START + HIDE_OTHER_PLUGINS + "importlib.metadata.entry_points = only_fakes\n")
    exec(HIDE_OTHER_PLUGINS, names := {})
    monkeypatch.setattr(importlib.metadata, "entry_points", names["only_fakes"])
    monkeypatch.setattr(sys, "path", [str(tmp_path / "site"), *sys.path])  # syspath_prepend would drop the caches.
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))


@pytest.fixture
def install(write):
    """Make a plugin discoverable, here and in subprocesses, as installing it would."""
    modules = []

    def install(name, source):
        modules.append(f"fake_{name}")
        write(f"site/fake_{name}.py", "from toolhost import *\n" + textwrap.dedent(source))
        write(f"site/fake_{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: fake-{name}\nVersion: 1.0\n")
        write(f"site/fake_{name}-1.0.dist-info/entry_points.txt", f"[toolhost]\n{name} = fake_{name}\n")
        importlib.invalidate_caches()

    yield install
    for module in modules:
        sys.modules.pop(module, None)


@pytest.fixture
def samples(install):
    """Install sample_plugin.py as the plugin `samples`."""
    install("samples", Path(__file__).with_name("sample_plugin.py").read_text(encoding="utf-8"))


@pytest.fixture
def tuned(install):
    """Install a plugin that has settings."""
    source = """
        from pydantic import BaseModel, PositiveInt
        class Keys(BaseModel):
            model: str = ""
            max_steps: PositiveInt = 1
        @hookimpl
        def toolhost_register_tools(settings):
            settings.parse(Keys)
        """
    install("tuned", source)
