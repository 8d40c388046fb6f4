import pytest


@pytest.fixture
def fake_pip(write):
    """Have a script stand in for pip."""

    def fake(script):
        write("site/pip/__init__.py", "")
        write("site/pip/__main__.py", script)

    return fake
