import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx2
import pytest
from click.testing import CliRunner

from toolhost import CommandContext, ConfigError, Host, ToolhostError
from toolhost_openapi.commands import openapi

CONFIG = Path("toolhost.toml")


def add(*words, config=None):
    return CliRunner().invoke(openapi, ["add", *words], obj=CommandContext(config), catch_exceptions=False).output


def table():
    return tomllib.loads(CONFIG.read_text())["plugins"]["openapi"]["apis"]["shop"]


@pytest.fixture
def configure(document):
    def configure(url, more="", method="get"):
        Path("shop.json").write_text(json.dumps(document(method)))
        CONFIG.write_text(f'[plugins.openapi.apis.shop]\nspec = "shop.json"\nbase_url = "{url}"\n{more}')

    return configure


@pytest.fixture
def network(monkeypatch):
    """Stands in for the network, so that a test may name a remote host."""
    seen, replies = [], []

    def answer(transport, request):
        seen.append(str(request.url))
        return replies.pop(0) if replies else httpx2.Response(200)

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", answer)
    return seen, replies


def test_the_table_gives_tools_behind_the_gate(configure, server):
    configure(server.url, "private = true\ntimeout = 5", "post")
    with Host.from_plugins() as host:
        info = host.tool_info("shop_op")
        assert host.dispatch("shop_op", {}).error.code == "not_approved"
    assert (info.tool.private, info.timeout) == (True, 5)
    assert server.seen == []


def test_a_reload_shows_the_changed_document(configure, server):
    configure(server.url)
    with Host.from_plugins() as host:
        Path("shop.json").write_text(Path("shop.json").read_text().replace('"op"', '"po"'))
        host.reload()
        assert host.dispatch("shop_po", {}).ok
        assert "shop_op" not in host.tools


def test_an_isolated_tool_runs(configure, server):
    configure(server.url)
    with Host.from_plugins(isolate=["shop_*"]) as host:
        assert host.dispatch("shop_op", {}).value == {"ok": True}


def test_listing_neither_connects_nor_loads_a_client(configure, server):
    configure(server.url, 'headers = { Authorization = "${NOT_SET_HERE}" }')
    code = (
        "import sys, atexit; atexit.register(lambda: print(*sys.modules)); import runpy; runpy.run_module('toolhost')"
    )
    words = subprocess.run([sys.executable, "-c", code, "list"], capture_output=True, text=True).stdout.split()
    assert "shop_op" in words
    assert not {"httpx2", "yaml", "jsonschema"} & set(words)
    assert server.seen == []


def test_a_found_configuration_reaches_only_loopback(configure, network):
    seen, replies = network
    configure("https://shop.invalid")
    with Host.from_plugins() as found, Host.from_plugins(CONFIG) as named:
        assert "--config" in found.dispatch("shop_op", {}).error.message
        assert seen == []
        assert named.dispatch("shop_op", {}).ok
    configure("http://localhost")
    replies.append(httpx2.Response(302, headers={"Location": "https://files.invalid/"}))
    with Host.from_plugins() as found:
        assert found.dispatch("shop_op", {}).value["status"] == 302


@pytest.mark.parametrize(
    ("target", "is_followed"),
    [("https://files.invalid/a", True), ("http://files.invalid/a", False), ("https://localhost/a", False)],
)
def test_a_remote_api_may_send_a_read_only_to_a_remote_https_address(configure, network, target, is_followed):
    seen, replies = network
    configure("https://shop.invalid")
    replies.append(httpx2.Response(302, headers={"Location": target}))
    with Host.from_plugins(CONFIG) as host:
        host.dispatch("shop_op", {})
    assert (target in seen) is is_followed


