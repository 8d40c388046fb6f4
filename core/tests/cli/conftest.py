import pytest


@pytest.fixture
def fake_pip(write, monkeypatch):
    """Have a script stand in for pip, in an environment that no uv project claims."""
    monkeypatch.setenv("UV_PROJECT_ENVIRONMENT", "elsewhere")

    def fake(script):
        write("site/pip/__init__.py", "")
        write("site/pip/__main__.py", script)

    return fake
