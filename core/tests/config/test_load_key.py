"""The `load` key."""

import pytest

from toolhost import ConfigError, Host

COUNTER = """
    import itertools
    from toolhost import tool
    numbers = itertools.count()
    count = tool(lambda: next(numbers), name="{name}", read_only=True)
"""


@pytest.fixture
def config(write):
    for name in ("one", "two", "three"):
        write(f"project/{name}.py", COUNTER.format(name=name))
    return write("project/toolhost.toml", 'load = ["one.py", "two.py"]')


def test_paths_start_at_the_files_folder(config, cli):
    assert cli("--config", config, "call", "two").stdout == "0\n"


def test_it_adds_to_the_flag_without_loading_a_file_twice(config):
    host = Host.from_plugins(config, load=["project/three.py", "project/../project/one.py"])
    assert sorted(host.tools) == ["one", "three", "two"]


def test_a_found_file_loads_no_code(config, monkeypatch):
    monkeypatch.chdir(config.parent)
    config.with_name("one.py").write_text("open('ran', 'w')")
    with pytest.raises(ConfigError, match="name it with --config or TOOLHOST_CONFIG"):
        Host.from_plugins()
    assert not config.with_name("ran").exists()


def test_doctor_names_a_missing_file(config, cli):
    config.with_name("two.py").unlink()
    done = cli("--config", config, "doctor")
    assert done.returncode == 1
    assert "two.py" in done.stdout


@pytest.mark.parametrize("names", [["two"], ["three", "two"], ["two", "one"], ["three", "one", "two"]])
def test_a_reload_follows_the_list_while_a_file_that_stays_keeps_its_state(config, names):
    host = Host.from_plugins(config)
    assert host.dispatch("two").value == 0
    config.write_text(f"load = {[f'{name}.py' for name in names]}")
    for count in (1, 2):
        host.reload()
        assert sorted(host.tools) == sorted(names)
        assert host.dispatch("two").value == count
