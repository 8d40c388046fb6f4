"""Where a request goes, and what that says about the server. Nothing here connects to the addresses."""

from pathlib import Path

import pytest

from toolhost import ConfigError, Settings
from toolhost.plumbing import is_loopback_url
from toolhost_agent import connect
from toolhost_agent.models import configured_model


@pytest.mark.parametrize(
    ("given", "url", "local"),
    [
        (" ", "http://127.0.0.1:11434", True),
        (":11435", "http://127.0.0.1:11435", True),
        ("http://:11435", "http://127.0.0.1:11435", True),
        ("[::1]", "http://[::1]:11434", True),
        ("::1", "http://[::1]:11434", True),
        ("[::1]:11435/", "http://[::1]:11435", True),
        ("0.0.0.0", "http://127.0.0.1:11434", True),
        ("http://0.0.0.0:11435", "http://127.0.0.1:11435", True),
        ("[::]:11435", "http://[::1]:11435", True),
        (' "localhost" ', "http://localhost:11434", True),
        ("localhost:11435/v1", "http://localhost:11435", True),
        ("10.0.0.0", "http://10.0.0.0:11434", False),
        ("ollama.com", "https://ollama.com", False),
        ("example.com/ollama", "http://example.com:11434/ollama", False),
        ("ann:pw@example.com", "http://ann:pw@example.com:11434", False),
        ("http://example.com", "http://example.com", False),
        ("https://example.com:8443", "https://example.com:8443", False),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, given, url, local):
    monkeypatch.setenv("OLLAMA_HOST", given)
    assert connect("ollama:m").endpoint.url == url
    assert connect("ollama:m", given).endpoint.url == url
    assert is_loopback_url(url) == local


@pytest.mark.parametrize("given", ["localhost:99999", "localhost:port", ":0", "[::1", "ftp://localhost", "my host"])
def test_a_wrong_address_is_named(given):
    with pytest.raises(ConfigError, match="is not an address"):
        connect("ollama:m", given)


def test_any_servers_listening_address_means_this_machine():
    assert connect("openai:m", "http://0.0.0.0:8000/v1").endpoint.url == "http://127.0.0.1:8000/v1"


def test_a_found_file_is_judged_by_the_address_that_it_means():
    def found(base_url):
        table = Settings({"model": "ollama:m", "base_url": base_url}, file=Path("toolhost.toml"), explicit=False)
        return configured_model(table, None, None)

    assert found(":11435").endpoint.url == "http://127.0.0.1:11435"
    with pytest.raises(ConfigError, match="--config"):
        found("ollama.com")


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://api.openai.com/v1", "max_completion_tokens"),
        ("https://eu.api.openai.com/v1", "max_completion_tokens"),
        ("https://MTLS-EU.api.openai.com:443/v1", "max_completion_tokens"),
        ("https://shop.openai.azure.com/openai/v1", "max_completion_tokens"),
        ("https://api.openai.example.com/v1", "max_tokens"),
        ("http://127.0.0.1:8080/v1", "max_tokens"),
    ],
)
def test_the_limit_has_the_name_that_the_server_takes(server, monkeypatch, url, key):
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    model = connect("openai:m", url, max_tokens=99)
    model.client = connect("openai:m", server.url).client
    server.turns = [{"text": "Done."}]
    model.request("", [], [])
    assert [name for name in server.requests[0] if name.startswith("max_")] == [key]


@pytest.mark.parametrize(("host", "local"), [("[::1]:8000", True), ("[::1].example.invalid", False), ("a[::1]", False)])
def test_a_bracketed_address_is_local_only_by_itself(host, local):
    assert is_loopback_url(f"http://{host}/v1") is local
