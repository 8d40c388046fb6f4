"""`toolhost doctor`."""

import re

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


def test_doctor(install, write, cli):
    done = cli("doctor")
    assert done.returncode == 0
    assert "(writable)" in done.stdout
    assert re.search(r"samples\t1\.0\tok\t\d+ ms\t6", done.stdout)
    install("bad", "import missing_thing")
    install("one", GREET)
    install("two", GREET.replace("[greet]", "[greet, needy]") + "@tool\ndef needy(n: Inject[int]): ...")
    write(
        "toolhost.toml",
        'deny = ["send_emial"]\ndisable = ["x"]\nlog = "toolhost.toml/a"\n[plugins.tuned]\nmax_steps = 0',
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
    assert "did you mean allow" in cli("doctor").stdout
    assert cli("--help").returncode == 0


def test_doctor_checks_requirements_all_the_way_down(install, write, cli):
    def package(name, version, *requirements):
        lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {line}" for line in requirements)]
        write(f"site/{name}-1.0.dist-info/METADATA", "\n".join(["Metadata-Version: 2.1", *lines]))

    install("needy", "")
    package("fake_needy", "1.0", "Fake.Lib[fast]>=2", "elsewhere; os_name == 'none'", "not a requirement !")
    package("fake_lib", "1.5", "turbo; extra == 'fast'", "unasked; extra == 'other'", "fake-needy")
    write("site/leftover-1.0.dist-info/RECORD", "")
    package("unrelated", "1.0", "absent")
    done = cli("doctor")
    assert done.returncode == 1
    assert done.stdout.splitlines()[-3:] == [
        "2 problem(s):",
        "- fake-lib needs turbo, but it is not installed; run toolhost plugins install turbo",
        "- fake-needy needs fake-lib>=2, but fake-lib 1.5 is installed; run toolhost plugins install 'fake-lib>=2'",
    ]
    write("toolhost.toml", 'disable = ["needy"]')
    assert cli("doctor").returncode == 0
