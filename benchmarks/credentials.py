"""What a cached credential adds to a call over loopback HTTP: uv run python benchmarks/credentials.py

Each kind calls one small API, in turns with the same call that has a fixed token in its table.

A `login` is read from the store again once it is a second old, so a caller who calls less often pays for that read.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from measure import HEADER, Row, interleaved

from toolhost import Host
from toolhost_identity import Connections, Flow, Tokens, owner_of

ROUNDS, CALLS = 60, 50
TOKEN = "eyJhbGciOiJSUzI1NiJ9." + "eyJzdWIiOiJhbm4ifQ" * 25 + "." + "c2lnbmF0dXJl-_" * 24  # It is as long as a JWT.
KINDS = ["client_credentials", "token_exchange", "login", "given"]
DOCUMENT = {"openapi": "3.1.0", "info": {"title": "Notes"}, "paths": {"/notes": {"get": {"operationId": "notes"}}}}
SERVER = """
import sys, uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route
from toolhost.plumbing import listen

async def notes(request):
    return JSONResponse([{"id": number, "title": "Buy milk"} for number in range(10)])

async def token(request):
    return JSONResponse({"access_token": sys.argv[1], "expires_in": 3600})

listener = listen("127.0.0.1", 0)
print(listener.getsockname()[1], flush=True)
app = Starlette(routes=[Route("/notes", notes), Route("/token", token, methods=["POST"])])
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
"""


def view_for(kind, url):
    """Make a host with one API, and give a caller's view. With no `kind`, the API has a fixed token."""
    config = f'[plugins.openapi.apis.api]\nspec = "api.json"\nbase_url = "{url}"\n'
    if kind is None:
        config += f'headers.Authorization = "Bearer {TOKEN}"'
    else:
        config += f'credential = "notes"\n[plugins.identity.credentials.notes]\nkind = "{kind}"\n'
        config += f'token_url = "{url}/token"\nclient_id = "a"\nclient_secret = "b"\n' * (kind != "given")
        config += f'authorize_url = "{url}/authorize"' * (kind == "login")
    Path(f"{kind}.toml").write_text(config)
    host = Host.from_plugins(f"{kind}.toml")
    if kind == "login":
        flow = Flow(url)
        Connections(host).finish("notes", owner_of(host, "ann", {}), flow, {"state": flow.value("state"), "code": "c"})
    return host.scoped(caller="ann", services={Tokens: Tokens("ann", came_with=TOKEN[::-1], given={"notes": TOKEN})})


def seconds_a_call(view):
    """Time some calls."""
    began = time.perf_counter()
    for _ in range(CALLS):
        assert view.dispatch("api_notes").ok
    return (time.perf_counter() - began) / CALLS


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([sys.executable, "-c", SERVER, TOKEN], stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            os.chdir(folder)
            os.environ["TOOLHOST_IDENTITY_KEY"] = os.urandom(32).hex()
            Path("api.json").write_text(json.dumps(DOCUMENT))
            url = f"http://127.0.0.1:{server.stdout.readline().strip()}"
            times = interleaved({kind: partial(seconds_a_call, view_for(kind, url)) for kind in [None, *KINDS]}, ROUNDS)
        finally:
            server.terminate()
    print(HEADER, *(Row(f"`{kind}`", times[kind], "a fixed token:", times[None], 1.1) for kind in KINDS), sep="\n")