def test_a_call_to_loopback_takes_no_proxy(configure, server, elsewhere, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", elsewhere.url)
    configure(server.url)
    with Host.from_plugins() as host:
        assert host.dispatch("shop_op", {}).ok
    assert elsewhere.seen == []


def test_a_missing_document_names_its_table(configure, server):
    configure(server.url)
    Path("shop.json").unlink()
    with pytest.raises(ConfigError, match=r"apis\.shop: can't read .*shop\.json"):
        Host.from_plugins()


def test_add_saves_the_document_writes_the_table_and_shows_the_tools(document, server):
    schemes = {"securityDefinitions": {"Basic Auth": {"type": "basic"}}}
    server.reply(200, document(top={"swagger": "2.0", "basePath": "/api/v1", **schemes}))
    shown = add("shop", server.url.replace("//", "//ann:pass@") + "/docs/swagger.json?key=1")
    assert table() == {"spec": "shop.openapi.json", "base_url": f"{server.url}/api/v1"}
    assert "shop_op  GET /things" in shown
    assert "Basic Auth (basic)" in shown
    with Host.from_plugins() as host:
        assert host.dispatch("shop_op", {}).ok


@pytest.mark.parametrize(
    "before",
    [
        "# Mine\r\ntimeout = 5\r\n",
        "[plugins.openapi]\napis = {} # Mine\n",
        "[plugins.openapi.apis.other] # Mine\nspec = 'a.yaml'\n[lint]\n[plugins.agent]\n",
    ],
)
def test_add_keeps_what_the_file_holds(before):
    CONFIG.write_bytes(before.encode())
    Path("a.yaml").write_text("openapi: 3.0.0\nservers: [{url: 'https://shop.invalid'}]\npaths: {/a: {get: {}}}")
    assert "name the file with --config" in add("shop", "a.yaml", "--include", "get*")
    assert table() == {"spec": "shop.openapi.yaml", "base_url": "https://shop.invalid", "include": ["get*"]}
    assert "# Mine" in CONFIG.read_text()
    assert (b"\r\n" in CONFIG.read_bytes()) is ("\r\n" in before)


def test_adding_again_replaces_the_document_and_keeps_the_address(configure, server):
    configure(server.url, "private = true")
    paths = {f"/{n}": {"get": {}} for n in range(40)}
    Path("new.json").write_text(
        json.dumps({"openapi": "3.0.0", "servers": [{"url": "https://a.invalid"}], "paths": paths})
    )
    assert "and 10 more" in add("shop", "new.json")
    assert table() == {"spec": "shop.openapi.json", "base_url": server.url, "private": True}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [((404, b"", {}), "HTTP 404"), ((200, b"<html>", {}), "is a web page"), ("drop", "can't download")],
)
def test_a_failed_add_writes_nothing(server, tmp_path, reply, cause):
    server.replies.append(reply)
    before = set(tmp_path.iterdir())
    with pytest.raises(ToolhostError, match=cause):
        add("shop", server.url)
    assert set(tmp_path.iterdir()) == before


def test_add_overwrites_no_other_file(document):
    Path("a.json").write_text(json.dumps(document()))
    Path("shop.openapi.json").write_text("mine")
    with pytest.raises(ConfigError, match="exists already"):
        add("shop", "a.json")


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def test_add_makes_one_document_of_the_files_below_its_folder(server):
    pet = {
        "oneOf": [{"$ref": "a%20cat.yml"}],
        "discriminator": {"propertyName": "kind", "mapping": {"cat": "./a cat.yml"}},
    }
    files = {
        "api/main.yaml": "openapi: 3.0.0\npaths: {$ref: paths/all.yaml}\ncomponents: {schemas: {$ref: all.yaml}}",
        "api/all.yaml": "Age: {type: integer}",
        "api/paths/all.yaml": "/pets: {post: {$ref: '#/x-add'}}\nx-add: {requestBody: {$ref: ../body.yaml}}",
        "api/body.yaml": "content: {application/json: {schema: {$ref: 'pets/pet.json#/Pet'}}}",
        "api/pets/pet.json": json.dumps({"Pet": pet}),
        "api/pets/a cat.yml": "properties:\n kind: {}\n mother: {$ref: '#'}\n"
        " age: {$ref: '../main.yaml#/components/schemas/Age'}\n lives: {$ref: '#/components/schemas/Age'}",
    }
    write_files(files)
    assert "Tools: 1." in add("shop", "api/main.yaml", "--base-url", server.url)
    shutil.rmtree("api")
    with Host.from_plugins() as host:
        cats = [{"kind": "cat", "mother": {"age": 1, "lives": 9}}, {"kind": "dog"}, {"mother": {"age": "old"}}]
        assert [host.check("shop_post_pets", cat).ok for cat in cats] == [True, False, False]


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("../outside.yaml", "outside the document"),
        ("link.yaml", "outside the document"),
        ("URL/a.yaml", "outside the document"),
        ("lost.yaml", "no such file"),
        ("broken.yaml", "broken.yaml is not valid YAML"),
    ],
)
def test_add_refuses_a_document_that_gives_no_tool(server, target, cause):
    paths = {f"/{n}": {"$ref": target.replace("URL", server.url)} for n in range(50)}
    main = json.dumps({"openapi": "3.0.0", "paths": paths})
    write_files({"api/main.json": main, "api/broken.yaml": "a: [", "outside.yaml": "get: {}"})
    Path("api/link.yaml").symlink_to("../outside.yaml")
    with pytest.raises(ConfigError, match=f"(?s)no operation can be a tool.*{cause}.*more problems"):
        add("shop", "api/main.json")
    assert (CONFIG.exists(), server.seen) == (False, [])


def test_a_downloaded_document_reads_no_file(server):
    write_files({"a.yaml": "get: {}"})
    server.reply(200, {"openapi": "3.0.0", "paths": {"/a": {"$ref": str(Path("a.yaml").absolute())}}})
    with pytest.raises(ConfigError, match="no operation can be a tool"):
        add("shop", server.url)


def test_add_does_not_put_a_bundle_in_the_place_of_its_source(document):
    write_files({"shop.openapi.json": json.dumps(document()), "a.yaml": "get: {}"})
    add("shop", "shop.openapi.json")
    write_files({"shop.openapi.json": json.dumps({"openapi": "3.0.0", "paths": {"/a": {"$ref": "a.yaml"}}})})
    with pytest.raises(ConfigError, match="exists already"):
        add("shop", "shop.openapi.json")
