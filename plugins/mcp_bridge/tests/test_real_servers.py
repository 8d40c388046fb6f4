"""Four real servers give the same, directly and through the gateway. `source .ci/programs/mcp-servers` fetches them."""

import asyncio
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from toolhost import Host
from toolhost_mcp_bridge.serving.server import build_server

PROGRAMS = os.environ.get("TOOLHOST_TEST_MCP_SERVERS")
pytestmark = pytest.mark.skipif(not PROGRAMS, reason="needs real MCP servers; source .ci/programs/mcp-servers")

ANN = {"name": "Ann", "entityType": "person", "observations": ["likes tea"]}
BOB = {"name": "Боб", "entityType": "person", "observations": []}
CALLS = {
    "everything": [
        ("echo", {"message": 'two\n"lines"'}),
        ("get-sum", {"a": 1, "b": 2.5}),
        ("get-tiny-image", {}),
        ("get-annotated-message", {"messageType": "error"}),
        ("get-annotated-message", {"messageType": "success", "includeImage": True}),
        ("get-resource-links", {}),
        ("get-resource-reference", {}),
        ("get-resource-reference", {"resourceId": -1}),
        ("get-structured-content", {"location": "Chicago"}),
        ("gzip-file-as-resource", {"data": "data:text/plain,hello", "outputType": "resource"}),
        ("trigger-long-running-operation", {"duration": 0.01, "steps": 1}),
    ],
    "memory": [
        ("create_entities", {"entities": [ANN, BOB]}),
        ("create_relations", {"relations": [{"from": "Ann", "to": "Боб", "relationType": "knows"}]}),
        ("add_observations", {"observations": [{"entityName": "Nobody", "contents": ["x"]}]}),
        ("search_nodes", {"query": "tea"}),
        ("delete_entities", {"entityNames": ["Боб"]}),
        ("read_graph", {}),
    ],
    "filesystem": [
        ("write_file", {"path": "new.txt", "content": "one\ntwo\n"}),
        ("edit_file", {"path": "new.txt", "edits": [{"oldText": "two", "newText": "три"}]}),
        ("read_text_file", {"path": "new.txt"}),
        ("read_text_file", {"path": "missing.txt"}),
        ("read_multiple_files", {"paths": ["new.txt", "note.txt"]}),
        ("read_media_file", {"path": "photo.png"}),
        ("read_media_file", {"path": "note.txt"}),
        ("list_directory_with_sizes", {"path": "."}),
        ("directory_tree", {"path": "."}),
    ],
    "git": [
        ("git_status", {"repo_path": "."}),
        ("git_add", {"repo_path": ".", "files": ["note.txt"]}),
        ("git_diff_staged", {"repo_path": "."}),
        ("git_commit", {"repo_path": ".", "message": "Add a note"}),
        ("git_create_branch", {"repo_path": ".", "branch_name": "next", "base_branch": None}),
        ("git_checkout", {"repo_path": ".", "branch_name": "missing"}),
        ("git_log", {"repo_path": "."}),
    ],
}
GIT_SIGNATURE = {"NAME": "Test", "EMAIL": "test@example.com", "DATE": "2026-01-01T00:00:00+0000"}


def fill(folder, env):
    """Make the scratch folder anew, so that both runs find the same files at the same path."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "note.txt").write_text("A note.\n")
    (folder / "photo.png").write_bytes(bytes(range(256)) * 240)
    subprocess.run("git init -q && git commit -q --allow-empty -m First", shell=True, cwd=folder, env=env, check=True)
    Path("heard.jsonl").write_text("")


def wire(model):
    """One server writes the time of day into a result."""
    text = model.model_dump_json(by_alias=True, exclude_none=True)
    return json.loads(re.sub(r"created at [^\"]+", "created at a time", text))


async def visit(server, calls):
    async with Client(server, mode="legacy") as client:
        tools = [wire(tool) for tool in (await client.list_tools()).tools]
        results = [wire(await client.call_tool(name, arguments)) for name, arguments in calls]
        instructions = client.instructions
    for tool in tools:
        tool.setdefault("annotations", {}).pop("readOnlyHint", None)
    heard = map(json.loads, Path("heard.jsonl").read_text(encoding="utf-8").splitlines())
    sent = [(each["params"]["name"], each["params"]["arguments"]) for each in heard if each["method"] == "tools/call"]
    return {"instructions": instructions, "tools": tools, "arguments": sent, "results": results}


@pytest.mark.parametrize("name", CALLS)
def test_the_gateway_loses_nothing(name, far, tmp_path):
    folder = tmp_path / "scratch"
    env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in GIT_SIGNATURE.items()}
    env |= {"PATH": f"{PROGRAMS}:{os.environ['PATH']}", "MEMORY_FILE_PATH": str(folder / "memory.jsonl")}
    args = ["-c", f"tee -a heard.jsonl | (cd scratch && mcp-server-{name} {'.' if name == 'filesystem' else ''})"]
    variables = ", ".join(f"{key} = '{value}'" for key, value in env.items())
    Path("toolhost.toml").write_text(
        f"[plugins.mcp_bridge.servers.far]\ncommand = 'sh'\nargs = {json.dumps(args)}\nenv = {{ {variables} }}\n"
        "prefix = ''\ntimeout = 120"
    )
    fill(folder, env)
    direct = asyncio.run(visit(StdioServerParameters(command="sh", args=args, env=env), CALLS[name]))
    assert direct["arguments"] == CALLS[name]
    assert sum(result["isError"] for result in direct["results"]) == 1
    assert "skipped" not in far.trust()
    fill(folder, env)
    with Host.from_plugins(allow="mcp_bridge:*", auto_approve="*") as host:
        passed_on = asyncio.run(visit(build_server(host), CALLS[name]))
    for part in ("instructions", "arguments", "results"):
        assert passed_on[part] == direct[part]
    assert sorted(passed_on["tools"], key=lambda tool: tool["name"]) == sorted(
        direct["tools"], key=lambda tool: tool["name"]
    )
