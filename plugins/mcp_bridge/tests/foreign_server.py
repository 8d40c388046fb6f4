"""A server that toolhost knows nothing of, in bare JSON-RPC, which starts in a fraction of the SDK's time.

`server.json` in its folder says how it behaves, and `heard.jsonl` gets each message. Run as a script, it is on stdio.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path


def tool(name, description="", **properties):
    return {"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties}}


def text(words):
    return {"type": "text", "text": words}


def script():
    return json.loads(Path("server.json").read_text())


def listed():
    read = tool("fs.read", script().get("description", "Read a note."), path={"type": "string"})
    usual = [
        {**read, "annotations": {"readOnlyHint": True}},
        tool("fs_read"),
        tool("misbehave", how={"type": "string"}),
    ]
    return script().get("tools", usual)


def call(name, arguments, token, send):
    """Give the answer, or None for a call that is left waiting."""
    if "answer" in script():
        return script()["answer"]
    if name == "fs.read":
        send({"method": "notifications/progress", "params": {"progressToken": token, "progress": 1, "total": 2}})
        return {"result": {"content": [text(f"text of {arguments['path']}")]}}
    if name == "fs_read":
        return {"result": {"content": [], "structuredContent": dict(os.environ)}}
    match arguments.get("how"):
        case "die":
            os._exit(1)
        case "complain":
            sys.exit("out of disk")
        case "hang":
            time.sleep(600)
        case "flood":
            sys.stdout.write("x" * 200_000)
            sys.stdout.flush()
            return None
        case "wait":
            return None
        case "block":
            while not Path("go_on").exists():
                time.sleep(0.01)
        case "announce":
            send({"method": "notifications/tools/list_changed"})
    return {"result": {"content": [], "structuredContent": arguments}}


def capabilities(tools):
    more = {"resources": {"subscribe": True}, "prompts": {}, "completions": {}, "logging": {}}
    return {"tools": tools, **(more if script().get("whole") else {})}


def beyond_tools(method, params):
    """A read gives the server's first argument and its process, so that a test can tell who answered."""
    prompt = {"name": "greet", "description": script().get("prompt", "Greet."), "arguments": [{"name": "who"}]}
    template = {"uriTemplate": "note://day/{day}", "name": script().get("template", "day")}
    match method:
        case "resources/list":
            return {"resources": [{"uri": "note://today", "name": "today"}]}
        case "resources/templates/list":
            return {"resourceTemplates": [template]}
        case "resources/read":
            usual = {"text": " ".join([*sys.argv[1:2], str(os.getpid())])}
            return {"contents": [{"uri": params["uri"], **script().get("contents", usual)}]}
        case "prompts/list":
            return {"prompts": [prompt]}
        case "prompts/get":
            return {"messages": [{"role": "user", "content": text(f"Hello, {params['arguments'].get('who')}")}]}
        case "completion/complete":
            return {"completion": {"values": [params["argument"]["value"] + "nn"]}}
    return {}


def ask(message, send):
    """Put the script's question. The call's result is the answer."""
    if not script().get("modern"):
        return send({"id": f"for {message['id']}", **script()["question"]})
    if answers := message["params"].get("inputResponses"):
        return {"result": {"content": [], "structuredContent": {"result": answers["approval"]}}}
    return {"result": {"resultType": "input_required", "inputRequests": {"approval": script()["question"]}}}


def answer(message, send):
    method, params = message.get("method"), message.get("params", {})
    if method is None:
        outcome = {key: message[key] for key in ("result", "error") if key in message}
        return send({"id": int(message["id"].split()[1]), "result": {"content": [], "structuredContent": outcome}})
    if method in script().get("answers", {}):
        return script()["answers"][method]
    if script().get("whole") and method.startswith(("resources/", "prompts/", "completion/", "logging/")):
        return {"result": beyond_tools(method, params)}
    if method == "tools/call":
        for notice in script().get("notices", []):
            send(notice)
        if params["arguments"].get("how") == "ask":
            return ask(message, send)
    if method == "initialize":
        result = {"protocolVersion": "2025-11-25", "capabilities": capabilities({"listChanged": True})}
        result |= {"serverInfo": {"name": "foreign", "version": "1"}, "instructions": script().get("instructions")}
        return {"result": result}
    if method == "server/discover" and script().get("modern"):
        return {"result": {"supportedVersions": ["2026-07-28"], "capabilities": capabilities({})}}
    if method == "tools/call" and "first_answer" in script() and "requestState" not in params:
        return script()["first_answer"]
    if method == "tools/list":
        pages = script().get("pages", {"first": {"result": {"tools": listed()}}})
        return pages[params.get("cursor", "first")]
    if method == "tools/call":
        return call(params["name"], params["arguments"], params["_meta"]["progressToken"], send)
    if script().get("insists_on_handshake"):
        sys.exit("expected initialize")
    return {"error": {"code": -32601, "message": "Method not found"}}


def handle(message, write):
    def send(outgoing):
        write(json.dumps({"jsonrpc": "2.0", **outgoing}))

    with Path("heard.jsonl").open("a") as heard:
        print(json.dumps(message), file=heard)
    if "id" in message and (outcome := answer(message, send)):
        if script().get("modern") and "result" in outcome:
            outcome["result"] = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private", **outcome["result"]}
        send({"id": str(message["id"]) if script().get("ids_as_text") else message["id"], **outcome})
        for notice in script().get("afterwards", []) if message["method"] == "tools/call" else []:
            while not Path("go_on").exists():
                time.sleep(0.01)
            send(notice)


if __name__ == "__main__":
    child = subprocess.Popen(["sleep", "600"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    with Path("pids").open("a") as pids:
        print(os.getpid(), child.pid, file=pids)
    if script().get("broken"):
        sys.exit("no licence")
    print("Welcome! This line is not JSON.", flush=True)
    for line in sys.stdin:
        handle(json.loads(line), lambda outgoing: print(outgoing, flush=True))
